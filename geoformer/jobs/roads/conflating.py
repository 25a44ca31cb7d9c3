"""Setting the roads that were found beside the user's own network."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from data_pipelines.networks.draft import BRIDGED, SEEN, Draft
from data_pipelines.networks.graph import Indices
from data_pipelines.networks.spots import Spots
from data_pipelines.networks.tables import MATCHED, NEW, NOT_SEEN
from geoformer.jobs.roads.evidence import Evidence

# In metres. Lines this near are one road, and a new road must somewhere be twice as far from all others.
_SAME_ROAD, _STEP = 10.0, 2.5
_LEAST_COSINE = 0.7


def with_new_roads(given: Draft, levels: Indices, found: Draft) -> Draft:
    """The given network, the found roads that it lacks, and short links where those reach it."""
    if not len(found.origins):
        return given
    own, spots = Spots.every(given.network, _STEP), Spots.every(found.network, _STEP)
    is_aloft = given.is_off_ground(levels)[own.edges]
    distances, nearest = KDTree(own.xy).query(spots.xy, distance_upper_bound=2 * _SAME_ROAD)
    nearest = nearest.clip(max=len(own) - 1)
    cosines = np.abs((own[nearest].headings() * spots.headings()).sum(axis=1))
    passes_under = is_aloft[nearest] & (cosines < _LEAST_COSINE)
    pieces, is_new = found.cut_runs(spots, (distances > _SAME_ROAD) | passes_under)

    new = pieces.only(is_new)
    samples = Spots.every(new.network, _STEP)
    is_far = np.isinf(KDTree(own.xy).query(samples.xy, distance_upper_bound=2 * _SAME_ROAD)[0])
    is_new[is_new] = np.isin(new.network.pieces, new.network.pieces[samples.edges[is_far]])
    is_mouth = np.isin(np.unique(pieces.network.ends[is_new]), pieces.network.ends[~is_new])
    new, mouths = pieces.only(is_new), np.flatnonzero(is_mouth)

    ground = np.flatnonzero(~given.is_off_ground(levels))
    points = Spots.at_nodes(new.network)[mouths].points
    landings, lands = Spots.nearest(given.network.only(ground), points, _SAME_ROAD + 2 * _STEP)
    given, nodes = given.cut(Spots(given.network, ground[landings.edges], landings.offsets))
    confidence = new.confidence[Spots.at_nodes(new.network).edges[mouths[lands]]]
    pairs = np.c_[len(given.network.nodes) + mouths[lands], nodes]
    return Draft.concat([given, new]).linked(pairs, confidence, SEEN).merged()


def statuses(draft: Draft, found: Draft, evidence: Evidence) -> NDArray[np.object_]:
    """An edge of the user's is matched if half its length on the rasters was found. Off them it has no status."""
    spots = Spots.every(draft.network, _STEP)
    seen = Spots.every(found.only(found.origins != BRIDGED).network, _STEP)
    is_shown = evidence.covers(spots.xy)
    is_found = np.isfinite(KDTree(seen.xy).query(spots.xy, distance_upper_bound=_SAME_ROAD)[0])
    shown, matched = (np.bincount(spots.edges, flags) for flags in (is_shown, is_shown & is_found))
    named = np.where(2 * matched >= shown, MATCHED, NOT_SEEN).astype(object)
    named[shown == 0] = None
    named[draft.origins < 0] = NEW
    return named
