"""A network that is being edited, and that remembers where each edge came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.geodesy import Floats, transformer
from data_pipelines.grid import Grid
from data_pipelines.networks.graph import Flags, Indices, Network, Segments, components
from data_pipelines.networks.spots import Spots

SEEN, FAINT, BRIDGED = -1, -2, -3
"""Origins: traced over the threshold, traced under it, and drawn across a gap. Others are rows of the user's layer."""

_SAME_SPOT = 0.05  # metres


@dataclass(frozen=True, eq=False)
class Draft:
    """`origins` and `confidence` are [E]. No edit turns an edge round."""

    network: Network
    origins: Indices
    confidence: Floats

    @classmethod
    def of(cls, network: Network, origins: Indices | int = SEEN) -> Draft:
        return cls(network, np.full(len(network.lines), origins), np.ones(len(network.lines)))

    @classmethod
    def concat(cls, drafts: Sequence[Draft]) -> Draft:
        """Side by side: the nodes of each follow those of the one before."""
        networks = [draft.network for draft in drafts]
        firsts = np.cumsum([0, *(len(network.nodes) for network in networks)])
        ends = np.concatenate([network.ends + first for network, first in zip(networks, firsts, strict=False)])
        nodes, lines = (np.concatenate([getattr(each, name) for each in networks]) for name in ("nodes", "lines"))
        origins, confidence = (
            np.concatenate([getattr(each, name) for each in drafts]) for name in ("origins", "confidence")
        )
        return cls(Network(nodes, ends, lines), origins, confidence)

    def is_off_ground(self, levels: Indices | None) -> Flags:
        """Which edges are bridges or tunnels, by the `levels` of the user's rows."""
        return np.r_[[] if levels is None else levels, 0][self.origins.clip(-1)] != 0

    def only(self, kept: Flags) -> Draft:
        return Draft(self.network.only(kept), self.origins[kept], self.confidence[kept])

    def cut(self, spots: Spots) -> tuple[Draft, Indices]:
        """With a node at each of the `spots`, and those nodes. The nodes that were there keep their numbers."""
        network = self.network
        at_end = spots.offsets > network.lengths[spots.edges] / 2
        nodes = network.ends[spots.edges, at_end.astype(int)]
        inner = np.flatnonzero(np.abs(spots.offsets - at_end * network.lengths[spots.edges]) > _SAME_SPOT)
        if not len(inner):
            return self, nodes
        inner = inner[np.argsort(spots.travelled[inner])]
        is_new = np.diff(spots.travelled[inner], prepend=-1) > _SAME_SPOT
        nodes[inner] = len(network.nodes) + np.cumsum(is_new) - 1
        cuts = spots[inner[is_new]]

        # Each cut goes into the list of vertices twice: to end one piece and to start the next.
        points, owners, travelled = network.course
        places = np.repeat(np.searchsorted(travelled, cuts.travelled), 2)
        starts = np.insert(np.diff(owners, prepend=-1) > 0, places, np.tile([False, True], len(cuts)))
        lines = shapely.linestrings(
            np.insert(points, places, np.repeat(cuts.xy, 2, 0), 0), indices=np.cumsum(starts) - 1
        )
        numbers = np.repeat(len(network.nodes) + np.arange(len(cuts)), 2)
        ends = np.insert(network.ends.ravel(), np.repeat(2 * cuts.edges + 1, 2), numbers).reshape(-1, 2)
        parents = np.insert(np.arange(len(network.lines)), cuts.edges, cuts.edges)
        pieces = Network(np.r_[network.nodes, cuts.xy], ends, lines)
        return Draft(pieces, self.origins[parents], self.confidence[parents]), nodes

    def cut_runs(self, spots: Spots, flags: Flags) -> tuple[Draft, Flags]:
        """Cut where the `flags` of `Spots.every` change along an edge. Also gives each piece's flag."""
        is_first = np.diff(spots.edges, prepend=-1) > 0
        is_change = np.diff(flags, prepend=False) & ~is_first
        return self.cut(spots[is_change])[0], flags[is_first | is_change]

    def fused(self, pairs: Indices) -> Draft:
        """The first node of each pair [L, 2] moves onto the second and becomes it."""
        network = self.network
        groups = components(len(network.nodes), pairs)
        places = np.empty((groups.max() + 1, 2))
        places[groups] = network.nodes
        places[groups[pairs[:, 1]]] = network.nodes[pairs[:, 1]]
        ends = groups[network.ends].astype(np.int64)
        points, owners, _ = network.course
        points = points.copy()
        points[np.diff(owners, prepend=-1) > 0], points[np.diff(owners, append=-1) != 0] = places[ends.T]
        return replace(self, network=Network(places, ends, shapely.linestrings(points, indices=owners)))

    def moved(self, source: Grid, target: Grid) -> Draft:
        """From ground metres on one grid to those on another."""

        def move(shapes: NDArray[np.object_]) -> NDArray[np.object_]:
            shapes = source.from_metres(shapes)
            if source.crs != target.crs:
                shapes = shapely.transform(shapes, transformer(source.crs, target.crs).transform, interleaved=False)
            return target.to_metres(shapes)

        nodes = shapely.get_coordinates(move(shapely.points(self.network.nodes)))
        return replace(self, network=Network(nodes, self.network.ends, move(self.network.lines)))

    def linked(self, pairs: Indices, confidence: Floats, origin: int = BRIDGED) -> Draft:
        """With a straight edge between each pair of nodes [L, 2]."""
        network = self.network
        lines = np.r_[network.lines, shapely.linestrings(network.nodes[pairs])]
        origins = np.r_[self.origins, np.full(len(pairs), origin)]
        return Draft(
            Network(network.nodes, np.r_[network.ends, pairs], lines), origins, np.r_[self.confidence, confidence]
        )

    def merged(self) -> Draft:
        """Without the nodes where one traced line merely runs on into another of its kind."""
        network = self.network
        if not len(network.lines):
            return self
        points, owners, _ = network.course
        vertices = len(network.nodes) + np.arange(len(points))
        is_step = owners[:-1] == owners[1:]
        vertices[np.r_[True, ~is_step]], vertices[np.r_[~is_step, True]] = network.ends.T
        is_kept = np.zeros(len(network.nodes), bool)
        is_kept[np.intersect1d(network.ends[self.origins == SEEN], network.ends[self.origins == FAINT])] = True
        is_kept[network.ends[~np.isin(self.origins, (SEEN, FAINT))]] = True
        segments = Segments(np.r_[network.nodes, points], np.c_[vertices[:-1], vertices[1:]][is_step])
        joined = segments.network(extra_nodes=np.flatnonzero(is_kept))
        parents = np.empty(len(joined.lines), np.int64)
        parents[joined.edge_of] = owners[1:][is_step]
        return Draft(joined, self.origins[parents], self.confidence[parents])
