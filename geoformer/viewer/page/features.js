// Layers that are only looked at: vectors coloured by a column, class maps, and imagery.

const TELLING_COLUMNS = ["cluster", "label", "category", "score", "probability", "value", "speed", "distance"];
const AMOUNT_STYLES = rampSteps(RAMPS.amount)
  .filter((_, step) => step % 8 === 4)
  .map((colour) => `rgb(${colour})`);

/** The `colours` in use, each row's `number` among them, and their `legend`. */
function colouring(name, values) {
  if (!values) return { colours: [CLASS_COLOURS[0]], number: () => 0, legend: "" };
  const known = values.filter((value) => value !== null && value !== "");
  if (name !== "cluster" && known.length && known.every((value) => typeof value === "number")) {
    const sorted = Float64Array.from(known).sort();
    const limits = [sorted[Math.floor(0.01 * sorted.length)], sorted[Math.floor(0.99 * sorted.length)]];
    const number = (at) => (values[at] === null ? 32 : stepOf(values[at], limits) >> 3);
    return { colours: [...AMOUNT_STYLES, "#aab"], number, legend: rampLegend(name, RAMPS.amount, limits) };
  }
  const groups = [...Map.groupBy(known, (value) => value)].sort(([, a], [, b]) => b.length - a.length);
  const named = groups.slice(0, CLASS_COLOURS.length).map(([value]) => value);
  if (name === "cluster") named.sort((a, b) => a - b);
  const numbers = new Map(named.map((value, at) => [value, at]));
  const classes = named.map((value, at) => [`${value}`, CLASS_COLOURS[at]]);
  if (groups.length > named.length || known.length < values.length) classes.push(["other", "#aab"]);
  return {
    colours: [...CLASS_COLOURS, "#aab"],
    number: (at) => numbers.get(values[at]) ?? CLASS_COLOURS.length,
    legend: classLegend(classes),
  };
}

async function featuresTool(layer, map, status) {
  const shapes = new Shapes(await ask(`${layer.address}/shapes`));
  const names = Object.keys(shapes.columns);
  const [legend, facts] = [element("div"), element("dl", { className: "card", hidden: true })];
  const column = element("select", { onchange: recolour }, choices(["one colour", ...names]));
  column.value = 1 + names.indexOf(TELLING_COLUMNS.find((name) => names.includes(name)));
  // Boxes are there to show what is inside them.
  const fill = names.includes("rank") && names.includes("scene") ? 0.05 : undefined;

  function recolour() {
    const name = names[column.value - 1];
    const chosen = colouring(name, shapes.columns[name]);
    const styles = chosen.colours.map((colour) => ({ colour, fill }));
    shapes.style = (at) => styles[chosen.number(at)];
    legend.replaceChildren(chosen.legend);
    shapes.layer.repaint();
  }

  recolour();
  const count = new Set(shapes.owners).size;
  status.say(
    count
      ? `${count.toLocaleString("en")} feature${count > 1 ? "s" : ""}. Click one for its values.`
      : "This layer is empty.",
    count ? "" : "warning",
  );
  return {
    shown: shapes.layer,
    panel: [labelled("Colour by", column), legend, status, facts],
    click(latlng) {
      const place = unitPlace(latlng);
      const at = shapes.holding(place) ?? shapes.owners[shapes.nearest(place, pixelsOf(map, 8))?.path];
      const text = (value) =>
        Number.isInteger(value) ? `${value}` : `${typeof value === "number" ? +value.toPrecision(8) : (value ?? "")}`;
      facts.hidden = at === undefined;
      facts.replaceChildren(
        ...names.flatMap((name) => [element("dt", {}, name), element("dd", {}, text(shapes.columns[name][at]))]),
      );
    },
  };
}

function pictureTool(layer, map, status) {
  const shown = pictures(layer, status);
  const { title, classes, limits } = layer.legend ?? {};
  const fade = () => (snapshot ? shown.invoke("setOpacity", +opacity.value) : shown.setOpacity(+opacity.value));
  const opacity = element("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 0.05,
    value: layer.legend ? 0.7 : 1,
    oninput: fade,
  });
  fade();
  return {
    shown,
    panel: [
      labelled("Opacity", opacity),
      classes && classLegend(classes),
      limits && rampLegend(title, RAMPS.amount, limits),
      status,
    ],
  };
}
