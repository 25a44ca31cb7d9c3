// A forecast, with the truth and the error on two more maps.

const unpack = (text) => text && new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

/** Where a value lies among steadily rising or falling ones, as a fractional position; NaN outside them. */
function positionIn(axis, value) {
  const sign = Math.sign(axis.at(-1) - axis[0]);
  const after = axis.findIndex((each) => sign * each >= sign * value);
  if (after <= 0) return axis[0] === value ? 0 : NaN;
  return after - (axis[after] - value) / (axis[after] - axis[after - 1]);
}

/** Column and row positions on a field's grid. A grid that goes round the Earth gets its first column again. */
function gridPositions({ latitudes, longitudes }) {
  const [west, step] = [longitudes[0], longitudes[1] - longitudes[0]];
  const columns = west + 360 - longitudes.at(-1) < 1.5 * step ? [...longitudes, west + 360] : longitudes;
  return {
    column: (lon) => positionIn(columns, west + ((((lon - west) % 360) + 360) % 360)),
    row: (lat) => positionIn(latitudes, lat),
  };
}

function fieldLayer() {
  let shown = null;
  const layer = canvasLayer(
    (context, left, top, scale) => {
      if (!shown) return;
      const { field, values, limits, steps } = shown;
      const [{ column, row }, width, image] = [
        gridPositions(field),
        field.longitudes.length,
        context.createImageData(256, 256),
      ];
      const places = Array.from({ length: 256 }, (_, at) =>
        fromUnit([(left + at + 0.5) / scale, (top + at + 0.5) / scale]),
      );
      const columns = places.map(({ lng }) => column(lng));
      places.forEach(({ lat }, y) => {
        const down = row(lat);
        const [upper, lower, share] = [Math.floor(down) * width, Math.ceil(down) * width, down % 1];
        for (let x = 0; x < 256 && down >= 0; x++) {
          if (!(columns[x] >= 0)) continue;
          const [west, east, across] = [Math.floor(columns[x]) % width, Math.ceil(columns[x]) % width, columns[x] % 1];
          const value =
            (1 - share) * ((1 - across) * values[upper + west] + across * values[upper + east]) +
            share * ((1 - across) * values[lower + west] + across * values[lower + east]);
          if (Number.isNaN(value)) continue;
          // In bands, which read as contours.
          const colour = steps[(stepOf(value, limits) & 0xf0) + 8];
          const at = 4 * (256 * y + x);
          for (let channel = 0; channel < 3; channel++) image.data[at + channel] = colour[channel];
          image.data[at + 3] = 235;
        }
      });
      context.putImageData(image, 0, 0);
    },
    { pane: "tilePane" },
  );
  layer.show = (field, values, limits, stops) =>
    layer.repaint((shown = values && { field, values, limits, steps: rampSteps(stops) }));
  return layer;
}

