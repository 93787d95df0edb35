// The report's data, and the ways of putting it on the page. Text goes in only as text nodes and attributes.

const report = JSON.parse(document.getElementById("report-data").textContent);
const files = JSON.parse(document.getElementById("file-data").textContent);
const targetNames = report.targets.map((each) => each.name);

function filled(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((each) => each != null && each !== false));
  return node;
}
const html = (tag, properties, ...children) => filled(document.createElement(tag), properties, children);
const svg = (tag, properties, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

const counted = (number) => number.toLocaleString("en-US");
const plural = (number, word) => `${counted(number)} ${word}${number === 1 ? "" : "s"}`;

function short(number) {
  const size = Math.abs(number);
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e6);
  return isPlain ? Number(number.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 6 })
                 : number.toExponential(1).replace(".0e", "e").replace("e+", "e");
}

function duration(seconds) {
  if (seconds < 120) return `${short(seconds)} s`;
  return seconds < 7200 ? `${short(seconds / 60)} min` : `${short(seconds / 3600)} h`;
}

function addSection(id, title, ...children) {
  document.getElementById("contents").append(html("a", { href: `#${id}` }, title));
  document.querySelector("main").append(html("section", { id }, html("h2", {}, title), ...children));
}

// Each option is a word, or a value and its words.
function menu(label, options, change) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  return html("select", { "aria-label": label, change }, pairs.map(([value, text]) => html("option", { value }, text)));
}

const searchBox = (label, input) => html("input", { type: "search", placeholder: label, "aria-label": label, input });
function hasWords(text, box) {
  return box.value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

// A table that draws only its first rows until more are asked for, so that thousands cost nothing.
function pagedTable(heads, rowOf, page) {
  const body = html("tbody", {});
  const status = html("span", { class: "faint", role: "status" });
  let items = [];
  let drawn = 0;
  function drawUpTo(count) {
    for (; drawn < Math.min(count, items.length); ++drawn) body.append(rowOf(items[drawn]));
    more.hidden = drawn === items.length;
    status.textContent = items.length ? `${counted(drawn)} of ${counted(items.length)}` : "Nothing matches.";
  }
  const more = html("button", { type: "button", click: () => drawUpTo(Math.max(5 * drawn, page)) }, "Show more");
  const table = html("table", {}, html("thead", {}, html("tr", {}, heads)), body);
  return {
    node: html("div", {}, html("div", { class: "scroll" }, table), html("div", { class: "controls" }, status, more)),
    show(chosen) {
      [items, drawn] = [chosen, 0];
      body.replaceChildren();
      drawUpTo(page);
    },
  };
}

// Of rows of text, whose last column may be long.
function searchedTable(heads, rows) {
  const cell = (text, i) => html("td", { class: i + 1 < heads.length ? "name" : "words" }, text);
  const table = pagedTable(heads.map((each) => html("th", {}, each)), (row) => html("tr", {}, row.map(cell)), 15);
  const search = searchBox("Search", () => table.show(rows.filter((row) => hasWords(row.join(" "), search))));
  table.show(rows);
  return [rows.length > 15 && html("div", { class: "controls" }, search), table.node];
}
