// What came of each op, in each dtype, on each target.

// The columns start in this order, and any other dtype follows.
const DTYPES = ["float64", "float32", "float16", "bfloat16", "complex128", "complex64",
                "int64", "int32", "int16", "int8", "uint8", "bool"];
const MARKS = new Map([
  ["failed", ["✕", "some calls failed"]],
  ["judged", ["✓", "judged, and none failed"]],
  ["unjudged", ["?", "returned, but not judged"]],
  ["refused", ["–", "no call returned"]],
  ["uncalled", ["·", "not called"]],
]);

function stateOf(cell) {
  if (!cell) return "uncalled";
  return cell.failed ? "failed" : cell.judged ? "judged" : cell.valid ? "unjudged" : "refused";
}

function cellWords(op, dtype, target, cell) {
  const where = `${op} in ${dtype} on ${targetNames[target]}`;
  if (!cell) return `${where}: not called.`;
  const counts = `${plural(cell.calls, "call")}, ${counted(cell.valid)} returned, ${counted(cell.judged)} judged, ${counted(cell.failed)} failed`;
  const error = cell.judged && cell.worst_ratio != null ? ` The worst that passed is ${short(cell.worst_ratio)} of its bound.` : "";
  return `${where}: ${counts}.${error}${cell.refusal ? ` One ${cell.refusal}` : ""}`;
}

// An op that no call reached has a row too.
function matrixRows() {
  const rows = new Map(report.apis.flatMap((each) => each.ops).map((op) => [op, new Map()]));
  const described = new Set(rows.keys());
  for (const cell of report.matrix) {
    if (!rows.has(cell.op)) rows.set(cell.op, new Map());
    rows.get(cell.op).set(`${cell.dtype} ${cell.target}`, cell);
  }
  return [...rows]
    .map(([op, cells]) => ({ op, cells, states: new Set([...cells.values()].map(stateOf)) }))
    .sort((a, b) => described.has(b.op) - described.has(a.op) || (a.op > b.op) - (a.op < b.op));
}

function addMatrix() {
  if (!report.matrix.length) return;
  const rows = matrixRows();
  const present = new Set(report.matrix.map((each) => each.dtype));
  const dtypes = [...new Set([...DTYPES, ...present])].filter((dtype) => present.has(dtype));
  const note = html("p", { id: "cell", class: "faint" }, "Point at a mark for its counts.");
  const mark = (state, more) => html("span", { class: `mark ${state}`, ...more }, MARKS.get(state)[0]);
  const markOf = ({ op, cells }, dtype, target) => {
    const cell = cells.get(`${dtype} ${target}`);
    const words = cellWords(op, dtype, target, cell);
    return mark(stateOf(cell), { role: "img", "aria-label": words, pointerenter: () => (note.textContent = words) });
  };
  const rowOf = (row) => html("tr", {}, html("td", { class: "name" }, row.op),
    dtypes.map((dtype) => html("td", {}, targetNames.map((_, target) => markOf(row, dtype, target)))));
  const table = pagedTable(["", ...dtypes].map((each) => html("th", {}, each)), rowOf, 25);
  const groups = new Map([
    ["All ops", () => true],
    ["With a failure", ({ states }) => states.has("failed")],
    ["Not judged in some dtype", ({ states }) => states.has("unjudged")],
    ["Not judged at all", ({ cells }) => [...cells.values()].every((each) => !each.judged)],
    ["Never called", ({ cells }) => !cells.size],
  ]);
  const update = () => table.show(rows.filter((row) => groups.get(group.value)(row) && hasWords(row.op, search)));
  const search = searchBox("Search ops", update);
  const group = menu("Ops", [...groups].map(([name, isIn]) => [name, `${name} (${counted(rows.filter(isIn).length)})`]), update);
  const legend = [...MARKS].map(([state, [, words]]) => html("span", { class: "faint" }, mark(state), ` ${words}`));
  const order = targetNames.length > 1 && html("span", { class: "faint" }, "One mark for each target, from #1.");
  addSection("matrix", "What was judged", html("div", { class: "controls" }, search, group),
             html("div", { class: "controls" }, legend, order), table.node, note);
  update();
}
