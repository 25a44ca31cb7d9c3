"""From a mask to its centre lines, a window at a time. Only the centre pixels are held for the whole mosaic."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from skimage.morphology import remove_small_holes, skeletonize

from data_pipelines.grid import Box, Grid, slices
from data_pipelines.networks.graph import Indices, Network, Segments

_HALO = 128  # pixels of context: bands up to about twice this wide thin the same on both sides of a seam
_RUN_OUT = 24  # pixels by which the mosaic's edge is repeated, or thinning would draw lines back from it
_LARGEST_SPECK = 30  # square metres of a hole that is noise and no traffic island
_SPUR_WIDTHS, _LEAST_SPUR_PIXELS = 1.5, 3
_SMOOTHING_ROUNDS, _SIMPLIFY_PIXELS = 6, 0.5


@dataclass(frozen=True)
class Skeleton:
    """Centre lines in ground metres right of and below the grid's corner, and the mask's mean `width`."""

    network: Network
    width: float


def trace(read: Callable[[Box], NDArray[np.bool_]], grid: Grid, windows: Iterable[Box]) -> Skeleton:
    """`read` gives the mask in a box of `grid`, and `windows` are the boxes to trace."""
    segments, width = _centre_pixels(read, grid, windows)
    segments = _without_spurs(segments, max(_SPUR_WIDTHS * width, _LEAST_SPUR_PIXELS))
    _smooth(segments)
    np.multiply(segments.points, grid.resolution, out=segments.points)
    return Skeleton(simplified(segments.network(), grid), width * grid.pixel_size)


def simplified(network: Network, grid: Grid) -> Network:
    """Without the vertices that say nothing at the size of the grid's pixels."""
    return Network(network.nodes, network.ends, shapely.simplify(network.lines, _SIMPLIFY_PIXELS * grid.pixel_size))


def _centre_pixels(
    read: Callable[[Box], NDArray[np.bool_]], grid: Grid, windows: Iterable[Box]
) -> tuple[Segments, float]:
    """Linked to their neighbours, and the mask's mean width in pixels."""
    found = [_thin(read, grid, window) for window in windows]
    area = sum(covered for _, covered in found)
    pixels = np.concatenate([np.zeros((0, 2), np.int64), *(each for each, _ in found)])
    del found
    pixels = pixels[np.lexsort(pixels.T)]
    pairs = _neighbours(pixels, grid.width)
    return Segments(np.add(pixels, 0.5), pairs), area / max(1, len(pixels))


def _thin(read: Callable[[Box], NDArray[np.bool_]], grid: Grid, window: Box) -> tuple[Indices, int]:
    """The columns and rows [N, 2] of the window's centre pixels, and how many pixels the mask covers there."""
    box = grid.around(window, _HALO)
    if not (mask := read(box)).any():
        return np.zeros((0, 2), np.int64), 0
    mask = remove_small_holes(np.pad(mask, _RUN_OUT, mode="edge"), max_size=int(_LARGEST_SPECK / grid.pixel_size**2))
    inner = slices(window, (box[0] - _RUN_OUT, box[1] - _RUN_OUT, 0, 0))
    return np.argwhere(skeletonize(mask)[inner])[:, ::-1] + window[:2], int(mask[inner].sum())


def _neighbours(pixels: Indices, grid_width: int) -> Indices:
    """Links between touching pixels, sorted by row and column, without those that would only close a tiny loop."""
    stride = grid_width + 2
    keys = pixels @ [1, stride]

    def at(right: int, down: int) -> NDArray[np.int32]:
        wanted = keys + right + down * stride
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[places] == wanted, places, -1).astype(np.int32)

    east, west, south, south_east, south_west = at(1, 0), at(-1, 0), at(0, 1), at(1, 1), at(-1, 1)
    links = (
        (south, south >= 0),
        (east, (east >= 0) & ((south < 0) | (south_east < 0))),
        (south_east, (south_east >= 0) & (east < 0) & (south < 0)),
        (south_west, (south_west >= 0) & (west < 0) & (south < 0)),
    )
    return np.concatenate([np.c_[np.flatnonzero(kept), others[kept]] for others, kept in links], dtype=np.int32)


def _without_spurs(segments: Segments, shortest: float) -> Segments:
    """Thinning grows a twig at each bump of an outline. Short links between junctions are not twigs."""
    network = segments.network()
    fewer, more = np.sort(network.degrees[network.ends], axis=1).T
    return segments.only(~((fewer == 1) & (more > 2) & (network.lengths < shortest))[network.edge_of])


def _smooth(segments: Segments) -> None:
    """Take out the pixels' stair steps. Junctions and ends stay where they are."""
    points, is_passing = segments.points, segments.degrees == 2
    tails, heads = segments.pairs.ravel(), segments.pairs[:, ::-1].ravel()
    for _ in range(_SMOOTHING_ROUNDS):
        for axis in points.T:
            axis[is_passing] = (axis / 2 + np.bincount(tails, axis[heads], len(points)) / 4)[is_passing]
