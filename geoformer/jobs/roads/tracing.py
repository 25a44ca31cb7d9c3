"""The centre lines in a probability map, before any model has judged them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from data_pipelines.grid import Box
from data_pipelines.imagery.maps import Maps, decode
from data_pipelines.networks.draft import FAINT, SEEN, Draft
from data_pipelines.networks.junctions import straightened
from data_pipelines.networks.skeleton import simplified, trace
from data_pipelines.networks.spots import Spots

THRESHOLD = 0.4
"""Under a half, since the topology model drops a false line more easily than it finds a missing one."""

FAINT_SHARE = 0.35
"""A ridge of the map is followed down to this share of the threshold."""

_RIDGE_METRES, _RIDGE_CONTRAST = 17, 1.15
_JUNCTION_WIDTHS = 1.0
_FLICKER_WIDTHS = 1.5  # a shorter dip under the threshold is no gap


def trace_lines(
    maps: Maps, windows: Iterable[Box], threshold: float, follows_ridges: bool = True
) -> tuple[Draft, float]:
    """Lines over `threshold` and the faint ones that lead on from them; and the roads' mean width in metres."""
    skeleton = trace(partial(_mask, maps, threshold, follows_ridges), maps.grid, windows)
    network = simplified(straightened(skeleton.network, _JUNCTION_WIDTHS * skeleton.width), maps.grid)
    draft = Draft.of(network)
    if not follows_ridges or not len(network.lines):
        return draft, skeleton.width

    step = max(maps.grid.pixel_size, skeleton.width / 4)
    spots = Spots.every(network, step)
    # Beside the line too, for it may run over a small hole that was filled.
    aside = spots.headings(step)[:, ::-1] * [-1, 1] * skeleton.width / 3
    codes = np.max([maps.sample(spots.xy + side * aside, maps.grid)[0] for side in (-1, 0, 1)], axis=0)
    is_faint = decode(codes) <= threshold
    starts = np.flatnonzero(np.diff(2 * spots.edges + is_faint, prepend=-1))
    counts = np.diff(starts, append=len(spots))
    is_whole_edge = counts == np.bincount(spots.edges)[spots.edges[starts]]
    is_faint &= np.repeat(is_whole_edge | (counts * step >= _FLICKER_WIDTHS * skeleton.width), counts)
    draft, is_faint = draft.cut_runs(spots, is_faint)
    return anchored(replace(draft, origins=np.where(is_faint, FAINT, SEEN))), skeleton.width


def anchored(draft: Draft) -> Draft:
    """Without the components that are faint throughout."""
    pieces = draft.network.pieces
    return draft.only(np.isin(pieces, pieces[draft.origins != FAINT]))


def _mask(maps: Maps, threshold: float, follows_ridges: bool, box: Box) -> NDArray[np.bool_]:
    codes = maps.read(box)
    clear, faint = (codes > 1 + int(254 * level) for level in (threshold, FAINT_SHARE * threshold))
    if not follows_ridges or np.array_equal(clear, faint):
        return clear
    span = max(7, round(_RIDGE_METRES / maps.grid.pixel_size)) | 1
    smooth = uniform_filter(codes, span // 5 | 1) if span >= 10 else codes
    return clear | (faint & (smooth > uniform_filter(codes, span) * np.float32(_RIDGE_CONTRAST)))
