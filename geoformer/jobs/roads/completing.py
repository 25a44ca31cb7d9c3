"""From a probability map to a finished network."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from data_pipelines.area import Area
from data_pipelines.grid import Grid
from data_pipelines.networks.draft import SEEN, Draft
from data_pipelines.networks.graph import Flags, Indices
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.evidence import Evidence
from geoformer.jobs.roads.tracing import THRESHOLD, trace_lines
from geoformer.runtime.progress import progress_bar

DEFAULT_GAP, DEFAULT_GAP_PIXELS = 100.0, 20
_SPECK_WIDTHS = 3  # a piece that is joined to nothing and shorter than this many widths is noise
_CROSSING_WIDTHS = 1.5  # thinning splits a slanted crossing into two junctions up to this far apart


class Topology(Protocol):
    """What decides which edges go, and which gaps of up to `gap` metres are closed."""

    @property
    def follows_ridges(self) -> bool:
        """Whether it can judge lines that were traced under the threshold."""

    def prune(self, draft: Draft, evidence: Evidence, gap: float) -> Draft: ...

    def bridge(self, draft: Draft, evidence: Evidence, gap: float, levels: Indices | None = None) -> Draft: ...


@dataclass(frozen=True)
class Roads:
    """A draft in ground metres on `frame`, and the roads' mean `width`."""

    draft: Draft
    frame: Grid
    width: float

    def crossings(self) -> Flags:
        """The nodes where roads cross that were only seen from above."""
        network, is_found = self.draft.network, self.draft.origins < 0
        marked = (network.degrees > 3) & np.isin(np.arange(len(network.nodes)), network.ends[is_found])
        is_short = is_found & (network.lengths < _CROSSING_WIDTHS * self.width)
        marked[network.ends[is_short & (network.degrees[network.ends] > 2).all(axis=1)]] = True
        return marked


def complete(
    evidence: Evidence,
    topology: Topology | None,
    threshold: float = THRESHOLD,
    gap: float | None = None,
    area: Area | None = None,
    progress: bool = False,
) -> Roads:
    """The network in the evidence's one mask, whose grid is its frame. With no `topology` it is only thinned."""
    (maps,), grid = evidence.masks, evidence.frame
    gap = max(DEFAULT_GAP, DEFAULT_GAP_PIXELS * grid.pixel_size) if gap is None else gap
    boxes = [box for box in maps.windows if area is None or area.intersects(grid.footprints([box]))[0]]
    with progress_bar("Tracing", len(boxes), progress) as advance:
        windows = (advance(1) or box for box in boxes)
        draft, width = trace_lines(maps, windows, threshold, bool(topology and topology.follows_ridges))
    if topology:
        # Imagery helps to close the gaps of a user's mask, but takes nothing out of it.
        own = replace(evidence, imagery=[each for each in evidence.imagery if each is maps])
        draft = topology.bridge(topology.prune(draft, own, gap), evidence, gap)
    if area:
        spots = Spots.every(draft.network, grid.pixel_size)
        draft, is_inside = draft.cut_runs(spots, area.contains(*grid.lonlat(*(spots.xy / grid.resolution).T)))
        draft = draft.only(is_inside)
    network = draft.network
    draft = draft.only(np.bincount(network.pieces, network.lengths)[network.pieces] >= _SPECK_WIDTHS * width)
    confidence = np.where(draft.origins == SEEN, np.nan_to_num(evidence.means(draft.network.lines)), draft.confidence)
    return Roads(replace(draft, confidence=confidence), grid, width)
