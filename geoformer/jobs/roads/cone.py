"""The baseline for the topology model: a dead end runs on to what lies in a cone ahead of it."""

import numpy as np
from scipy.spatial import KDTree

from data_pipelines.networks.draft import Draft
from data_pipelines.networks.graph import Indices
from geoformer.jobs.roads.evidence import Evidence
from geoformer.jobs.roads.links import Links, add_links, loose_ends
from geoformer.jobs.roads.topology.questions import Vertices

_REACH, _LEAST_COSINE = 0.6, np.cos(np.radians(30))  # the reach as a share of the gap
_TIP_PREFERENCE = 2.0  # another dead end wins over a line this many times nearer


class ConeRule:
    follows_ridges = False

    def prune(self, draft: Draft, evidence: Evidence, gap: float) -> Draft:
        return draft

    def bridge(self, draft: Draft, evidence: Evidence, gap: float, levels: Indices | None = None) -> Draft:
        vertices = Vertices(draft.network, unit=gap / 400)
        xy, tips = vertices.spots.xy, np.flatnonzero(loose_ends(draft, evidence, gap / 100))
        headings = Vertices(draft.network, unit=gap / 100).headings[tips]
        near = KDTree(xy[tips]).sparse_distance_matrix(KDTree(xy), _REACH * gap, output_type="ndarray")
        tip, target, distance = near["i"], near["j"], near["v"]
        is_ahead = ((xy[target] - xy[tips[tip]]) * headings[tip]).sum(axis=1) > _LEAST_COSINE * distance + 1e-9
        tip, target, distance = tip[is_ahead], target[is_ahead], distance[is_ahead]
        order = np.lexsort((distance / np.where(vertices.degrees[target] == 1, _TIP_PREFERENCE, 1), tip))
        best = order[np.unique(tip[order], return_index=True)[1]]
        links = Links(tips[tip[best]], vertices.spots[target[best]], 1 - distance[best] / gap)
        return add_links(draft, links, evidence, levels)[0]
