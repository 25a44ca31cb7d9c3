"""Undirected networks in a plane, as straight segments and as the lines between junctions."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from data_pipelines.geodesy import Floats

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


def components(count: int, pairs: Indices) -> Indices:
    """For each of `count` vertices, the number of its connected component under the links `pairs` [S, 2]."""
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


@dataclass(frozen=True, eq=False)
class Segments:
    """Vertices `points` [P, 2], and straight links `pairs` [S, 2] between two different ones."""

    points: Floats
    pairs: Indices

    @cached_property
    def degrees(self) -> Indices:
        return np.bincount(self.pairs.ravel(), minlength=len(self.points))

    def only(self, kept: Flags) -> Segments:
        """The links that are `kept` [S]. Vertices keep their numbers."""
        return Segments(self.points, self.pairs[kept])

    def network(self, extra_nodes: Indices | None = None) -> Network:
        """Join the segments into lines that end at junctions, dead ends, and the vertices `extra_nodes`."""
        is_node = (self.degrees != 2) & (self.degrees > 0)
        if extra_nodes is not None:
            is_node[extra_nodes] = True
        # A lone ring has no junction, so its first vertex stands in for one.
        labels = components(len(self.points), self.pairs)
        in_ring = np.flatnonzero((self.degrees == 2) & ~np.isin(labels, labels[is_node]))
        is_node[in_ring[np.unique(labels[in_ring], return_index=True)[1]]] = True

        tails = self.pairs.ravel()
        steps, edges = _walk(tails, is_node)
        firsts = np.flatnonzero(np.diff(edges, prepend=-1))
        lasts = np.flatnonzero(np.diff(edges, append=-1))
        ends = np.c_[tails[steps[firsts]], tails[steps[lasts] ^ 1]]
        vertices = np.insert(tails[steps], lasts + 1, ends[:, 1])
        lines = shapely.linestrings(self.points[vertices], indices=np.insert(edges, lasts + 1, edges[lasts]))
        edge_of = np.empty(len(self.pairs), np.int64)
        edge_of[steps // 2] = edges
        return Network(self.points[is_node], (np.cumsum(is_node) - 1)[ends], lines, edge_of)


@dataclass(frozen=True, eq=False)
class Network:
    """Each of `lines` [E] runs between its two `ends` [E, 2] among `nodes` [N, 2]. Loops and parallels are allowed.

    If it was made from segments, `edge_of` [S] is the edge that each became part of.
    """

    nodes: Floats
    ends: Indices
    lines: NDArray[np.object_]
    edge_of: Indices = field(default_factory=lambda: np.zeros(0, np.int64))

    @cached_property
    def lengths(self) -> Floats:
        return shapely.length(self.lines)

    @cached_property
    def degrees(self) -> Indices:
        return np.bincount(self.ends.ravel(), minlength=len(self.nodes))

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.lines)

    @cached_property
    def pieces(self) -> Indices:
        """The connected component of each edge."""
        return components(len(self.nodes), self.ends)[self.ends[:, 0]]

    @cached_property
    def course(self) -> tuple[Floats, Indices, Floats]:
        """Every line's vertices [V, 2] in turn, their edges, and the distance travelled from the first of all."""
        points, owners = shapely.get_coordinates(self.lines, return_index=True)
        steps = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1)
        return points, owners, np.cumsum(np.where(np.diff(owners, prepend=0), 1, steps))

    def only(self, edges: Flags | Indices) -> Network:
        """These edges and their nodes."""
        used, ends = np.unique(self.ends[edges], return_inverse=True)
        return Network(self.nodes[used], ends.reshape(-1, 2), self.lines[edges])


def _walk(tails: Indices, is_node: Flags) -> tuple[Indices, Indices]:
    """Steps along every line in order, and the line that each belongs to.

    Step `2s` goes along segment `s` from `tails[2s]`, and step `2s + 1` comes back.
    """
    last, remaining = _ends_ahead(tails, is_node)
    ours, theirs = last[::2], last[1::2]
    # A line whose segments all point one way keeps that direction.
    is_back = np.where(ours % 2 == theirs % 2, theirs < ours, ours % 2 == 1)
    forward = np.arange(0, len(tails), 2) + is_back
    forward = forward[np.lexsort((-remaining[forward], last[forward]))]
    return forward, np.cumsum(np.diff(last[forward], prepend=-1) > 0) - 1


def _ends_ahead(tails: Indices, is_node: Flags) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each step, the last one of its line, and how many steps remain. In 32 bits, as a large mask has millions."""
    passing = np.flatnonzero(~is_node[tails]).astype(np.int32)
    first, second = passing[np.argsort(tails[passing], kind="stable")].reshape(-1, 2).T
    last = np.arange(len(tails), dtype=np.int32)
    remaining = np.zeros(len(tails), np.int32)
    last[first ^ 1], last[second ^ 1] = second, first
    active = np.sort(passing ^ 1)
    remaining[active] = 1
    del passing, first, second
    # Each round doubles how far a step looks ahead, so no Python loop follows a line.
    while len(active := active[last[last[active]] != last[active]]):
        remaining[active] += remaining[last[active]]
        last[active] = last[last[active]]
    return last, remaining
