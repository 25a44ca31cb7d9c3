// A road network: its doubtful edges, routes over it, and a person's verdicts.

const ROAD_STYLES = {
  seen: { name: "Seen", colour: "#19a7ff", width: 3, isOpen: true },
  inferred: { name: "Inferred", colour: "#ff8a00", width: 3.5, dash: [4, 6], isOpen: true, order: 1 },
  accepted: { name: "Accepted", colour: "#21c45d", width: 3.5, isOpen: true, order: 2 },
  rejected: { name: "Rejected", colour: "#e5322d", width: 2, dash: [1, 6], order: 2 },
};

async function roadsTool(layer, map, status) {
  const data = await ask(`${layer.address}/shapes`);
  const { osmid, inferred, confidence, length, review } = data.columns;
  const verdicts = new Map(osmid.flatMap((_, road) => (review?.[road] ? [[road, "accepted"]] : [])));
  let least = 0;
  const shapes = new Shapes(data, (road) => {
    if (verdicts.has(road)) return ROAD_STYLES[verdicts.get(road)];
    return confidence[road] >= least && ROAD_STYLES[inferred[road] ? "inferred" : "seen"];
  });
  const doubtful = shapes.owners.flatMap((road, path) => (inferred[road] ? [path] : []));
  const [routeMarks, halo] = [
    L.layerGroup(),
    L.polyline([], { color: "#fff", weight: 12, opacity: 0.55, interactive: false }),
  ];
  const drawn = L.layerGroup([halo, routeMarks]);
  let [router, ends, chosen] = [null, [], -1];

  const [amount, card, saving] = [element("output"), element("div", { className: "card" }), statusLine()];
  const slider = element("input", { type: "range", min: 0, max: 1, step: 0.01, value: 0, oninput: refresh });
  const save = button("Save as a new file", latest(saving, saveReview), { className: "primary", hidden: !!snapshot });

  function refresh() {
    least = slider.valueAsNumber;
    const open = osmid.map((_, road) => road).filter((road) => shapes.style(road)?.isOpen);
    const kilometres = open.reduce((sum, road) => sum + length[road], 0) / 1000;
    amount.value = `${least.toFixed(2)}: ${open.length.toLocaleString("en")} roads, ${kilometres.toFixed(1)} km`;
    save.disabled = !verdicts.size;
    shapes.layer.repaint();
    showChoice();
    showRoute();
  }

  function showChoice() {
    const road = shapes.owners[doubtful[chosen]];
    halo.setLatLngs(chosen < 0 ? [] : shapes.vertices(doubtful[chosen]).map(fromUnit));
    const decide = (verdict, label) => {
      const isPressed = verdicts.get(road) === verdict;
      return button(label, () => refresh(isPressed ? verdicts.delete(road) : verdicts.set(road, verdict)), {
        "aria-pressed": isPressed,
      });
    };
    const focused = [...card.querySelectorAll("button")].indexOf(document.activeElement);
    const facts =
      chosen < 0
        ? `${doubtful.length.toLocaleString("en")} inferred`
        : `Inferred edge ${chosen + 1} of ${doubtful.length}: ${brief(length[road])} m, confidence ${confidence[road].toFixed(2)}`;
    const next = button(chosen < 0 ? "Review them" : "Next", showNext, { disabled: !doubtful.length });
    card.replaceChildren(
      element("p", {}, facts),
      row(next, chosen >= 0 && [decide("accepted", "Accept"), decide("rejected", "Reject")]),
    );
    card.querySelectorAll("button")[focused]?.focus();
  }

  function showNext() {
    showChoice((chosen = (chosen + 1) % doubtful.length));
    map.fitBounds(halo.getBounds().pad(2), { maxZoom: 19, animate: false });
  }

  function showRoute() {
    routeMarks.clearLayers();
    const spots = ends
      .map(({ place, reach }) => shapes.nearest(place, reach))
      .filter((spot) => spot && shapes.style(shapes.owners[spot.path]).isOpen);
    const route = spots.length === 2 && (router ??= new Router(shapes)).route(...spots);
    if (route)
      L.polyline(route.line.map(fromUnit), {
        color: "#f5e400",
        weight: 6,
        interactive: false,
        className: "route",
      }).addTo(routeMarks);
    const style = { radius: 6, color: "#1c2530", weight: 2, fillColor: "#fff", fillOpacity: 1, interactive: false };
    for (const spot of spots) L.circleMarker(fromUnit(spot.point), style).addTo(routeMarks);
    if (route) status.say(`Route: ${Math.round(route.metres).toLocaleString("en")} m`);
    else if (ends.length === 2) status.say("No route joins these two points on the roads that are shown.", "warning");
    else if (!osmid.length) status.say("This network has no roads.", "warning");
    else
      status.say(
        ends.length
          ? "Now click where the route ends."
          : "Click two points for a route, or an inferred edge to review it.",
      );
  }

  async function saveReview() {
    saving.say("Saving", "busy");
    const ids = (wanted) => [...verdicts].filter(([, verdict]) => verdict === wanted).map(([road]) => osmid[road]);
    const { saved } = await ask(`${layer.address}/review`, { accepted: ids("accepted"), rejected: ids("rejected") });
    saving.say(`Saved as ${saved}, beside ${layer.name}.`);
  }

  refresh();
  return {
    shown: shapes.layer,
    panel: [
      classLegend(
        Object.values(ROAD_STYLES).map(({ name, colour }) => [name, colour]),
        "line",
      ),
      labelled("Least confidence", slider, amount),
      status,
      card,
      row(save),
      saving,
    ],
    enter: () => drawn.addTo(map),
    leave: () => drawn.remove(),
    click(latlng) {
      const [place, reach] = [unitPlace(latlng), pixelsOf(map, 60)];
      const at = doubtful.indexOf(shapes.nearest(place, pixelsOf(map, 7))?.path);
      if (at >= 0 && ends.length !== 1) return showChoice((chosen = at));
      if (!shapes.nearest(place, reach)) return status.say("No road is near there.", "warning");
      showRoute((ends = [...(ends.length === 1 ? ends : []), { place, reach }]));
    },
  };
}
