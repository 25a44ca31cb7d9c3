"""Raster results, written a window at a time."""

import warnings
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.features
import rasterio.shutil
import shapely
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from data_pipelines.atomic import StrPath, UnwritableError, atomic_output
from data_pipelines.figures import class_colours
from data_pipelines.grid import Box, Grid, slices

SUFFIXES = (".tif", ".tiff")
NO_CLASS = 255
_CACHE = 64 << 20


def write_cog(
    path: StrPath,
    grid: Grid,
    pieces: Iterable[tuple[Box, NDArray]],
    bands: Sequence[str],
    overwrite: bool = False,
    classes: Mapping[int, str] | None = None,
) -> None:
    """Write pieces [bands, H, W] as a cloud-optimised GeoTIFF, with nodata wherever none lies.

    It is float32 with NaN for nodata; or, given the names of `classes` by code, uint8 with `NO_CLASS` and a palette.
    """
    layout = {"compress": "deflate", "sparse_ok": True, "bigtiff": "if_safer"}
    dtype, nodata = ("uint8", NO_CLASS) if classes else ("float32", np.nan)
    quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    with atomic_output(path, overwrite, SUFFIXES) as draft, rasterio.Env(GDAL_CACHEMAX=_CACHE), quiet:
        # The COG driver would buffer the whole image, so the pieces go to a tiled file first.
        tiled, written = draft.with_name(f"tiled-{draft.name}"), []
        with rasterio.open(
            tiled, "w", "GTiff", grid.width, grid.height, len(bands), grid.crs or None, grid.transform, dtype, nodata,
            tiled=True, zlevel=1, **layout,
        ) as raster:  # fmt: skip
            raster.descriptions = tuple(bands)
            if classes:
                raster.update_tags(1, **{f"CLASS_{code}": name for code, name in classes.items()})
                raster.write_colormap(1, dict(zip(classes, map(tuple, class_colours(len(classes))), strict=True)))
            for box, values in pieces:
                raster.write(values, window=(window := Window.from_slices(*slices(box, grid.box))))
                written.append((window, _checksum(values.astype(dtype, copy=False))))
        rasterio.shutil.copy(tiled, draft, driver="COG", resampling="nearest", level=1, **layout)
        # GDAL says nothing of the writes that fail as it closes a file.
        with rasterio.open(draft) as raster:
            if any(_checksum(raster.read(window=window)) != checksum for window, checksum in written):
                raise UnwritableError(f"{path}: does not read back as it was written; is the disk full?")


def _checksum(values: NDArray) -> int:
    return zlib.crc32(np.ascontiguousarray(np.nan_to_num(values)).data)


def class_polygons(path: Path, classes: Mapping[int, str]) -> gpd.GeoDataFrame:
    """A `label` and a polygon for each connected patch of a raster of classes. GDAL reads it a line at a time."""
    with rasterio.Env(GDAL_CACHEMAX=_CACHE), rasterio.open(path) as raster:
        shapes = rasterio.features.shapes(rasterio.band(raster, 1))
        rows = [(classes[code], shapely.geometry.shape(shape)) for shape, code in shapes if code in classes]
        return gpd.GeoDataFrame(rows, columns=["label", "geometry"], crs=raster.crs)
