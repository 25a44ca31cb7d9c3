"""Links that would close gaps, and adding those that fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from data_pipelines.geodesy import Floats
from data_pipelines.networks.draft import FAINT, SEEN, Draft
from data_pipelines.networks.graph import Flags, Indices
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.evidence import Evidence

_RIM = 4.0  # units


@dataclass(frozen=True)
class Links:
    """From the nodes `tips` to `targets`."""

    tips: Indices
    targets: Spots
    confidence: Floats

    @classmethod
    def concat(cls, draft: Draft, parts: Sequence[Links]) -> Links:
        whole = cls(np.zeros(0, np.int64), Spots(draft.network, np.zeros(0, np.int64), np.zeros(0)), np.zeros(0))
        for part in parts:
            tips, confidence = np.r_[whole.tips, part.tips], np.r_[whole.confidence, part.confidence]
            whole = cls(tips, whole.targets + part.targets, confidence)
        return whole

    def __getitem__(self, which: Indices | Flags) -> Links:
        return Links(self.tips[which], self.targets[which], self.confidence[which])


def loose_ends(draft: Draft, evidence: Evidence, unit: float) -> Flags:
    """The dead ends [nodes], less those that only run off the data."""
    tips = draft.network.degrees == 1
    xy = draft.network.nodes[tips]
    around = xy[:, None] + _RIM * unit * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    tips[tips] = ~evidence.covers(xy) | evidence.covers(around.reshape(-1, 2)).reshape(-1, 4).all(axis=1)
    return tips


def add_links(draft: Draft, links: Links, evidence: Evidence, levels: Indices | None = None) -> tuple[Draft, Indices]:
    """The draft with the links that fit, likeliest first, and the dead ends whose link had to give way to another.

    A link fits if its dead end is still loose and it crosses no line on the ground, no earlier link and no missing
    data. `levels` are those of the user's rows.
    """
    network = draft.network
    ends = np.stack([network.nodes[links.tips], links.targets.xy], axis=1)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    order = np.lexsort((lengths, -links.confidence))
    links, ends = links[order], ends[order]
    # Drawn in a little, so that meeting a line at either end is no crossing.
    lines = shapely.linestrings(ends + 0.01 * (ends[:, ::-1] - ends))
    is_barred = lengths[order] == 0
    link, edge = network.tree.query(lines, "intersects")
    is_barred[link[~draft.is_off_ground(levels)[edge]]] = True
    codes, owners = evidence.along(lines)
    has_data = np.bincount(owners, codes > 0, len(lines)) / np.bincount(owners, minlength=len(lines))
    # The user's own lines may lie where no raster does.
    is_barred |= (has_data < 1) & ((has_data > 0) | np.isin(draft.origins[links.targets.edges], (SEEN, FAINT)))

    tree, is_crossed, joined, kept = shapely.STRtree(lines), np.zeros(len(lines), bool), set[tuple[float, ...]](), []
    for at, (tip, target) in enumerate(ends.round(3).tolist()):
        if not is_barred[at] and not is_crossed[at] and tuple(tip) not in joined:
            kept.append(at)
            joined.update((tuple(tip), tuple(target)))
            is_crossed[tree.query(lines[at], "crosses")] = True
    chosen = links[np.array(kept, np.int64)]
    draft, nodes = draft.cut(chosen.targets)
    draft = draft.linked(np.c_[chosen.tips, nodes], chosen.confidence)
    return draft, links.tips[is_crossed & (draft.network.degrees[links.tips] == 1)]
