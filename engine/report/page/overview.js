// The lines under the verdict, the smaller sections, and the order of them all.

function fillHeader() {
  const { totals, apis } = report;
  const judged = apis.filter((each) => each.judged).length;
  const ranks = RANKS.map((rank) => [report.findings.filter((each) => each.rank === rank).length, rank])
    .filter((each) => each[0]).map(([count, rank]) => `${counted(count)} ${rank}`);
  document.getElementById("scope").append(
    ranks.length ? `${ranks.join(", ")}. ` : "",
    `${plural(totals.calls, "call")} in ${duration(totals.seconds)}, of which ${counted(totals.judged)} were judged, `,
    `on ${report.targets.map((each, i) => `#${i + 1} ${each.library} ${each.version} (${[each.hardware || each.device, ...each.modes].join(", ")})`).join(", ")}.`);
  const cautions = [
    judged < apis.length && `${counted(apis.length - judged)} of ${plural(apis.length, "API")} had no judged call.`,
    files.missing.length > 0 && `It lacks these shards: ${files.missing.join(", ")}.`,
    report.model?.neurons > 0 && `Neuron coverage: ${counted(report.model.covered_neurons)} of ${counted(report.model.neurons)}.`,
    report.interrupted && "The run was interrupted.",
    totals.unconfirmed > 0 && `Failures that did not repeat in a fresh process, and are not listed: ${counted(totals.unconfirmed)}.`,
    ...[report.coverage, report.script, report.check, report.model].flatMap((each) => each?.notes ?? []).map((each) => `Note: ${each}.`),
  ];
  document.getElementById("cautions").append(...cautions.filter(Boolean).map((each) => html("li", {}, each)));
  document.getElementById("theme").addEventListener("click", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  });
}

function addList(id, title, heads, rows) {
  if (rows?.length) addSection(id, title, searchedTable(heads, rows));
}

fillHeader();
if (report.explain) addExplanation(report.explain);
addFindings();
addList("unjudged", "Not judged", ["What", "Count", "Why"],
        report.unjudged.map((each) => [each.what, counted(each.count), (each.allowed ? "(allowed) " : "") + each.reason]));
addList("changes", "Other changes", ["Kind", "Op", "What changed"],
        report.diff?.changes.map((each) => [each.kind, each.op, each.what]));
addList("calls", "The script's calls", ["Verdict", "API", "Module", "Made at", "Reason"],
        report.script?.calls.map((each) => [each.verdict, each.api, each.module, each.sources.join(", "), each.reason]));
addList("inputs", "The model's inputs", ["Declared as"], report.model?.inputs.map((each) => [each]));
addList("mutants", "Planted faults", ["Result", "Module", "Change"],
        report.model?.mutants.map((each) => [each.killed ? "killed" : "survives", each.module, each.change]));
if (files.plots.length) {
  const image = (each) => html("img", { src: `data:image/svg+xml,${encodeURIComponent(each)}`, alt: "Error against input" });
  addSection("sweep", "Error against input", files.plots.map(image));
}
if (report.coverage.timeline.length > 1)
  addSection("time", "Over time", html("div", { class: "panes" }, coveragePlot(), findingsPlot()));
addMatrix();
addList("never", "APIs with no valid call", ["API", "Why"], report.never_valid.map((each) => [each.api, `It ${each.reason}`]));
addList("unseen", "Known findings that no longer fail", ["Entry", "Op", "Reason"],
        report.known_unseen.map((each) => [each.entry, each.op, each.reason]));
addList("targets", "Targets", ["", "Name", "Version", "Device", "Python"],
        report.targets.map((each, i) => [`#${i + 1}`, each.name, each.version, each.hardware || each.device, each.python]));
