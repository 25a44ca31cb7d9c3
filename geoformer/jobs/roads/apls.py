"""APLS, the average path length similarity of Van Etten, Lindenbaum and Bacastow (2018), at SpaceNet's settings."""

import numpy as np

from data_pipelines.networks.graph import Network
from data_pipelines.networks.spots import Spots

SNAP = 4.0
"""Metres within which a control point has a counterpart in the other network."""

_SPACING, _LEAST_SPLIT, _LEAST_PATH = 50.0, 37.5, 0.001
_MOST_STARTS = 2000


def path_similarity(source: Network, target: Network) -> float:
    """One less the mean relative change in length of `source`'s shortest paths when they are taken in `target`.

    A path that `target` lacks counts as a change of one, and so does any larger change.
    """
    if not len(source.lines) or not len(target.lines):
        return 0.0
    controls = _control_points(source)
    counterparts, is_found = Spots.nearest(target, controls.points, SNAP)
    places = np.cumsum(is_found) - 1
    starts = np.sort(np.random.default_rng(0).permutation(len(controls))[:_MOST_STARTS])
    paths, similarity = 0, 0.0
    for batch in controls[starts].batches(max(len(controls), len(target.nodes))):
        rows = starts[batch]
        ours = controls[rows].distances(controls)
        exists = np.isfinite(ours) & (ours >= _LEAST_PATH)
        paths += int(np.count_nonzero(exists))
        theirs = counterparts[places[rows[is_found[rows]]]].distances(counterparts)
        ours, exists = ours[is_found[rows]][:, is_found], exists[is_found[rows]][:, is_found]
        similarity += (1 - np.abs(theirs[exists] / ours[exists] - 1)).clip(0).sum(dtype=float)
    return float(similarity / paths) if paths else 0.0


def _control_points(network: Network) -> Spots:
    """Every node, and points at most `_SPACING` apart along the longer edges."""
    lengths = network.lengths
    counts = np.maximum(np.ceil(lengths / _SPACING) - 1, lengths >= _LEAST_SPLIT).astype(int)
    return Spots.at_nodes(network) + Spots.spread(network, counts, margin=1)
