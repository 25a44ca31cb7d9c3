// The server's answers. An exported page carries those that it needs.

const snapshot = JSON.parse(document.getElementById("snapshot").textContent);

async function ask(address, body) {
  if (snapshot) return snapshot[address];
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${address}`, options).catch(() => {
    throw new Error("The server does not answer. Is geoformer view still running?");
  });
  if (response.ok) return response.json();
  throw new Error((await response.json().catch(() => ({}))).error ?? "The server failed. Its terminal says why.");
}

/** A layer's imagery or class map. */
function pictures(layer, status) {
  const pane = layer.kind === "map" ? "results" : "tilePane";
  if (snapshot) {
    const parts = snapshot[`${layer.address}/pictures`];
    return L.featureGroup(parts.map(({ url, bounds }) => L.imageOverlay(url, toBounds(bounds), { pane })));
  }
  return L.tileLayer(`api/${layer.address}/tiles/{z}/{x}/{y}`, {
    pane,
    maxZoom: 22,
    bounds: toBounds(layer.bounds),
  }).on("tileerror", () => status.say("Some of the picture cannot be read.", "error"));
}
