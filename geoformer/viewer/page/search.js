// Finding places in an index.

const DOT = { colour: "#8894a2" };
// Copying a small disc is several times quicker than drawing a gradient for each tile.
const HEAT_DISCS = rampSteps(RAMPS.heat)
  .filter((_, step) => step % 16 === 8)
  .map((colour, step) => {
    const disc = element("canvas", { width: 64, height: 64 });
    const context = disc.getContext("2d");
    context.fillStyle = context.createRadialGradient(32, 32, 0, 32, 32, 32);
    context.fillStyle.addColorStop(0.2, `rgb(${colour.join(" ")} / ${(step + 0.5) / 10})`);
    context.fillStyle.addColorStop(1, `rgb(${colour.join(" ")} / 0)`);
    context.fillRect(0, 0, 64, 64);
    return disc;
  });

/** Each of the best tiles is a soft disc, and better ones lie on top. */
function heatLayer() {
  let spots = [];
  const layer = canvasLayer(
    (context, left, top, scale) => {
      for (const { place, radius, disc } of spots) {
        const [x, y, reach] = [place[0] * scale - left, place[1] * scale - top, Math.max(radius * scale, 4)];
        if (Math.max(Math.abs(x - 128), Math.abs(y - 128)) > 128 + reach) continue;
        context.drawImage(disc, x - reach, y - reach, 2 * reach, 2 * reach);
      }
    },
    { opacity: 0.45, pane: "results" },
  );
  layer.show = (heat) => {
    spots = heat
      .filter(([, , , score]) => score > 0.2)
      .sort((a, b) => a[3] - b[3])
      .map(([lng, lat, size, score]) => ({
        place: unitPlace({ lat, lng }),
        radius: (0.55 * size) / (40075017 * Math.cos((lat * Math.PI) / 180)),
        disc: HEAT_DISCS[stepOf(score, [0.2, 1]) >> 4],
      }));
    layer.repaint();
  };
  return layer;
}

