"""The right answers to the topology model's questions, from a true network."""

import numpy as np
from numpy.typing import NDArray

from data_pipelines.networks.graph import Flags, Network
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.topology.questions import REACH, Questions

_ON_ROAD, _TIP_ON_ROAD, _AS_GOOD = 5.5, 9.0, 5.0  # metres


def is_real(spots: Spots, truth: Network) -> Flags:
    return Spots.nearest(truth, spots.points, _ON_ROAD)[1]


def answers(questions: Questions, truth: Network) -> dict[str, NDArray]:
    """A dead end should join the first vertex that the true road ahead of it reaches, if the network goes round."""
    members, batch, vertices = questions.members, questions.batch, questions.vertices
    snapped, is_near = Spots.nearest(truth, vertices.spots.points, _TIP_ON_ROAD)
    real = is_near.copy()
    real[is_near] = np.linalg.norm(snapped.xy - vertices.spots.xy[is_near], axis=1) <= _ON_ROAD
    true_paths = np.full(members.shape, np.inf)
    if (rows := np.flatnonzero(is_near[members[:, 0]])).size:
        numbers = np.cumsum(is_near)[members[rows]] - 1
        true_paths[rows] = np.take_along_axis(snapped[numbers[:, 0]].distances(snapped, 2 * REACH), numbers, axis=1)
    distances, is_tip = np.linalg.norm(batch["places"], axis=2), vertices.degrees[members] == 1
    fits = batch["joinable"] & (real[members] | (is_tip & is_near[members])) & (distances > 0)
    fits &= (true_paths < 1.25 * distances + 8) & (questions.paths > 1.5 * true_paths + 12)
    fits &= batch["places"][..., 0] > -0.1 * distances
    costs = np.where(fits, np.maximum(true_paths, distances) - _AS_GOOD * is_tip, np.inf)
    targets = fits & (costs < costs.min(axis=1, keepdims=True) + 0.6 * _AS_GOOD)
    targets[:, 0] = ~targets.any(axis=1)
    return {"real": real[members], "targets": targets}
