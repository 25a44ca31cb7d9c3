"""Overlapping square tiles over a mosaic, in blocks that are read and worked on as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from data_pipelines.grid import Box, Grid, hull, overlap, slices
from data_pipelines.imagery.mosaic import Mosaic

_BLOCK_STRIDES, _MOST_BLOCK_PIXELS = 24, 2688


@dataclass(frozen=True)
class Block:
    """Tiles as pixel boxes [N, 4], which overhang only a mosaic smaller than they are; `window` holds their pixels."""

    window: Box
    boxes: NDArray[np.int64]


def tile_shape(grid: Grid, metres: float) -> tuple[int, int]:
    """The width and height in pixels of a square on the ground."""
    across, down = (max(1, round(metres / step)) for step in grid.resolution)
    return across, down


def tile_starts(length: int, size: int, stride: int, anchor: int) -> NDArray[np.int64]:
    """Where tiles start along one axis: at both ends, and between them wherever `anchor + start` divides by `stride`.

    Tying tiles to the CRS's origin keeps them in place when a neighbouring scene is added.
    """
    if length <= size:
        return np.array([(length - size) // 2])
    last = length - size
    inner = np.arange(-anchor % stride, last, stride)
    # A tile that all but repeats the one at the end is left out, if the overlap covers for it.
    too_close = min(stride // 4, size - stride)
    return np.r_[0, inner[(inner > too_close) & (inner < last - too_close)], last]


def plan_blocks(mosaic: Mosaic, sizes: Sequence[float], overlap_share: float) -> Iterator[Block]:
    """Cover `mosaic` with tiles of each of `sizes` metres. A tile belongs to the block that holds its centre."""
    grid = mosaic.grid
    shapes = np.array([tile_shape(grid, size) for size in sizes])
    strides = np.maximum(1, np.round(shapes * (1 - overlap_share)).astype(int))
    starts = [
        [tile_starts(*axis) for axis in zip((grid.width, grid.height), shape, stride, grid.anchor, strict=True)]
        for shape, stride in zip(shapes, strides, strict=True)
    ]
    side = np.minimum(strides.min(axis=0) * _BLOCK_STRIDES, _MOST_BLOCK_PIXELS).tolist()
    fits_one_block = grid.width <= side[0] and grid.height <= side[1]
    for left, top, right, bottom in [grid.box] if fits_one_block else mosaic.cells(*side):
        levels = []
        for (width, height), (columns, rows) in zip(shapes, starts, strict=True):
            x, y = np.meshgrid(_between(columns, left, right, width), _between(rows, top, bottom, height))
            levels.append(np.stack([x, y, x + width, y + height], axis=-1).reshape(-1, 4))
        boxes = np.concatenate(levels)
        if len(boxes) and (window := overlap(hull(boxes), grid.box)):
            yield Block(window, boxes)


def _between(starts: NDArray[np.int64], low: int, high: int, size: int) -> NDArray[np.int64]:
    return starts[slice(*np.searchsorted(starts, [low - size // 2, high - size // 2]))]


def cut_tile(picture: NDArray[np.uint8], valid: NDArray[np.bool_], window: Box, box: Box) -> NDArray[np.uint8] | None:
    """The pixels [3, H, W] of `box` from those of `window`, with the tile's mean colour wherever data is missing.

    None if data is missing at the tile's centre or over half of what lies in the window.
    """
    if not (inside := overlap(box, window)):
        return None
    rows, columns = slices(inside, window)
    pixels, seen = picture[:, rows, columns], valid[rows, columns]
    count = np.count_nonzero(seen)
    shape = box[3] - box[1], box[2] - box[0]
    if count == shape[0] * shape[1]:
        return pixels
    row, column = np.array(seen.shape) // 2
    # A stray missing pixel at the centre is no reason to lose the tile.
    if count <= seen.size / 2 or seen[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3].mean() < 0.7:
        return None
    tile = np.empty((3, *shape), np.uint8)
    tile[:] = pixels.mean(axis=(1, 2), where=seen, dtype=np.float32, keepdims=True)
    rows, columns = slices(inside, box)
    np.copyto(tile[:, rows, columns], pixels, where=seen)
    return tile
