// Colours, and what they mean.

const RAMPS = {
  amount: ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"],
  field: ["#313695", "#4575b4", "#abd9e9", "#ffffbf", "#fdae61", "#d73027", "#a50026"],
  signed: ["#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b"],
  heat: ["#7e03a8", "#cc4778", "#f89540", "#f0f921"],
};
const CLASS_COLOURS =
  "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf #393b79 #e7ba52 #637939".split(" ");

/** 256 steps of red, green and blue. */
function rampSteps(stops) {
  const channels = stops.map((stop) => [1, 3, 5].map((at) => parseInt(stop.slice(at, at + 2), 16)));
  return Array.from({ length: 256 }, (_, step) => {
    const place = (step / 256) * (stops.length - 1);
    const [from, to] = channels.slice(Math.floor(place));
    return from.map((value, at) => Math.round(value + (to[at] - value) * (place % 1)));
  });
}

const stepOf = (value, [low, high]) =>
  Math.max(0, Math.min(255, Math.floor((256 * (value - low)) / (high - low || 1))));

function classLegend(classes, className = "") {
  const entry = ([name, colour]) =>
    element("div", {}, element("i", { className, style: `background: ${colour}` }), name);
  return element("div", { className: "legend" }, classes.map(entry));
}

function rampLegend(title, stops, [low, high]) {
  return element(
    "div",
    { className: "legend" },
    element("small", {}, title),
    element("div", { className: "ramp", style: `background: linear-gradient(to right, ${stops})` }),
    element("div", { className: "ends" }, element("span", {}, brief(low)), element("span", {}, brief(high))),
  );
}
