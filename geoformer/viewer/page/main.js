// The list of layers. Each has a tool: what it has `shown` on the map, its `panel`, and what a `click` does.

const KINDS = {
  index: ["Search", searchTool],
  roads: ["Roads", roadsTool],
  weather: ["Weather", weatherTool],
  features: ["Features", featuresTool],
  map: ["Map", pictureTool],
  imagery: ["Imagery", pictureTool],
};

/** They say where one is with no base map, and are too coarse to show close up. */
function addCoasts(map) {
  const coasts = L.polyline([], { color: "#39434e", weight: 0.8, interactive: false });
  const showIfFar = () => (map.getZoom() < 8 ? coasts.addTo(map) : coasts.remove());
  const laps = (line) => [-360, 0, 360].map((lap) => line.map(([lat, lon]) => [lat, lon + lap]));
  ask("coastlines").then((lines) => showIfFar(coasts.setLatLngs(lines.flatMap(laps))));
  return map.on("zoomend", showIfFar);
}

function addBaseMap(map) {
  const credit = L.control.attribution({ prefix: false }).addAttribution("© OpenStreetMap contributors");
  const base = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", {
    pane: "base",
    maxZoom: 22,
    maxNativeZoom: 19,
  });
  const box = Object.assign(document.getElementById("base"), { checked: false });
  box.onchange = () => [base, credit].forEach((part) => (box.checked ? part.addTo(map) : part.remove()));
}

async function start(map, holder) {
  let active = null;
  const entries = (await ask("layers")).map((described, number) => {
    const layer = { ...described, address: `layers/${number}` };
    const [title, makeTool] = KINDS[layer.kind];
    const entry = { layer, status: statusLine().say("Loading", "busy"), panel: element("section") };
    const isShown = element("input", {
      type: "checkbox",
      checked: true,
      disabled: layer.kind === "weather",
      "aria-label": `Show ${layer.name}`,
    });
    isShown.onchange = () => (isShown.checked ? entry.tool?.shown.addTo(map) : entry.tool?.shown.remove());
    entry.button = button([element("span", {}, layer.name), element("small", {}, title)], () => activate(entry), {
      title: layer.name,
    });
    entry.panel.append(entry.status);
    entry.ready = latest(entry.status, async () => {
      entry.tool = await makeTool(layer, map, entry.status);
      if (entry.status.textContent === "Loading") entry.status.say("");
      entry.panel.replaceChildren(...entry.tool.panel.filter(Boolean));
      entry.tool.shown?.addTo(map);
    })();
    document.getElementById("layers").append(element("div", {}, isShown, entry.button));
    return entry;
  });

  async function activate(entry) {
    if (active !== entry) active?.tool?.leave?.();
    active = entry;
    for (const each of entries) each.button.setAttribute("aria-current", each === entry);
    holder.replaceChildren(entry.panel);
    await entry.ready;
    if (active !== entry) return;
    const show = () => map.fitBounds(toBounds(entry.layer.bounds), { maxZoom: 19, padding: [12, 12], animate: false });
    // Weather changes the map's size, and a search may go on to its best hit.
    show();
    entry.tool?.enter?.();
    if (entry.layer.kind === "weather") show();
  }

  map.on("click", ({ latlng }) => active?.tool?.click?.(latlng));
  document.addEventListener("keydown", (event) => {
    const box = active?.panel.querySelector("[type=search]");
    if (event.key !== "/" || !box || event.target === box) return;
    event.preventDefault();
    box.select();
    box.focus();
  });
  await activate(entries[0]);
}

{
  const [map, holder] = [addCoasts(newMap()), document.getElementById("tools")];
  for (const [name, zIndex] of Object.entries({ base: 100, results: 300, shapes: 350 }))
    map.createPane(name).style.zIndex = zIndex;
  L.control.scale({ imperial: false }).addTo(map);
  addBaseMap(map);
  window.map = map;
  start(map, holder).catch((error) => holder.replaceChildren(statusLine().say(error.message, "error")));
}
