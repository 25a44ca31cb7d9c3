"""Closing gaps by a rule of geometry: a dead end runs on to what lies ahead of it."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from data_pipelines.networks.graph import Indices, Network, Segments
from data_pipelines.networks.spots import Spots

_LEAST_COSINE = np.cos(np.radians(30))
_TIP_PREFERENCE = 2.0  # another dead end wins over a line this many times nearer


def cone_links(segments: Segments, network: Network, reach: float, look_back: float) -> Indices:
    """Pairs [L, 2] of a dead end and the best vertex within `reach` in the cone ahead of it, shortest first.

    `network` is that of `segments`. A dead end's heading is that of its last `look_back` metres.
    """
    points = segments.points
    edges, sides = np.nonzero((network.degrees[network.ends] == 1) & (network.lengths[:, None] >= look_back / 3))
    if not len(edges):
        return np.zeros((0, 2), np.int64)
    tips, lengths = network.vertex_of[network.ends[edges, sides]], network.lengths[edges]
    behind = Spots(network, edges, np.abs(sides * lengths - np.minimum(look_back, lengths)))
    headings = points[tips] - shapely.get_coordinates(behind.points)
    headings /= np.linalg.norm(headings, axis=1, keepdims=True).clip(1e-9)

    used = np.flatnonzero(segments.degrees)
    near = KDTree(points[tips]).sparse_distance_matrix(KDTree(points[used]), reach, output_type="ndarray")
    tip, target, distance = near["i"], used[near["j"]], near["v"]
    ahead = ((points[target] - points[tips[tip]]) * headings[tip]).sum(axis=1) > _LEAST_COSINE * distance + 1e-9
    tip, target, distance = tip[ahead], target[ahead], distance[ahead]
    order = np.lexsort((distance / np.where(segments.degrees[target] == 1, _TIP_PREFERENCE, 1), tip))
    best = order[np.unique(tip[order], return_index=True)[1]]
    best = best[np.argsort(distance[best], kind="stable")]
    return np.c_[tips[tip[best]], target[best]]


def uncrossed(segments: Segments, network: Network, links: Indices) -> Indices:
    """The `links`, in order, that cross no line and no earlier link, and whose dead end is still loose."""
    lines = shapely.linestrings(segments.points[links])
    is_blocked = np.zeros(len(links), bool)
    is_blocked[network.tree.query(lines, "crosses")[0]] = True
    tree, joined, kept = shapely.STRtree(lines), set[int](), []
    for at, (tip, target) in enumerate(links.tolist()):
        if not is_blocked[at] and tip not in joined:
            kept.append(at)
            joined.update((tip, target))
            is_blocked[tree.query(lines[at], "crosses")] = True
    return links[kept]
