// Shortest routes over the roads that are shown. Each road is one path of `Shapes`.

class Heap {
  items = [];

  push(item) {
    let at = this.items.length;
    for (let up; at && this.items[(up = (at - 1) >> 1)].metres > item.metres; at = up) this.items[at] = this.items[up];
    this.items[at] = item;
  }

  pop() {
    const { items } = this;
    const [first, last] = [items[0], items.pop()];
    let at = 0;
    for (let child; (child = 2 * at + 1) < items.length; at = child) {
      if (items[child + 1]?.metres < items[child].metres) child++;
      if (items[child].metres >= last.metres) break;
      items[at] = items[child];
    }
    if (items.length) items[at] = last;
    return first;
  }
}

const spanOf = (line) =>
  line.slice(1).reduce((sum, [x, y], at) => sum + Math.hypot(x - line[at][0], y - line[at][1]), 0);

class Router {
  constructor(shapes) {
    this.shapes = shapes;
    const { u, v, oneway } = shapes.columns;
    const ways = shapes.owners.flatMap((road, path) => [
      { path, road, from: u[road], to: v[road] },
      ...(oneway[road] ? [] : [{ path, road, from: v[road], to: u[road], isBackward: true }]),
    ]);
    this.leaving = Map.groupBy(ways, (way) => way.from);
  }

  /** The road under a spot, cut there: the `line` from the spot to each end's `node`, and its `metres`. */
  halves({ path, segment, point }) {
    const { u, v, length, oneway } = this.shapes.columns;
    const [road, vertices] = [this.shapes.owners[path], this.shapes.vertices(path)];
    const half = (node, line) => ({ node, line, metres: (length[road] * spanOf(line)) / (spanOf(vertices) || 1) });
    const back = half(u[road], [point, ...vertices.slice(0, segment + 1).reverse()]);
    return { back, ahead: half(v[road], [point, ...vertices.slice(segment + 1)]), isOneWay: oneway[road] };
  }

  /** The `line` and `metres` between two spots of `Shapes.nearest`, or nothing if no route joins them. */
  route(start, end) {
    const { shapes } = this;
    const [from, to] = [this.halves(start), this.halves(end)];
    const along = to.back.metres - from.back.metres;
    let best = { metres: Infinity };
    if (start.path === end.path && (along >= 0 || !from.isOneWay)) {
      const [first, last] = along >= 0 ? [start, end] : [end, start];
      const between = shapes.vertices(start.path).slice(first.segment + 1, last.segment + 1);
      best = { metres: Math.abs(along), line: [first.point, ...between, last.point] };
    }
    const [heap, settled] = [new Heap(), new Set()];
    for (const half of from.isOneWay ? [from.ahead] : [from.ahead, from.back]) heap.push(half);
    while (heap.items.length && heap.items[0].metres < best.metres) {
      const step = heap.pop();
      if (settled.has(step.node)) continue;
      settled.add(step.node);
      for (const half of to.isOneWay ? [to.back] : [to.back, to.ahead]) {
        const metres = step.metres + half.metres;
        if (half.node === step.node && metres < best.metres)
          best = { metres, line: half.line.toReversed(), before: step };
      }
      for (const way of this.leaving.get(step.node) ?? []) {
        const metres = step.metres + shapes.columns.length[way.road];
        if (shapes.style(way.road)?.isOpen) heap.push({ node: way.to, metres, way, before: step });
      }
    }
    if (!best.line) return;
    const pieces = [];
    for (let step = best; step; step = step.before) {
      const vertices = step.line ?? shapes.vertices(step.way.path);
      pieces.push(step.way?.isBackward ? vertices.reverse() : vertices);
    }
    return { metres: best.metres, line: pieces.reverse().flat() };
  }
}
