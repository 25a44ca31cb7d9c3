// Building elements. Strings become text nodes, so users' names and queries are never read as HTML.

function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-") || name === "role") made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

const row = (...children) => element("div", { className: "row" }, ...children);
const note = (text) => element("p", { className: "note" }, text);
const button = (label, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, label);
const labelled = (label, ...controls) => element("label", { className: "field" }, label, ...controls);
const choices = (labels) => labels.map((label, at) => new Option(label, at));
const brief = (value) =>
  typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: 4 }) : value;

/** A line that says what is going on: "busy", "warning", "error" or plainly. */
function statusLine() {
  const line = element("p", { className: "note", role: "status" });
  line.say = (text, state = "") => Object.assign(line, { textContent: text, className: `note ${state}` });
  return line;
}

/** `work`, of which only the latest call counts. It gets a function that says whether it is still that one. */
function latest(status, work) {
  let calls = 0;
  return async (...values) => {
    const call = ++calls;
    try {
      await work(() => call === calls, ...values);
    } catch (error) {
      if (call === calls) status.say(error.message, "error");
    }
  };
}

function download(name, value) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(value)], { type: "application/geo+json" }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

const toBounds = ([west, south, east, north]) => L.latLngBounds([south, west], [north, east]);

/** A map in the page. Enter stands for a click at its middle. */
function newMap() {
  const holder = document.getElementById("maps").appendChild(element("div", { "aria-label": "Map" }));
  const map = L.map(holder, { maxZoom: 22, zoomSnap: 0, attributionControl: false, doubleClickZoom: false });
  map.caption = holder.appendChild(element("div", { className: "caption", hidden: true }));
  holder.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target === holder) map.fire("click", { latlng: map.getCenter() });
  });
  new ResizeObserver(() => map.invalidateSize({ animate: false })).observe(holder);
  return map.setView([20, 0], 2);
}
