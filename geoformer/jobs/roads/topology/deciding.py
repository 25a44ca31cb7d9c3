"""Editing a network by the topology model's answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from data_pipelines.geodesy import Floats
from data_pipelines.networks.draft import FAINT, SEEN, Draft
from data_pipelines.networks.graph import Flags, Indices
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.evidence import Evidence
from geoformer.jobs.roads.links import Links, add_links, loose_ends
from geoformer.jobs.roads.topology.model import RoadTopology, vote_weights
from geoformer.jobs.roads.topology.questions import REACH, SPACING, Questions, ask
from geoformer.jobs.roads.tracing import anchored
from geoformer.runtime.batches import map_batches

_BATCH, _PRUNING_ROUNDS = 128, 3
_LONGEST_FALSE_SPUR = 80.0  # units; the question at a longer one's end does not see all of it


@dataclass(frozen=True)
class LearnedTopology:
    """The least probabilities for an edge to stay, and for a link to be made."""

    model: RoadTopology
    device: torch.device
    keep: float = 0.4
    join: float = 0.4
    follows_ridges = True

    def prune(self, draft: Draft, evidence: Evidence, gap: float) -> Draft:
        """Drop the faint edges and short spurs that are no roads."""
        votes, weights = np.zeros((2, len(draft.origins)))
        for questions, real, _ in self._answers(draft, evidence, gap, *doubts(draft)):
            weight = vote_weights({name: torch.from_numpy(questions.batch[name]) for name in ("present", "places")})
            weight = weight.numpy() * (questions.members >= len(questions.vertices.network.nodes))
            edges = questions.edges[questions.vertices.spots.edges[questions.members]]
            np.add.at(votes, edges, weight * real)
            np.add.at(weights, edges, weight)
        realness = (votes + 1e-3) / (weights + 1e-3)
        judged = replace(draft, confidence=realness)
        return without(judged, realness < self.keep, unit_of(gap))

    def bridge(self, draft: Draft, evidence: Evidence, gap: float, levels: Indices | None = None) -> Draft:
        """Join dead ends to what they lead to. `levels` are those of the user's rows."""
        tips = loose_ends(draft, evidence, unit_of(gap))
        for _ in range(2):  # where two links would cross, the second round joins one to the other
            answers = self._answers(draft, evidence, gap, tips, np.zeros(len(draft.origins), bool))
            parts = [_best_links(draft, questions, link, gap, levels) for questions, _, link in answers]
            links = Links.concat(draft, parts)
            draft, crossed = add_links(draft, links[links.confidence >= self.join], evidence, levels)
            if not len(crossed):
                break
            tips = np.isin(np.arange(len(draft.network.nodes)), crossed)
        return draft

    def _answers(
        self, draft: Draft, evidence: Evidence, gap: float, tips: Flags, middles: Flags
    ) -> Iterator[tuple[Questions, Floats, Floats]]:
        for questions in ask(draft, evidence, unit_of(gap), tips, middles):

            def answer(rows: range, batch: dict = questions.batch) -> torch.Tensor:
                inputs = {
                    name: torch.from_numpy(each[rows.start : rows.stop]).to(self.device) for name, each in batch.items()
                }
                real, link = self.model(inputs)
                return torch.stack([real.sigmoid(), link.softmax(dim=1)]).cpu()

            parts = map_batches(answer, range(len(questions.members)), self.device, _BATCH)  # type: ignore[arg-type]
            real, link = torch.cat(parts, dim=1).double().numpy()
            yield questions, real, link


def unit_of(gap: float) -> float:
    """A gap past the model's reach scales the whole network down to fit, as for rivers."""
    return max(1.0, gap / REACH)


def doubts(draft: Draft) -> tuple[Flags, Flags]:
    """The dead ends [nodes], and the faint edges [edges] that have none."""
    tips = draft.network.degrees == 1
    return tips, (draft.origins == FAINT) & ~tips[draft.network.ends].any(axis=1)


def without(draft: Draft, is_false: Flags, unit: float) -> Draft:
    """Of the edges that seem false, drop the faint ones and then the short spurs, including those that this leaves."""
    network, kept = draft.network, ~(is_false & (draft.origins == FAINT))
    is_short = (draft.origins == SEEN) & (network.lengths < _LONGEST_FALSE_SPUR * unit)
    for _ in range(_PRUNING_ROUNDS):
        degrees = np.bincount(network.ends[kept].ravel(), minlength=len(network.nodes))
        kept &= ~(is_false & is_short & (degrees[network.ends] == 1).any(axis=1))
    return anchored(draft.only(kept)).merged()


def _best_links(draft: Draft, questions: Questions, chances: Floats, gap: float, levels: Indices | None) -> Links:
    vertices, members, places = questions.vertices, questions.members, questions.batch["places"]
    spots, rows = vertices.spots, np.arange(len(members))
    edges = questions.edges[spots.edges]
    is_allowed = np.linalg.norm(places, axis=2) * vertices.unit <= gap
    is_allowed[:, 0] = False
    is_aloft = draft.is_off_ground(levels)[edges[members]]
    # A gap at a bridge's end is closed between two dead ends only, never to the street below.
    is_allowed &= ~(is_aloft | is_aloft[:, :1]) | (vertices.degrees[members] == 1)
    chances = chances * is_allowed
    best = chances.argmax(axis=1)
    # Neighbouring vertices share the vote for one link.
    is_beside = np.linalg.norm(places - places[rows, best][:, None], axis=2) < 1.6 * SPACING
    askers, targets = spots[members[:, 0]], _straightened(questions, members[rows, best])
    tips = draft.network.ends[edges[members[:, 0]], (askers.offsets > 0).astype(int)]
    return Links(
        tips,
        Spots(draft.network, questions.edges[targets.edges], targets.offsets),
        (chances * is_beside).sum(axis=1).clip(0, 1),
    )


def _straightened(questions: Questions, chosen: Indices) -> Spots:
    """A target in mid-road slides to where the dead end points, if that is before the next vertex."""
    vertices, asking = questions.vertices, questions.members[:, 0]
    normals = vertices.headings[asking, ::-1] * [-1, 1]
    aside = ((vertices.spots.xy[asking] - vertices.spots.xy[chosen]) * normals).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        slides = aside / (vertices.headings[chosen] * normals).sum(axis=1)
    may_slide = (chosen >= len(vertices.network.nodes)) & (np.abs(slides) < 0.75 * SPACING * vertices.unit)
    return vertices.spots[chosen].moved(np.where(may_slide, slides, 0))
