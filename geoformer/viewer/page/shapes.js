// Many points, lines and polygons, drawn on canvas tiles. Places are in Web Mercator, from 0 to 1.

function unitPlace({ lat, lng }) {
  const { x, y } = L.CRS.EPSG3857.latLngToPoint({ lat, lng }, 0);
  return [x / 256, y / 256];
}

const fromUnit = ([x, y]) => L.CRS.EPSG3857.pointToLatLng(L.point(256 * x, 256 * y), 0);

/** A layer that calls `paint(context, left, top, scale)` for each tile. A place's pixel is `x * scale - left`. */
function canvasLayer(paint, options = {}) {
  const Tiles = L.GridLayer.extend({
    createTile(tile) {
      const canvas = element("canvas", { width: 256, height: 256 });
      canvas.paint = () => {
        const context = canvas.getContext("2d");
        context.reset();
        paint(context, 256 * tile.x, 256 * tile.y, 256 * 2 ** tile.z);
      };
      canvas.paint();
      return canvas;
    },
    /** In place, as `redraw` would flicker. */
    repaint() {
      for (const canvas of this.getContainer()?.querySelectorAll("canvas") ?? []) canvas.paint();
    },
  });
  return new Tiles({ pane: "shapes", maxZoom: 22, ...options });
}

class Shapes {
  /** From the API's `shapes`. `style(row)` gives one of a few shared styles, or nothing to hide the row. */
  constructor({ points, sizes, owners, dimensions, columns }, style) {
    Object.assign(this, { owners, dimensions, columns, style, crowding: new Map() });
    this.xy = new Float64Array(points.length);
    for (let at = 0; at < points.length; at += 2) this.xy.set(unitPlace({ lng: points[at], lat: points[at + 1] }), at);
    this.starts = new Uint32Array(sizes.length + 1);
    this.boxes = new Float64Array(4 * sizes.length);
    sizes.forEach((size, path) => {
      this.starts[path + 1] = this.starts[path] + 2 * size;
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      for (let at = this.starts[path]; at < this.starts[path + 1]; at++) {
        box[at % 2] = Math.min(box[at % 2], this.xy[at]);
        box[2 + (at % 2)] = Math.max(box[2 + (at % 2)], this.xy[at]);
      }
      this.boxes.set(box, 4 * path);
    });
    this.layer = canvasLayer((...tile) => this.paint(...tile));
  }

  /** The visible paths that may touch a box. */
  within(left, top, right, bottom) {
    const { boxes } = this;
    const found = [];
    for (let path = 0, at = 0; at < boxes.length; path++, at += 4) {
      const touches = boxes[at] <= right && boxes[at + 1] <= bottom && boxes[at + 2] >= left && boxes[at + 3] >= top;
      if (touches && this.style(this.owners[path])) found.push(path);
    }
    return found;
  }

  vertices(path) {
    const flat = this.xy.subarray(this.starts[path], this.starts[path + 1]);
    return Array.from({ length: flat.length / 2 }, (_, at) => [flat[2 * at], flat[2 * at + 1]]);
  }

  /** Whether any tile at this scale has very many paths. All are then drawn thinly, so that tiles match. */
  isCrowdedAt(scale) {
    if (!this.crowding.has(scale)) {
      const counts = new Map();
      for (let at = 0; at < this.boxes.length; at += 4) {
        const tile =
          Math.floor((this.boxes[at] * scale) / 256) * scale + Math.floor((this.boxes[at + 1] * scale) / 256);
        counts.set(tile, (counts.get(tile) ?? 0) + 1);
      }
      this.crowding.set(
        scale,
        [...counts.values()].some((count) => count > 600),
      );
    }
    return this.crowding.get(scale);
  }

  paint(context, left, top, scale) {
    const paths = this.within((left - 8) / scale, (top - 8) / scale, (left + 264) / scale, (top + 264) / scale);
    const isCrowded = this.isCrowdedAt(scale);
    const { xy, starts } = this;
    const groups = Map.groupBy(paths, (path) => this.style(this.owners[path]));
    context.lineJoin = context.lineCap = isCrowded ? "butt" : "round";
    for (const [style, members] of [...groups].sort(([a], [b]) => (a.order ?? 0) - (b.order ?? 0))) {
      const [dots, lines, areas] = [new Path2D(), new Path2D(), new Path2D()];
      for (const path of members) {
        const outline = [dots, lines, areas][this.dimensions[path]];
        const [x, y] = [xy[starts[path]] * scale - left, xy[starts[path] + 1] * scale - top];
        outline.moveTo(x, y);
        if (outline === dots && isCrowded) dots.rect(x - 1, y - 1, 2, 2);
        else if (outline === dots) dots.arc(x, y, 3.5, 0, 2 * Math.PI);
        for (let at = starts[path] + 2; at < starts[path + 1]; at += 2)
          outline.lineTo(xy[at] * scale - left, xy[at + 1] * scale - top);
      }
      Object.assign(context, { fillStyle: style.colour, strokeStyle: style.colour, globalAlpha: style.fill ?? 0.55 });
      context.fill(areas, "evenodd");
      Object.assign(context, { globalAlpha: 1, lineWidth: isCrowded ? 0.5 : style.fill ? 2.5 : 1 });
      context.stroke(areas);
      context.fill(dots);
      context.lineWidth = isCrowded ? 1 : (style.width ?? 1.5);
      context.setLineDash((!isCrowded && style.dash) || []);
      context.stroke(lines);
    }
  }

  /** The nearest spot of a visible path within `reach` of a place: its `path`, `segment`, `point` and `distance`. */
  nearest([x, y], reach) {
    let best = { distance: reach };
    for (const path of this.within(x - reach, y - reach, x + reach, y + reach)) {
      const vertices = this.vertices(path);
      for (let segment = 0; segment < Math.max(1, vertices.length - 1); segment++) {
        const [[ax, ay], [bx, by] = [ax, ay]] = vertices.slice(segment, segment + 2);
        const share = Math.max(
          0,
          Math.min(1, ((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / ((bx - ax) ** 2 + (by - ay) ** 2) || 0),
        );
        const point = [ax + share * (bx - ax), ay + share * (by - ay)];
        const distance = Math.hypot(point[0] - x, point[1] - y);
        if (distance < best.distance) best = { path, segment, point, distance };
      }
    }
    return best.point && best;
  }

  /** The row whose polygon holds a place: the one whose rings a ray from it crosses an odd number of times. */
  holding([x, y]) {
    const inside = new Set();
    for (const path of this.within(x, y, x, y).filter((each) => this.dimensions[each] === 2)) {
      this.vertices(path).forEach(([bx, by], at, ring) => {
        const [ax, ay] = ring.at(at - 1);
        const crosses = ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay);
        if (crosses && !inside.delete(this.owners[path])) inside.add(this.owners[path]);
      });
    }
    return [...inside].at(-1);
  }
}

/** So many pixels of a map, as a distance between places. */
const pixelsOf = (map, count) => count / (256 * 2 ** map.getZoom());
