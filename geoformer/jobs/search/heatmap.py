"""Every tile's score as a raster."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import MergeAlg
from rasterio.features import rasterize

from data_pipelines.atomic import StrPath
from data_pipelines.cog import write_cog
from data_pipelines.errors import InputError
from data_pipelines.geodesy import local_crs
from data_pipelines.grid import Box, Grid, hull
from data_pipelines.index_store import digest
from geoformer.jobs.search.places import Search

if TYPE_CHECKING:
    from geoformer.jobs.search.fusion import FusedSearch

_MOST_PIXELS = 2**31
_WINDOW, _FILE_TILE = 2048, 256


def write_heatmap(search: Search | FusedSearch, path: StrPath, overwrite: bool) -> None:
    """A pixel is the mean score of the tiles over it, on the grid of the best tile's mosaic.

    The grid is widened to take in other mosaics, and coarsened only if it would be too large to write.
    """
    batches = list(search.scan(["scene", "size", "geometry"]))
    if not sum(map(len, batches)):
        raise InputError(f"{path}: no tile is in the area and period, so there is no heat map to write")
    tiles = pa.concat_tables(batches)
    scores = tiles["score"].to_numpy()
    footprints = shapely.from_wkb(tiles["geometry"].to_numpy())
    best = tiles["scene"][int(scores.argmax())].as_py()
    if record := search.store.scenes([digest(best)]).get(best):
        grid = Grid.from_json(record.grid)
    else:  # a square around POIs
        side = tiles["size"].to_numpy().min() / 8
        middle = shapely.get_coordinates(footprints[scores.argmax()])
        grid = Grid(local_crs(*middle.T), Affine.scale(side, -side), 1, 1)

    # Tiles start no closer than this, so a finer raster would say nothing more.
    cell = 2 ** max(0, int(np.log2(tiles["size"].to_numpy().min() / grid.pixel_size / 8)))
    with np.errstate(invalid="ignore"):
        bounds = shapely.bounds(grid.to_pixels(footprints)).round()
    factor = 1
    if np.isfinite(bounds).all():
        grid = grid.cropped(hull(bounds if search.area or not record else [*bounds, grid.box]))
        while grid.width * grid.height > _MOST_PIXELS * factor**2:
            factor *= 2
    if factor > cell or not np.isfinite(bounds).all():
        raise InputError(f"{path}: the scenes lie too far apart for one heat map; choose some with --area")
    grid = grid.coarsened(factor)
    windows = _windows(grid, grid.to_pixels(footprints), scores, cell // factor)
    write_cog(path, grid, ((box, values[None]) for box, values in windows), ["score"], overwrite)


def _windows(
    grid: Grid, footprints: NDArray[np.object_], scores: NDArray[np.float64], cell: int
) -> Iterator[tuple[Box, NDArray[np.float32]]]:
    tree, cell = shapely.STRtree(footprints), min(cell, _WINDOW)
    for box in grid.even_windows(_WINDOW, max(cell, _FILE_TILE)):
        if not len(near := tree.query(shapely.box(*box))):
            continue
        left, top, right, bottom = box
        total, count = (
            rasterize(
                zip(footprints[near], values, strict=True),
                (_WINDOW // cell,) * 2,
                transform=Affine.translation(left, top) @ Affine.scale(cell),
                merge_alg=MergeAlg.add,
                dtype="float32",
            )
            for values in (scores[near], np.ones(len(near)))
        )
        mean = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)
        yield box, mean.repeat(cell, axis=0).repeat(cell, axis=1)[: bottom - top, : right - left]
