"""APLS, the average path length similarity of Van Etten, Lindenbaum and Bacastow (2018), at SpaceNet's settings."""

import numpy as np

from data_pipelines.networks.graph import Indices, Network
from data_pipelines.networks.spots import Spots

SNAP = 4.0
"""Metres within which a control point has a counterpart in the other network."""

_SPACING, _LEAST_SPLIT, _LEAST_PATH = 50.0, 37.5, 0.001
_LEAST_STARTS, _MOST_SEARCHED = 200, 4_000_000  # the latter is starts times control points


def path_similarity(source: Network, target: Network) -> float:
    """One less the mean relative change in length of `source`'s shortest paths when they are taken in `target`.

    A path that `target` lacks counts as a change of one, and so does any larger change.
    """
    if not len(source.lines) or not len(target.lines):
        return 0.0
    controls = _control_points(source)
    counterparts, is_found = Spots.nearest(target, controls.points, SNAP)
    found, pieces = controls[is_found], source.pieces[controls.edges]
    # Which paths exist is counted exactly. Only their lengths need searches, and those vary far less between starts.
    shared = _pairs(pieces[is_found], target.pieces[counterparts.edges])
    if not shared:
        return 0.0
    count = max(_LEAST_STARTS, _MOST_SEARCHED // len(controls))
    starts = np.sort(np.random.default_rng(0).permutation(len(found))[:count])
    paths, similarity = 0, 0.0
    for batch in found[starts].batches(max(len(found), len(target.nodes))):
        ours, theirs = (spots[starts[batch]].distances(spots) for spots in (found, counterparts))
        exists = np.isfinite(ours) & np.isfinite(theirs) & (ours >= _LEAST_PATH)
        paths += int(np.count_nonzero(exists))
        similarity += (1 - np.abs(theirs[exists] / ours[exists] - 1)).clip(0).sum(dtype=float)
    return float(similarity / max(paths, 1) * shared / _pairs(pieces))


def _pairs(*labels: Indices) -> int:
    """How many ordered pairs of points have all their `labels` in common."""
    sizes = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
    return int(sizes @ (sizes - 1))


def _control_points(network: Network) -> Spots:
    """Every node, and points at most `_SPACING` apart along the longer edges."""
    lengths = network.lengths
    counts = np.maximum(np.ceil(lengths / _SPACING) - 1, lengths >= _LEAST_SPLIT).astype(int)
    return Spots.at_nodes(network) + Spots.spread(network, counts, margin=1)
