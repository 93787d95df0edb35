// What `explain` found: the first value that is not finite, and each place's error and distance from overflow.

const placeWords = (each) =>
  `${each.pass === "backward" ? "the backward pass of " : ""}${each.api}${each.module && ` in ${each.module}`}, at ${each.source}`;
const depthAxis = (places) => linearAxis(places.length, "places, in the order of the run");

// Marks where the backward pass starts.
function passLine(places, across) {
  const first = places.findIndex((each) => each.pass === "backward");
  return first >= 0 && svg("line", { class: "shown", x1: across(first), x2: across(first), y1: BOX.top, y2: BOX.bottom });
}

function depthPlot(places) {
  const errors = places.flatMap((each) => [each.added, each.inherited]).filter((each) => each > 0);
  const top = Math.ceil(Math.log10(errors.reduce((a, b) => Math.max(a, b), 1e-16)));
  const low = Math.max(Math.floor(Math.log10(errors.reduce((a, b) => Math.min(a, b), 1))), top - 12);
  const step = Math.max(Math.ceil((top - low) / 4), 1);
  const y = {
    at: (value) => Math.max(1 - (top - Math.log10(value)) / (4 * step), 0),
    ticks: [0, 1, 2, 3, 4].map((i) => [10 ** (top - i * step), `1e${top - i * step}`]),
    label: "relative error",
  };
  const caption = "Error along the model. The line is what each place inherits, and a dot what it adds. " +
                  "The backward pass starts at the upright line.";
  return plot(depthAxis(places), y, caption, ({ across, up, line }) => [
    passLine(places, across),
    line(places.filter((each) => each.inherited > 0).map((each) => [each.order, each.inherited]), "bound"),
    places.filter((each) => each.added > 0).map((each) =>
      svg("circle", { cx: across(each.order), cy: up(each.added), r: 2 },
          svg("title", {}, `${placeWords(each)}: adds ${short(each.added)}`))),
  ]);
}

function headroomPlot(places) {
  const known = places.filter((each) => each.headroom != null);
  const y = linearAxis(known.reduce((most, each) => Math.max(most, each.headroom), 1), "doublings below overflow");
  const caption = "How far each place's largest value is from overflowing its dtype. Crosses have overflowed.";
  return plot(depthAxis(places), y, caption, ({ across, up }) => [
    passLine(places, across),
    known.map((each) => {
      const [x, title] = [across(each.order), svg("title", {}, `${placeWords(each)}: ${short(each.headroom)} in ${each.dtype}`)];
      return each.headroom > 0 ? svg("circle", { cx: x, cy: up(each.headroom), r: 2 }, title)
                               : svg("path", { class: "past", d: `M${x - 3},${up(0) - 3}l6,6m0,-6l-6,6` }, title);
    }),
  ]);
}

function addExplanation({ first_nonfinite: first, places }) {
  if (first) {
    addSection("nonfinite", `The first ${first.kind}`,
               html("p", {}, `It is made by ${placeWords(first)}. In run ${first.run} of that place, ${first.step} ${first.cause}.`),
               html("ul", {}, first.inputs.map((each) => html("li", {}, `Input: ${each}`))));
  }
  if (!places.length) return;
  const inOrder = [...places].sort((a, b) => a.order - b.order);
  addSection("depth", "Along the model", html("div", { class: "panes" }, depthPlot(inOrder), headroomPlot(inOrder)));
  addSection("places", "Places, by the error that they add", searchedTable(
    ["Added", "Own", "Inherited", "Module", "Pass", "API", "Step", "Made at"],
    places.map((each) => [...[each.added, each.own, each.inherited].map(short), each.module, each.pass, each.api,
                          each.step, each.source])));
}
