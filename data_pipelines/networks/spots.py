"""Places along a network's edges, and the shortest paths between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from data_pipelines.geodesy import Floats
from data_pipelines.networks.graph import Flags, Indices, Network

_CELLS_PER_BATCH = 4_000_000
_ON_NODE = 1e-6  # metres


@dataclass(frozen=True, eq=False)
class Spots:
    """Each lies on one of `edges`, at one of `offsets` from that edge's start."""

    network: Network
    edges: Indices
    offsets: Floats

    @classmethod
    def spread(cls, network: Network, counts: Indices, margin: float) -> Spots:
        """`counts` [E] even spots on each edge, with `margin` times their spacing left at both ends."""
        edges = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges]
        return cls(network, edges, network.lengths[edges] * (ranks + margin) / (counts[edges] - 1 + 2 * margin))

    @classmethod
    def every(cls, network: Network, metres: float) -> Spots:
        """The middles of even stretches of each edge, about `metres` long but never under a quarter of a metre."""
        return cls.spread(network, np.ceil(network.lengths / max(metres, 0.25)).astype(int).clip(1), margin=0.5)

    @classmethod
    def at_nodes(cls, network: Network) -> Spots:
        """In the nodes' order."""
        edges, sides = np.divmod(np.unique(network.ends, return_index=True)[1], 2)
        return cls(network, edges, sides * network.lengths[edges])

    @classmethod
    def nearest(cls, network: Network, points: NDArray[np.object_], reach: float) -> tuple[Spots, Flags]:
        """The nearest spot to each of the `points` that has one within `reach`, and which those points are."""
        found, edges = network.tree.query_nearest(points, max_distance=reach, all_matches=False)
        offsets = shapely.line_locate_point(network.lines[edges], points[found])
        return cls(network, edges, offsets), np.isin(np.arange(len(points)), found)

    def __len__(self) -> int:
        return len(self.edges)

    def __getitem__(self, which: Indices | Flags | slice) -> Spots:
        return Spots(self.network, self.edges[which], self.offsets[which])

    def __add__(self, other: Spots) -> Spots:
        return Spots(self.network, np.r_[self.edges, other.edges], np.r_[self.offsets, other.offsets])

    def moved(self, distances: Floats | float) -> Spots:
        """Along their edges, as far as the ends."""
        return Spots(self.network, self.edges, (self.offsets + distances).clip(0, self.network.lengths[self.edges]))

    @cached_property
    def travelled(self) -> Floats:
        """Where they are in the network's `course`."""
        _, owners, travelled = self.network.course
        return travelled[np.searchsorted(owners, self.edges)] + self.offsets

    @cached_property
    def xy(self) -> Floats:
        points, _, travelled = self.network.course
        if not len(self):
            return points[:0]
        return np.column_stack([np.interp(self.travelled, travelled, axis) for axis in points.T])

    @property
    def points(self) -> NDArray[np.object_]:
        return shapely.points(self.xy)

    def headings(self, span: float = 0.1) -> Floats:
        """Unit vectors [spots, 2] along the edges, from `span` behind each spot to as far ahead."""
        steps = self.moved(span).xy - self.moved(-span).xy
        return steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-9)

    @cached_property
    def segments(self) -> Indices:
        """Numbers that are equal for spots on the same straight part of an edge."""
        return np.searchsorted(self.network.course[2], self.travelled)

    def batches(self, width: int) -> Iterator[slice]:
        """Slices of these spots that are small enough to measure against `width` targets at once."""
        size = max(1, _CELLS_PER_BATCH // max(width, len(self.network.nodes), 1))
        return (slice(start, start + size) for start in range(0, len(self), size))

    def distances(self, targets: Spots, limit: float = np.inf) -> NDArray[np.float32]:
        """Path lengths [spots, targets]. Infinite where there is no path, and perhaps where it is past `limit`.

        Paths are searched between nodes only, which are far fewer than spots.
        """
        return self._distances(self._to_nodes(limit), targets)

    def around(self, targets: Spots, limit: float) -> Iterator[tuple[Indices, NDArray[np.float32]]]:
        """For each spot, the `targets` on the edges that it reaches within `limit`, and its `distances` to them.

        `targets` must be in their edges' order. This costs far less where most of them are out of reach.
        """
        firsts = np.searchsorted(targets.edges, np.arange(len(self.network.lines) + 1))
        starts, ends = np.ascontiguousarray(self.network.ends.T)
        for batch in self.batches(0):
            for at, to_nodes in enumerate(self[batch]._to_nodes(limit), batch.start):
                is_near = to_nodes <= limit
                edges = np.union1d(np.flatnonzero(is_near[starts] | is_near[ends]), self.edges[at])
                counts = firsts[edges + 1] - firsts[edges]
                near = np.repeat(firsts[edges] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
                yield near, self[at : at + 1]._distances(to_nodes[None], targets[near])[0]

    def _to_nodes(self, limit: float) -> NDArray[np.float32]:
        """[spots, nodes]. A spot on a node needs one search, and any other one from each end of its edge."""
        ends, rests = self._ways_out
        is_on_node, nearer = rests.min(axis=0) < _ON_NODE, (rests.argmin(axis=0), np.arange(len(self)))
        ends, rests = (np.where(is_on_node, each[nearer], each) for each in (ends, rests))
        starts, rows = np.unique(ends, return_inverse=True)
        between = dijkstra(_adjacency(self.network), indices=starts, limit=limit).astype(np.float32)
        return np.minimum(*(between[row] + rest[:, None] for row, rest in zip(rows, rests, strict=True)))

    def _distances(self, to_nodes: NDArray[np.float32], targets: Spots) -> NDArray[np.float32]:
        lengths = np.minimum(*(to_nodes.take(end, axis=1) + rest for end, rest in zip(*targets._ways_out, strict=True)))
        ours, theirs = same = np.nonzero(self.edges[:, None] == targets.edges)
        lengths[same] = np.minimum(lengths[same], np.abs(self.offsets[ours] - targets.offsets[theirs]))
        return lengths

    @cached_property
    def _ways_out(self) -> tuple[Indices, NDArray[np.float32]]:
        """The two ends [2, spots] of each spot's edge, and how far they are."""
        rests = np.array([self.offsets, self.network.lengths[self.edges] - self.offsets], np.float32)
        return self.network.ends[self.edges].T, rests


@lru_cache(maxsize=2)
def _adjacency(network: Network) -> csr_array:
    """Both ways along the shortest of each set of parallel edges, which a sparse matrix would add up."""
    order, count = np.argsort(network.lengths), len(network.nodes)
    kept = order[np.unique(np.sort(network.ends[order], axis=1) @ [count, 1], return_index=True)[1]]
    u, v = network.ends[kept].T
    return csr_array((np.tile(network.lengths[kept], 2), (np.r_[u, v], np.r_[v, u])), shape=(count, count))
