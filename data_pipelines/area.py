"""The part of the Earth that a job is limited to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84, Floats, is_geographic, transformer, wrap
from data_pipelines.vectors import check_vertices, read_features

type AreaLike = StrPath | Sequence[float] | shapely.Geometry | gpd.GeoDataFrame | gpd.GeoSeries

_MOST_VERTICES = 10_000_000


@dataclass(frozen=True)
class Area:
    """Polygons, kept in their own CRS so that their edges stay where the user drew them."""

    shape: shapely.Geometry
    crs: str

    @classmethod
    def parse(cls, source: AreaLike) -> Area:
        """From a vector file, a GeoDataFrame, a WGS 84 geometry, or `west,south,east,north` in degrees."""
        name = source if isinstance(source, str | PathLike) else "the area"
        if isinstance(source, str) and source.count(",") == 3 and not Path(source).exists():
            source = _box(source.split(","))
        elif isinstance(source, str | PathLike):
            source = read_features(source)
        elif isinstance(source, Sequence | np.ndarray):
            source = _box(source)
        layer = gpd.GeoSeries([source], crs=WGS84) if isinstance(source, shapely.Geometry) else source.geometry
        if layer.crs is None:
            raise InputError(f"{name}: has no CRS; save it again with one")
        check_vertices(layer.array, name, _MOST_VERTICES)
        parts = shapely.get_parts(shapely.make_valid(layer.to_numpy()))
        shape = shapely.union_all(parts[shapely.area(parts) > 0])
        if shape.is_empty:
            raise InputError(f"{name}: holds no polygons")
        if layer.crs.is_geographic and (np.abs(shape.bounds) > [540, 90, 540, 90]).any():
            raise InputError(f"{name}: its coordinates are not longitudes and latitudes, as its CRS says")
        shapely.prepare(shape)
        return cls(shape, layer.crs.to_wkt())

    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north in WGS 84. West exceeds east if the area crosses the antimeridian."""
        west, south, east, north = transformer(self.crs, WGS84).transform_bounds(*self.shape.bounds)
        return (-180, south, 180, north) if east - west >= 360 else (float(wrap(west)), south, float(wrap(east)), north)

    def contains(self, lon: Floats, lat: Floats) -> NDArray[np.bool_]:
        """Which of the WGS 84 points lie in the area."""
        return self.intersects(shapely.points(lon, lat))

    def intersects(self, geometries: NDArray[np.object_]) -> NDArray[np.bool_]:
        """Which of the small WGS 84 geometries touch the area."""
        local = shapely.transform(geometries, transformer(WGS84, self.crs).transform, interleaved=False)
        turns = (-360, 0, 360) if is_geographic(self.crs) and max(np.abs(self.shape.bounds)) > 180 else (0,)
        shifted = (shapely.transform(local, partial(np.add, [turn, 0])) for turn in turns)
        return np.logical_or.reduce([shapely.intersects(self.shape, each) for each in shifted])


def _box(values: Sequence[float] | Sequence[str] | Floats) -> shapely.Polygon:
    try:
        west, south, east, north = map(float, values)
    except ValueError:
        raise InputError(f"an area is a vector file or west,south,east,north in degrees, not {values}") from None
    if not (-90 <= south < north <= 90 and abs(west) <= 360 and abs(east) <= 360):
        raise InputError(f"{west},{south},{east},{north} is not west,south,east,north in degrees")
    return shapely.box(west, south, east if east > west else east + 360, north)
