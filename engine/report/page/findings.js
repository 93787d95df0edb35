// The table of findings, and what a row shows when it is opened.

const RANKS = ["crash", "regression", "wrong", "edge", "misuse", "suspect"];
const reproducers = new Map(files.reproducers);

const repeatsById = new Map(report.findings.map(({ id }) => [id, []]));
for (const each of report.findings) repeatsById.get(each.repeats)?.push(each);

const repeatsOf = ({ id }) => repeatsById.get(id);
const linkTo = (id) => html("a", { href: `#${encodeURIComponent(id)}` }, id);

function timesBound({ element }) {
  if (!element) return -1;
  return element.error == null || !element.bound ? Infinity : element.error / element.bound;
}

function failingWords({ failing }) {
  if (failing.length === targetNames.length) return "all";
  return failing.map((each) => `#${targetNames.indexOf(each) + 1}`).join(" ");
}

async function copy(button, listing) {
  try {
    await navigator.clipboard.writeText(listing.textContent);
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(listing);
    if (!document.execCommand("copy")) return void (button.textContent = "Selected: press Ctrl+C");
  }
  button.textContent = "Copied";
}

function reproducerOf(finding) {
  const name = html("code", {}, finding.reproducer);
  if (!reproducers.get(finding.id)) return html("p", {}, "The reproducer is too long for this page. It is ", name, ".");
  const listing = html("pre", {}, reproducers.get(finding.id));
  const button = html("button", { type: "button", class: "copy", click: () => copy(button, listing) }, "Copy");
  return [html("div", { class: "controls" }, button, name), listing];
}

