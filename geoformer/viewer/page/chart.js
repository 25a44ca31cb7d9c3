// A small line chart.

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** `lines` are pairs of values, with null for gaps, and a colour. `ends` label the first and the last step. */
function lineChart(title, lines, ends) {
  const known = lines.flatMap(([values]) => values).filter((value) => value !== null);
  if (!known.length) return note("There are no values at this point.");
  const [low, high, steps] = [Math.min(...known), Math.max(...known), lines[0][0].length];
  const x = (step) => 56 + (276 * step) / Math.max(1, steps - 1);
  const y = (value) => 140 - (128 * (value - low)) / (high - low || 1);
  const label = (text, left, top, anchor) =>
    svgElement("text", { x: left, y: top, "text-anchor": anchor, fill: "#5b6775" }, text);
  const rules = [low, (low + high) / 2, high].flatMap((value) => [
    svgElement("path", { d: `M56 ${y(value)}H332`, stroke: "#dde2e8" }),
    label(brief(value), 50, y(value) + 4, "end"),
  ]);
  const curves = lines.map(([values, stroke]) => {
    const d = values
      .map((value, step) => (value === null ? "" : `${values[step - 1] == null ? "M" : "L"}${x(step)} ${y(value)}h0`))
      .join("");
    return svgElement("path", { d, stroke, fill: "none", "stroke-width": 2.2, "stroke-linecap": "round" });
  });
  const frame = { class: "chart", viewBox: "0 0 340 162", role: "img", "aria-label": title };
  return svgElement(
    "svg",
    frame,
    ...rules,
    ...curves,
    label(ends[0], 56, 158, "start"),
    label(ends[1], 332, 158, "end"),
  );
}