function weatherTool(layer, map, status) {
  const { channels, times, leads } = layer;
  const maps = [map, ...(layer.truth ? [newMap(), newMap()] : [])];
  const [fields, pins] = [
    maps.map(fieldLayer),
    maps.map(() => L.circleMarker([0, 0], { radius: 5, color: "#000", fillColor: "#fff", fillOpacity: 1 })),
  ];
  const stepNames = leads.length ? leads.map((hours) => `+${hours} h`) : times;
  let [isPlaying, isFollowing, spot] = [false, false, null];
  const variables = [...new Set(channels.map((channel) => channel.variable))];
  const variable = element("select", { onchange: chooseVariable }, choices(variables));
  const level = element("select", { onchange: () => showAll() });
  const start = element("select", { onchange: () => showAll() }, choices(times.slice(0, snapshot ? 1 : undefined)));
  const step = element("input", {
    type: "range",
    min: 0,
    max: stepNames.length - 1,
    value: 0,
    oninput: () => showField(),
    "aria-label": "Lead time",
  });
  const [when, legends, series, levelField] = [
    element("output"),
    element("section"),
    element("section"),
    labelled("Level", level),
  ];
  const play = button("Play", () => setPlaying(!isPlaying), { className: "primary" });
  const fieldAt = (at) =>
    ask(`${layer.address}/field?channel=${level.value}&start=${leads.length ? start.value : 0}&step=${at}`);

  const showField = latest(status, async (isLatest) => {
    const slow = setTimeout(() => status.say("Loading", "busy"), 200);
    const field = await fieldAt(step.value).finally(() => clearTimeout(slow));
    if (!isLatest()) return;
    const [values, truth, { variable: name, units }] = [
      unpack(field.values),
      unpack(field.truth),
      channels[level.value],
    ];
    const [stops, errorLimits] = [
      field.limits[0] === -field.limits[1] ? RAMPS.signed : RAMPS.field,
      [-field.error_limit, field.error_limit],
    ];
    fields[0].show(field, values, field.limits, stops);
    fields[1]?.show(field, truth, field.limits, stops);
    fields[2]?.show(field, truth && values.map((value, at) => value - truth[at]), errorLimits, RAMPS.signed);
    const valid =
      leads.length && new Date(Date.parse(`${times[start.value].replace(" ", "T")}Z`) + 36e5 * leads[step.value]);
    when.value =
      stepNames[step.value] + (valid ? `, valid ${valid.toISOString().slice(0, 16).replace("T", " ")} UTC` : "");
    legends.replaceChildren(
      rampLegend(`${name} (${units})`, stops, field.limits),
      layer.truth ? rampLegend(`Forecast less truth (${units})`, RAMPS.signed, errorLimits) : "",
    );
    if (layer.truth && !truth) status.say(`${layer.truth} has no truth for this time.`, "warning");
    else status.say(spot ? "" : "Click the map for a time series.");
  });

  /** An exported page has every field, and no server to pick from them. */
  async function seriesFromFields({ lng, lat }) {
    const all = await Promise.all(stepNames.map((_, at) => fieldAt(at)));
    const [{ column, row }, width] = [gridPositions(all[0]), all[0].longitudes.length];
    const at = Math.round(row(lat)) * width + (Math.round(column(lng)) % width);
    const pick = (name) =>
      all.map((field) => unpack(field[name])?.[at]).map((value) => (Number.isFinite(value) ? value : null));
    return { values: pick("values"), truth: pick("truth") };
  }

  const showSeries = latest(status, async (isLatest) => {
    if (!spot) return;
    const title = `At ${spot.wrap().lng.toFixed(2)}, ${spot.lat.toFixed(2)}`;
    series.replaceChildren(element("p", { className: "note busy" }, title));
    const query = new URLSearchParams({
      channel: level.value,
      start: leads.length ? start.value : 0,
      lon: spot.lng,
      lat: spot.lat,
    });
    const { values, truth } = await (snapshot ? seriesFromFields(spot) : ask(`${layer.address}/series?${query}`));
    const key = layer.truth
      ? classLegend(
          [
            ["Forecast", "#0b6bcb"],
            ["Truth", "#1c2530"],
          ],
          "line",
        )
      : "";
    if (isLatest())
      series.replaceChildren(
        element("b", {}, title),
        lineChart(
          title,
          [
            [truth, "#1c2530"],
            [values, "#0b6bcb"],
          ],
          [stepNames[0], stepNames.at(-1)],
        ),
        key,
      );
  });

  const showAll = () => Promise.all([showField(), showSeries()]);

  function chooseVariable() {
    const options = channels.flatMap((channel, at) =>
      channel.variable === variables[variable.value]
        ? new Option(channel.level ? `${channel.level} hPa` : "surface", at)
        : [],
    );
    level.replaceChildren(...options);
    levelField.hidden = !channels[level.value].level && options.length < 2;
    showAll();
  }

  async function setPlaying(wanted) {
    const turn = (isPlaying = wanted && {});
    play.textContent = wanted ? "Pause" : "Play";
    while (turn && isPlaying === turn) {
      step.value = (+step.value + 1) % stepNames.length;
      await Promise.all([showField(), new Promise((resolve) => setTimeout(resolve, 600))]);
    }
  }

  function click(place) {
    const [west, , east] = layer.bounds;
    if (east - west < 360 && !toBounds(layer.bounds).contains(place))
      return status.say("That is outside the grid.", "warning");
    pins.forEach((pin, at) => pin.setLatLng(place).addTo(maps[at]));
    spot = place;
    showAll();
  }

  function follow(leader) {
    if (isFollowing || maps.at(-1).getContainer().hidden) return;
    isFollowing = true;
    for (const other of maps.filter((each) => each !== leader))
      other.setView(leader.getCenter(), leader.getZoom(), { animate: false });
    isFollowing = false;
  }

  function arrange(isShown) {
    document.getElementById("maps").classList.toggle("compare", isShown && maps.length > 1);
    maps.forEach((each, at) => {
      Object.assign(each.caption, {
        hidden: !isShown || maps.length < 2,
        textContent: ["Forecast", "Truth", "Error"][at],
      });
      if (at) each.getContainer().hidden = !isShown;
      if (isShown) fields[at].addTo(each);
      else [fields[at], pins[at]].forEach((part) => part.remove());
    });
    for (const each of maps) each.invalidateSize({ animate: false });
  }

  maps.forEach((each, at) => {
    each.on("moveend", () => follow(each));
    if (at) addCoasts(each.on("click", ({ latlng }) => click(latlng))).zoomControl.remove();
  });
  arrange(false);
  return {
    panel: [
      row(labelled("Variable", variable), levelField),
      leads.length > 0 && labelled("Start", start),
      row(play, step),
      when,
      legends,
      status,
      series,
    ],
    enter() {
      arrange(true);
      if (!level.options.length) chooseVariable();
    },
    leave() {
      setPlaying(false);
      arrange(false);
    },
    click,
  };
}
