"""Raster results, written a window at a time."""

from collections.abc import Iterable

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.windows import Window

from data_pipelines.atomic import StrPath, atomic_output
from data_pipelines.grid import Box, Grid, slices

SUFFIXES = (".tif", ".tiff")


def write_cog(
    path: StrPath, grid: Grid, pieces: Iterable[tuple[Box, NDArray[np.float32]]], name: str, overwrite: bool = False
) -> None:
    """Write a one-band float32 cloud-optimised GeoTIFF, with NaN as nodata wherever no piece lies."""
    layout = {"compress": "deflate", "sparse_ok": True, "bigtiff": "if_safer"}
    with atomic_output(path, overwrite, SUFFIXES) as draft, rasterio.Env(GDAL_CACHEMAX=256 << 20):
        # The COG driver would buffer the whole image, so the pieces go to a tiled file first.
        tiled = draft.with_name(f"tiled-{draft.name}")
        with rasterio.open(
            tiled, "w", "GTiff", grid.width, grid.height, 1, grid.crs, grid.transform, "float32", np.nan,
            tiled=True, zlevel=1, **layout,
        ) as raster:  # fmt: skip
            raster.set_band_description(1, name)
            for box, values in pieces:
                raster.write(values, 1, window=Window.from_slices(*slices(box, grid.box)))
        rasterio.shutil.copy(tiled, draft, driver="COG", resampling="nearest", level=1, **layout)
