"""Holding out whole blocks of ground, so that neighbours do not leak from training into scores."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84, Floats, local_crs, transformer

SPLITS = ("train", "val", "test")
SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_HELD_OUT = 0.15
_ENOUGH_BLOCKS = 40
_LARGEST_BLOCK = 2.0**20  # metres


def check_split(name: str) -> None:
    if name not in SPLITS:
        raise InputError(f"there is no split {name!r}; choose train, val or test")


def splits_to_make(given: Collection[str]) -> tuple[str, ...]:
    """What the training data is divided into. Whoever names val or test data gets no test data made up."""
    if "val" in given:
        return ("train",)
    return ("train", "val") if "test" in given else SPLITS


def on_a_plane(lon: Floats, lat: Floats, images: NDArray[np.integer], offsets: Floats | float = 0.0) -> Floats:
    """Points [N, 2] in metres. Those with NaN for a place lie at `offsets` within their image, far from any other."""
    points = np.c_[(images + 16.0) * 4 * _LARGEST_BLOCK, np.zeros(len(lon))] + offsets
    if (placed := np.isfinite(lon)).any():
        crs = local_crs(lon[placed], lat[placed])
        xy = np.column_stack(transformer(WGS84, crs).transform(lon[placed], lat[placed]))
        points[placed] = xy - xy.min(axis=0)
    return points


def split_by_blocks(
    points: Floats, amounts: NDArray, splits: tuple[str, ...], least: float, side: float | None = None
) -> NDArray[np.str_]:
    """The split of each point, with each class's `amounts` [N, classes] shared as evenly as whole blocks allow.

    Blocks are `side` metres wide; or else as wide as leaves enough of them, and no less than `least`.
    """
    size = side or _LARGEST_BLOCK
    while True:
        blocks = np.unique(np.floor(points / size) @ [1, 1j], return_inverse=True)[1]
        if side or blocks.max() >= _ENOUGH_BLOCKS or size / 2 < least:
            break
        size /= 2
    shares = np.zeros((blocks.max() + 1, amounts.shape[1]))
    np.add.at(shares, blocks, amounts / np.maximum(amounts.sum(axis=0), 1))
    wanted = np.array([1 - _HELD_OUT * (len(splits) - 1)] + [_HELD_OUT] * (len(splits) - 1))
    held, chosen = np.zeros((len(splits), amounts.shape[1])), np.zeros(len(shares), int)
    order = np.random.default_rng(0).permutation(len(shares))
    # Large blocks go first, each to the split that is shortest of what it holds.
    for block in order[np.argsort(-shares[order].max(axis=1).round(2), kind="stable")]:
        chosen[block] = np.argmin(held @ shares[block] / wanted)
        held[chosen[block]] += shares[block]
    return np.array(splits)[chosen[blocks]]
