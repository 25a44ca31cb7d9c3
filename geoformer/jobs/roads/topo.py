"""TOPO, the match of what can be reached from the same place in two networks (Biagioni and Eriksson, 2012).

It follows the variant that Sat2Graph and SAM-Road report, whose distances are set in degrees of latitude.
"""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy.sparse import csr_array, hstack
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from data_pipelines.geodesy import Floats
from data_pipelines.networks.graph import Flags, Indices, Network
from data_pipelines.networks.spots import Spots

_NOMINAL_METRE = 1 / 0.9  # 0.00001 degrees
_STEP, _MATCH, _SEED_SPACING, _RIVALS = (_NOMINAL_METRE * metres for metres in (5, 10, 50, 20))
_SEED_COSINE, _SAMPLE_COSINE = 0.96, 0.71
_SAFE_PRECISION = 0.9
_MOST_SEEDS = 2000


def topo(truth: Network, candidate: Network, radius: float) -> tuple[float, float]:
    """Precision and recall. A seed with no counterpart in `candidate` has no precision, and a recall of zero."""
    counts = np.maximum(truth.lengths // _SEED_SPACING, truth.lengths >= _SEED_SPACING / 2).astype(int)
    seeds = Spots.spread(truth, counts, margin=1)
    # Published figures seed an edge of one straight segment from both its ends, and this must compare with them.
    seeds = seeds[np.repeat(np.arange(len(seeds)), 1 + (shapely.get_num_points(truth.lines)[seeds.edges] == 2))]
    seeds = seeds[np.sort(np.random.default_rng(0).permutation(len(seeds))[:_MOST_SEEDS])]
    if not len(seeds) or not len(candidate.lines):
        return 0.0, 0.0
    partners, paired = _partners(seeds, candidate)
    if not len(partners):
        return 0.0, 0.0

    holes, marbles = (
        Spots.spread(each, np.round(each.lengths / _STEP).astype(int).clip(1), margin=0.5)
        for each in (truth, candidate)
    )
    fits, reach, scores = _fits(marbles, holes), radius * _NOMINAL_METRE, []
    for ours, theirs in zip(_reached(partners, marbles, reach), _reached(seeds[paired], holes, reach), strict=True):
        local = fits[ours][:, theirs[0] : theirs[-1] + 1][:, theirs - theirs[0]] if len(theirs) else fits[:0, :0]
        # A true road may stand for two carriageways, so for precision each hole takes two marbles.
        doubled = hstack([local, local], format="csr")
        scores.append((_matched(doubled) / max(1, len(ours)), _matched(local) / max(1, len(theirs))))
    precisions, recalls = np.array(scores).T
    kept = _unrivalled(partners, precisions)
    return float(precisions[kept].mean()), float(recalls[kept].sum() / len(seeds))


def _reached(starts: Spots, samples: Spots, reach: float) -> Iterator[Indices]:
    """For each start, the samples within `reach` along the roads or, as in published figures, on its own segment."""
    for segment, (near, distances) in zip(starts.segments, starts.around(samples, reach), strict=True):
        yield near[(distances <= reach) | (samples.segments[near] == segment)]


def _partners(seeds: Spots, network: Network) -> tuple[Spots, Indices]:
    """The nearest spots of `network` that run the same way as seeds do, and the positions of those seeds."""
    pieces = Spots.spread(network, np.ceil(network.lengths).astype(int), margin=0.5)
    seed, piece, distances = _close_pairs(seeds, pieces, _SEED_COSINE)
    order = np.lexsort((distances, seed))
    paired, firsts = np.unique(seed[order], return_index=True)
    return pieces[piece[order[firsts]]], paired


def _fits(marbles: Spots, holes: Spots) -> csr_array:
    rows, columns, _ = _close_pairs(marbles, holes, _SAMPLE_COSINE)
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(marbles), len(holes)))


def _close_pairs(first: Spots, second: Spots, least_cosine: float) -> tuple[Indices, Indices, Floats]:
    trees = [KDTree(spots.xy) for spots in (first, second)]
    pairs = trees[0].sparse_distance_matrix(trees[1], _MATCH, output_type="ndarray")
    near, inverse = np.unique(pairs["j"], return_inverse=True)
    pairs = pairs[np.abs((first.headings()[pairs["i"]] * second[near].headings()[inverse]).sum(axis=1)) > least_cosine]
    return pairs["i"], pairs["j"], pairs["v"]


def _matched(fits: csr_array) -> int:
    return int((maximum_bipartite_matching(fits) >= 0).sum()) if fits.nnz else 0


def _unrivalled(partners: Spots, precisions: Floats) -> Flags:
    """Where two true roads claim one candidate road, the worse claim is dropped unless it is good too."""
    kept, claimed = np.zeros((2, len(partners)), bool)
    rivals = np.concatenate(
        [partners[batch].distances(partners, _RIVALS) < _RIVALS for batch in partners.batches(len(partners))]
    )
    for at in np.argsort(-precisions, kind="stable"):
        if not claimed[at] or precisions[at] >= _SAFE_PRECISION:
            kept[at] = True
            claimed |= rivals[at]
    return kept
