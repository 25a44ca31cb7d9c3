"""Centre lines from files of either kind: line layers as they are, and masks thinned."""

import glob
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
from affine import Affine

from data_pipelines.errors import InputError
from data_pipelines.grid import LOCAL, Grid
from data_pipelines.imagery.files import is_image, list_files
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.probability import ProbabilityReader, open_masks
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.imagery.strips import keeping_strips
from data_pipelines.networks.lines import only_lines, read_lines
from data_pipelines.networks.skeleton import trace

_LINE_SUFFIXES = (".geojson", ".gpkg", ".shp", ".fgb", ".parquet", ".osm", ".pbf", ".graphml")


@dataclass(frozen=True)
class RoadLayer:
    """`lines` in their own CRS, if they have one. `grid` is that of the mask they were traced in."""

    name: str
    lines: gpd.GeoSeries
    grid: Grid | None = None

    @classmethod
    def of_mask(cls, mosaic: Mosaic) -> RoadLayer:
        """The mask is taken as it is, with no gap closed."""
        grid = mosaic.grid
        reader = ProbabilityReader(mosaic)
        with keeping_strips():
            lines = trace(lambda box: reader.probabilities(box)[0] > 0.5, grid, reader.windows()).network.lines
        return cls(mosaic.scenes[0].name, gpd.GeoSeries(grid.from_metres(lines), crs=grid.crs or None), grid)


def read_layers(sources: Iterable[str], options: ReadOptions) -> Iterator[RoadLayer]:
    """One layer for each file in these files, folders and globs."""
    for path in list_layer_files(sources):
        if is_image(path):
            mosaics, failures = open_masks(path, options.for_masks)
            if failures:
                raise failures[0]
            yield RoadLayer.of_mask(mosaics[0])
        else:
            layer = read_lines(path)
            yield RoadLayer(path, gpd.GeoSeries(only_lines(layer.to_numpy(), path), crs=layer.crs))


def frame_around(lines: gpd.GeoSeries, name: object) -> Grid:
    """A grid of pixels of about a metre over the lines, in their CRS. With none, their unit is the metre."""
    west, south, east, north = lines.total_bounds
    crs = lines.crs.to_wkt() if lines.crs and (lines.crs.is_projected or lines.crs.is_geographic) else LOCAL
    step = 1e-5 if crs and lines.crs.is_geographic else 1.0
    if step < 1 and max(abs(south), abs(north)) > 90:
        raise InputError(f"{name}: its coordinates are not longitudes and latitudes; pass its true CRS as --crs")
    width, height = (math.ceil(side / step) + 1 for side in (east - west, north - south))
    grid = Grid(crs, Affine(step, 0, west, 0, -step, north), width, height)
    if not np.isfinite(grid.resolution).all():
        raise InputError(f"{name}: lies off the Earth in its CRS; pass its true CRS as --crs")
    return grid


def list_layer_files(sources: Iterable[str]) -> list[str]:
    """The vector files of each folder or glob, or else its rasters."""
    return [path for source in sources for path in _files(source)]


def _files(source: str) -> list[str]:
    path = Path(source).expanduser()
    if path.is_file():
        return [str(path)]
    found = map(Path, glob.glob(str(path))) if not path.is_dir() else path.rglob("*")  # noqa: PTH207
    if vectors := sorted(str(each) for each in found if each.suffix.lower() in _LINE_SUFFIXES):
        return vectors
    images, damaged = list_files(source)
    if damaged or not images:
        raise InputError.last_of(damaged)
    return images