function detailOf(finding) {
  const { element } = finding;
  const code = (text) => text && html("code", {}, text);
  const versions = [["last good", finding.last_good], ["first bad", finding.first_bad], ["fixed in", finding.first_fixed]];
  const facts = [
    ["Trigger", finding.trigger.join(", ") || "any call"],
    ["Observed", code(element?.observed)],
    [["reference", "gradient"].includes(finding.oracle) ? "True value" : "Expected", code(element?.expected)],
    ["Error", element?.error != null && short(element.error) + (element.ulps == null ? "" : `, or ${short(element.ulps)} ULP`)],
    ["Bound", element?.bound != null && short(element.bound)],
    ["Fails on", finding.failing.join(", ")],
    ["Passes on", finding.passing.join(", ") || (targetNames.length > 1 ? "no target" : "no other target was given")],
    ["Versions", (finding.last_good || finding.first_fixed) &&
                 versions.filter((each) => each[1]).map((each) => each.join(" ")).join(", ")],
    ["Known", finding.known],
    ["Same cause as", finding.repeats && linkTo(finding.repeats)],
    ["Also as", repeatsOf(finding).length && repeatsOf(finding).map((each) => [linkTo(each.id), " "])],
    ["APIs", code(finding.apis.join(", "))],
    ["Dtypes", finding.dtypes.join(", ")],
    ["Oracle", [finding.oracle, finding.relation].filter(Boolean).join(", ")],
    ["Kernels", code(finding.kernels.join(", "))],
    ["Operators", code(finding.operators.join(", "))],
    ["Native stack", finding.stack.length && html("pre", {}, finding.stack.join("\n"))],
    ["Modules", code(finding.modules.join(", "))],
    ["Called at", finding.sources.join(", ")],
  ];
  const list = html("dl", {}, facts.filter((each) => each[1]).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
  const panes = html("div", { class: "panes" }, list, finding.curve && errorPlot(finding.curve));
  return html("tr", { class: "detail" }, html("td", { colspan: COLUMNS.length }, html("div", {}, panes, reproducerOf(finding))));
}

function findingRow(finding) {
  function toggle() {
    const isOpen = row.classList.toggle("open");
    opener.setAttribute("aria-expanded", isOpen);
    if (isOpen) row.after(detailOf(finding));
    else row.nextSibling.remove();
  }
  const opener = html("button", { type: "button", class: "plain", "aria-expanded": false }, finding.id);
  const tone = finding.fails_run ? "fails" : finding.known != null || finding.rank === "suspect" ? "quiet" : "";
  const standing = finding.known != null ? "known" : finding.change !== finding.rank && finding.change;
  const ratio = timesBound(finding);
  const repeats = repeatsOf(finding).length;
  const more = finding.dtypes.length > 1 && html("span", { class: "faint" }, ` +${finding.dtypes.length - 1}`);
  const row = html("tr", { class: "finding", click: () => getSelection().type === "Range" && row.contains(getSelection().anchorNode) || toggle() },
    html("td", { class: `rank ${tone}` }, finding.rank, standing && ` (${standing})`),
    html("td", { class: "name" }, opener, repeats > 0 && html("span", { class: "faint" }, ` +${repeats}`)),
    html("td", { class: "name" }, finding.dtype, more),
    html("td", { class: "name" }, failingWords(finding)),
    html("td", { class: "number" }, ratio < 0 ? "" : ratio === Infinity ? "∞" : short(ratio)),
    html("td", { class: "words" }, finding.summary));
  return row;
}

// The report lists its findings from the most urgent on.
const placeByUrgency = new Map(report.findings.map((each, place) => [each, place]));

// Each has its heading, what it sorts by, and the direction of its first click.
const COLUMNS = [
  ["Rank", (each) => placeByUrgency.get(each) + (each.fails_run ? 0 : placeByUrgency.size), 1],
  ["Finding", (each) => each.id, 1],
  ["Dtype", (each) => each.dtype, 1],
  ["Fails on", failingWords, 1],
  ["Error ÷ bound", timesBound, -1],
  ["What is wrong", (each) => each.summary, 1],
];

function addFindings() {
  const all = report.findings;
  if (!all.length) return addSection("findings", "Findings", html("p", {}, "There are none."));
  const among = (values) => [...new Set(values)].sort();
  const hasRepeats = all.some((each) => each.repeats);
  const groups = new Map([
    ["One of each cause", (each) => hasRepeats && each.rank !== "suspect" && !each.repeats],
    ["Above suspect", (each) => each.rank !== "suspect"],
    ["Failing this run", (each) => each.fails_run],
    ...RANKS.map((rank) => [rank, (each) => each.rank === rank]),
    ["Known", (each) => each.known != null],
    ["All", () => true],
  ]);
  const sizes = [...groups].map(([name, isIn]) => [name, all.filter(isIn).length]).filter((each) => each[1]);
  const search = searchBox("Search ids, APIs and words", update);
  const group = menu("Rank", sizes.map(([name, size]) => [name, `${name} (${counted(size)})`]), update);
  const dtype = menu("Dtype", [["", "Any dtype"], ...among(all.flatMap((each) => each.dtypes))], update);
  const oracle = menu("Oracle", [["", "Any oracle"], ...among(all.map((each) => each.oracle))], update);
  const target = menu("Target", [["", "Any target"], ...targetNames.map((each) => [each, `Fails on ${each}`])], update);
  let [column, direction] = [0, 1];
  const heads = COLUMNS.map(([words, , first], i) => {
    function click() {
      [column, direction] = [i, column === i ? -direction : first];
      update();
    }
    return html("th", { class: first < 0 ? "number" : "" }, html("button", { type: "button", class: "plain", click }, words));
  });
  const table = pagedTable(heads, findingRow, 40);
  const wordsOf = (finding) => [finding, ...(search.value ? repeatsOf(finding) : [])]
    .flatMap((each) => [each.id, each.summary, ...each.apis]).join(" ");
  function update() {
    const key = COLUMNS[column][1];
    heads.forEach((head, i) => head.setAttribute("aria-sort", i !== column ? "none" : direction > 0 ? "ascending" : "descending"));
    table.show(all
      .filter((each) => groups.get(group.value)(each) && (!dtype.value || each.dtypes.includes(dtype.value)) &&
                        (!oracle.value || each.oracle === oracle.value) &&
                        (!target.value || each.failing.includes(target.value)) &&
                        hasWords(wordsOf(each), search))
      .sort((a, b) => direction * ((key(a) > key(b)) - (key(a) < key(b)))));
  }
  // report.html#ID opens that finding.
  function openLinked() {
    const linked = all.find((each) => `#${encodeURIComponent(each.id)}` === location.hash);
    if (!linked) return;
    [search.value, group.value, dtype.value, oracle.value, target.value] = [linked.id, "All", "", "", ""];
    update();
    [...table.node.querySelectorAll("tr.finding button")].find((each) => each.textContent === linked.id).click();
  }
  const controls = html("div", { class: "controls" }, search, group, dtype, oracle, targetNames.length > 1 && target);
  addSection("findings", "Findings", controls, table.node);
  update();
  openLinked();
  addEventListener("hashchange", openLinked);
}
