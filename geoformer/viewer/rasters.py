"""Class maps and heat maps."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from rasterio.vrt import WarpedVRT

from data_pipelines.errors import InputError
from data_pipelines.grid import Grid
from data_pipelines.imagery.gdal import opened
from geoformer.viewer.layers import Bounds, Layer, Pixels, View, bounds_of


def is_result(path: Path) -> bool:
    """Whether a file is a map of classes or of values, as `predict` and `search --heatmap` write them."""
    if path.suffix.lower() not in (".tif", ".tiff") or not path.is_file():
        return False
    with opened(str(path)) as raster:
        is_values = raster.count == 1 and raster.dtypes[0] == "float32" and bool(raster.descriptions[0])
        return is_values or any(tag.startswith("CLASS_") for tag in raster.tags(1))


class ResultMap(Layer):
    kind = "map"

    def __init__(self, path: Path) -> None:
        self.path, self.name = str(path), path.name
        with opened(self.path) as raster:
            if not raster.crs:
                raise InputError(f"{path}: has no CRS, so it has no place on a map")
            self.bounds = bounds_of(Grid(raster.crs.to_wkt(), raster.transform, raster.width, raster.height))
            tags = raster.tags(1).items()
            names = {int(tag[6:]): name for tag, name in tags if tag.startswith("CLASS_") and tag[6:].isdecimal()}
            self.palette, self.limits = np.zeros((256, 4), np.uint8), None
            self.legend: dict[str, Any] = {"title": raster.descriptions[0]}
            if names:
                self.palette[list(names)] = [raster.colormap(1)[code] for code in names]
                self.legend["classes"] = [
                    [names[code], f"#{self.palette[code, :3].tobytes().hex()}"] for code in sorted(names)
                ]
            else:
                shape = min(raster.height, 512), min(raster.width, 512)
                sample = raster.read(1, out_shape=shape, masked=True).compressed()
                self.limits = np.nanpercentile(sample, [0.5, 99.5]).tolist() if len(sample) else [0, 1]
                self.legend["limits"] = self.limits

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"legend": self.legend}

    def parts(self) -> list[Bounds]:
        return [self.bounds]

    def draw(self, view: View) -> Pixels:
        grid = view.grid
        with (
            opened(self.path) as raster,
            WarpedVRT(raster, crs=grid.crs, transform=grid.transform, width=grid.width, height=grid.height) as warped,
        ):
            values = warped.read(1, masked=True)
        if self.limits:
            return colormaps["viridis"](colors.Normalize(*self.limits)(values), bytes=True)
        return self.palette[values.filled(255)]
