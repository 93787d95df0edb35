// Plots, as SVG.

const BOX = { width: 560, height: 250, left: 64, right: 540, top: 14, bottom: 212 };

// `x` and `y` each have `at`, from a value to its share of the axis, `ticks` as values with their words, and `label`.
function plot(x, y, caption, draw) {
  const across = (value) => BOX.left + x.at(value) * (BOX.right - BOX.left);
  const up = (value) => BOX.bottom - y.at(value) * (BOX.bottom - BOX.top);
  const line = (points, kind) =>
    svg("polyline", { class: kind, points: points.map(([a, b]) => `${across(a)},${up(b)}`).join(" ") });
  const middle = { "text-anchor": "middle" };
  const image = svg("svg", { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "img", "aria-label": caption },
    y.ticks.map(([value, words]) => [
      svg("line", { class: "grid", x1: BOX.left, x2: BOX.right, y1: up(value), y2: up(value) }),
      svg("text", { x: BOX.left - 6, y: up(value) + 4, "text-anchor": "end" }, words),
    ]),
    x.ticks.map(([value, words]) => svg("text", { x: across(value), y: BOX.bottom + 16, ...middle }, words)),
    svg("text", { x: (BOX.left + BOX.right) / 2, y: BOX.height - 4, ...middle }, x.label),
    svg("text", { transform: `translate(11 ${(BOX.top + BOX.bottom) / 2}) rotate(-90)`, ...middle }, y.label),
    draw({ across, up, line }));
  return html("figure", {}, image, html("figcaption", {}, caption));
}

// From 0 to a round number at or past `most`, in units of `unit`.
function linearAxis(most, label, unit = 1) {
  const rough = Math.max(most / unit / 4, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= rough);
  const count = Math.max(Math.ceil(most / unit / step), 1);
  const words = (value) => value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
  const ticks = Array.from({ length: count + 1 }, (_, i) => [i * step * unit, words(i * step)]);
  return { at: (value) => value / (count * step * unit), ticks, label };
}

function timeAxis(seconds) {
  const [label, unit] = seconds < 240 ? ["seconds", 1] : seconds < 14400 ? ["minutes", 60] : ["hours", 3600];
  return linearAxis(seconds, label, unit);
}

function errorPlot({ input, shown, points }) {
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const size = (value) => Math.log(Math.abs(value));
  const x = {
    at: (value) => (size(value) - size(first)) / (size(last) - size(first)),
    label: `${input}, on a logarithmic scale`,
  };
  const ends = [first, last].filter((each) => Math.abs(x.at(each) - x.at(shown)) > 0.15);
  x.ticks = [shown, ...ends].map((each) => [each, short(each)]);
  const finite = points.flatMap((each) => each.slice(1)).filter((each) => each != null);
  const step = Math.ceil((Math.log10(Math.max(10, ...finite)) + 1) / 5);
  const count = Math.ceil((Math.log10(Math.max(10, ...finite)) + 1) / step);
  // Null is infinite, and has a line of its own at the top. Errors below a tenth of a ULP lie at the bottom.
  const lines = count + (points.some((each) => each[1] == null) ? 1 : 0);
  const y = {
    at: (value) => (value == null ? 1 : Math.max(Math.log10(value) + 1, 0) / (step * lines)),
    ticks: Array.from({ length: count + 1 }, (_, i) => 10 ** (i * step - 1))
      .map((each, i) => [each, i === 0 ? "≤ 0.1" : each < 1e4 ? short(each) : `1e${i * step - 1}`]),
    label: "error in ULPs",
  };
  if (lines > count) y.ticks.push([null, "∞, NaN"]);
  const caption = `The error as ${input} is scaled. The dashed line is the bound, and crosses are past it.`;
  return plot(x, y, caption, ({ across, up, line }) => [
    svg("line", { class: "shown", x1: across(shown), x2: across(shown), y1: BOX.top, y2: BOX.bottom }),
    line(points.map(([at, , bound]) => [at, bound]), "bound"),
    points.map(([at, error, bound]) => {
      const title = svg("title", {}, `${input} = ${at}: ${error == null ? "not finite" : `${short(error)} ULP`}`);
      return bound != null && (error == null || error > bound)
        ? svg("path", { class: "past", d: `M${across(at) - 3},${up(error) - 3}l6,6m0,-6l-6,6` }, title)
        : svg("circle", { cx: across(at), cy: up(error), r: 2.5 }, title);
    }),
  ]);
}

function coveragePlot() {
  const { timeline } = report.coverage;
  const [key, words] = report.totals.blocks > 0 ? ["blocks", "native blocks"] : ["calls", "calls"];
  const points = [[0, 0], ...timeline.map((each) => [each.seconds, each[key]])];
  const y = linearAxis(Math.max(...points.map((each) => each[1])), words);
  const caption = key === "blocks" ? "Coverage. A line that still climbs says that more time would reach more."
                                   : "Calls made. No native coverage was measured.";
  return plot(timeAxis(report.totals.seconds), y, caption, ({ line }) => [line(points, "")]);
}

function findingsPlot() {
  const times = new Map(Object.entries(report.found_at));
  const found = report.findings.filter((each) => each.rank !== "suspect" && times.has(each.id));
  const end = Math.max(report.totals.seconds, ...times.values());
  const points = found.map((each) => times.get(each.id)).sort((a, b) => a - b)
    .flatMap((seconds, i) => [[seconds, i], [seconds, i + 1]]);
  return plot(timeAxis(end), linearAxis(found.length, "findings"), "Findings above suspect.",
              ({ line }) => [line([[0, 0], ...points, [end, found.length]], "past")]);
}