async function searchTool(layer, map, status) {
  const saved = snapshot?.[`${layer.address}/searches`];
  const canRefine = !snapshot && layer.tiles > 0;
  const [heat, footprints, outline] = [
    heatLayer(),
    L.layerGroup(),
    L.polygon([], { color: "#00e0ff", fill: false, interactive: false }),
  ];
  const found = L.layerGroup([heat, footprints, outline]);
  let marks = [];
  let corners = [];
  let [isDrawing, answer] = [false, null];

  const text = element("input", { type: "search", placeholder: "Describe a place", "aria-label": "Sentence" });
  const [list, marked, chips] = [element("ol", { className: "hits" }), row(), row()];
  const save = button("Download", () => download("hits.geojson", withoutThumbnails(answer.hits)), { disabled: true });
  const draw = button("Draw an area", toggleArea, { hidden: !!snapshot });
  const showsHeat = element("input", {
    type: "checkbox",
    checked: true,
    onchange: () => heat.setOpacity(showsHeat.checked ? 0.45 : 0),
  });
  const legend = Object.assign(rampLegend("Score; 0.5 and above is a match", RAMPS.heat, [0.2, 1]), { hidden: true });

  const run = latest(status, async (isLatest) => {
    const [like, unlike] = [true, false].map((side) =>
      marks.filter((mark) => mark.isRight === side).map((mark) => mark.place),
    );
    marked.replaceChildren(
      ...(marks.length
        ? [note(`Marked: ${like.length} right, ${unlike.length} wrong`), button("Clear marks", () => run((marks = [])))]
        : []),
    );
    for (const chip of chips.children) chip.setAttribute("aria-pressed", chip.textContent === text.value);
    show(null);
    if (!text.value.trim() && !like.length) return status.say(hint);
    status.say("Searching", "busy");
    const area = corners.length > 2 ? corners.map(({ lng, lat }) => [lng, lat]) : null;
    const result =
      saved?.[text.value] ?? (await ask(`${layer.address}/search`, { text: text.value, like, unlike, area }));
    if (isLatest()) show(result);
  });

  function show(result) {
    answer = result;
    const hits = result?.hits.features ?? [];
    footprints.clearLayers();
    heat.show(result?.match ? result.heat : []);
    list.replaceChildren(...hits.map(card));
    [save.disabled, legend.hidden] = [!hits.length, !result?.match];
    if (!result) return;
    const matches = hits.filter((hit) => hit.properties.match);
    if (matches.length)
      status.say(`${matches.length} of the best ${hits.length} places ${matches.length > 1 ? "match" : "matches"}.`);
    else
      status.say(
        hits.length
          ? "No match. These places only come closest."
          : "No match: nothing indexed lies there, or fits at all.",
        "warning",
      );
    const best = matches.length && toBounds(matches[0].bbox);
    const isLost = best && (!map.getBounds().contains(best) || map.getBoundsZoom(best) - map.getZoom() > 4);
    if (!isLost) return;
    const near = hits.map((hit) => toBounds(hit.bbox)).filter((bounds) => best.pad(6).contains(bounds));
    map.fitBounds(near.reduce((all, bounds) => all.extend(bounds)).pad(0.1), { animate: false });
  }

  function card(hit) {
    const { rank, score, match, lon, lat, evidence } = hit.properties;
    const [west, south, east, north] = hit.bbox;
    const style = {
      color: match ? "#ffd400" : "#a9b4c0",
      weight: match ? 2.5 : 1,
      dashArray: match ? null : "4",
      fill: false,
    };
    const shape = L.geoJSON(hit, { style, interactive: false }).addTo(footprints);
    const icon = L.divIcon({
      html: rank,
      className: `rank ${match ? "" : "weak"}`,
      iconSize: [20, 18],
      iconAnchor: [0, 0],
    });
    L.marker([north, west], { icon, interactive: false, keyboard: false }).addTo(footprints);
    const src = hit.thumbnail ?? `api/${layer.address}/picture?${new URLSearchParams({ west, south, east, north })}`;
    const face = layer.tiles ? element("img", { src, alt: "" }) : "Show on the map";
    const verdict = (isRight, sign, word) => {
      const isPressed = marks.some((mark) => `${mark.place}` === `${[lon, lat]}` && mark.isRight === isRight);
      const properties = { title: word, "aria-label": `${word}: hit ${rank}`, "aria-pressed": isPressed };
      return button(sign, () => mark([lon, lat], isPressed ? null : isRight), properties);
    };
    return element(
      "li",
      {
        className: match ? "" : "weak",
        onmouseenter: () => shape.setStyle({ weight: 5 }),
        onmouseleave: () => shape.setStyle(style),
      },
      button(face, () => map.fitBounds(toBounds(hit.bbox).pad(1)), {
        className: "show",
        "aria-label": `Show hit ${rank}`,
      }),
      row(
        element(
          "span",
          {},
          element("b", {}, `${rank}`),
          element("small", {}, ` · ${score.toFixed(2)}${match || canRefine ? "" : " · no match"}`),
        ),
        canRefine && [verdict(true, "✓", "Right"), verdict(false, "✕", "Wrong")],
      ),
      note(evidence ?? ""),
    );
  }

  function mark(place, isRight) {
    marks = marks.filter((each) => `${each.place}` !== `${place}`).concat(isRight === null ? [] : { place, isRight });
    run();
  }

  function toggleArea() {
    isDrawing = !isDrawing && !corners.length;
    const isKept = !isDrawing && draw.textContent === "Finish the area" && corners.length > 2;
    outline.setLatLngs((corners = isKept ? corners : []));
    draw.textContent = isDrawing ? "Finish the area" : isKept ? "Clear the area" : "Draw an area";
    if (isDrawing) status.say("Click three or more corners on the map.");
    else run();
  }

  const withoutThumbnails = (hits) => ({ ...hits, features: hits.features.map(({ thumbnail, ...hit }) => hit) });
  const hint = snapshot
    ? "This page holds no search."
    : `Type a sentence${canRefine ? ", or click the map for more like that place" : ""}.`;
  const submit = (event) => {
    event.preventDefault();
    run((marks = []));
  };
  chips.append(...Object.keys(saved ?? {}).map((query) => button(query, () => run((text.value = query)))));
  text.value = Object.keys(saved ?? {})[0] ?? "";
  return {
    shown: layer.tiles ? pictures(layer, status) : new Shapes(await ask(`${layer.address}/shapes`), () => DOT).layer,
    panel: [
      snapshot
        ? chips
        : element(
            "form",
            { className: "row", onsubmit: submit },
            text,
            element("button", { className: "primary" }, "Search"),
          ),
      row(draw, save, element("label", {}, showsHeat, " Heat map")),
      marked,
      status,
      legend,
      list,
    ],
    enter() {
      found.addTo(map);
      if (!answer) run();
    },
    leave: () => found.remove(),
    click(place) {
      if (isDrawing) outline.setLatLngs((corners = [...corners, place]));
      else if (canRefine) {
        [text.value, marks] = ["", []];
        mark([place.lng, place.lat], true);
      }
    },
  };
}
