"""Longitude and latitude, on an Earth that has no edge at 180 degrees."""

from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Geod, Transformer

WGS84 = "EPSG:4326"
EARTH = Geod(ellps="WGS84")

Floats = NDArray[np.float64]


@lru_cache(maxsize=256)
def transformer(source: str, target: str) -> Transformer:
    """Between two CRSs, in x, y order."""
    return Transformer.from_crs(source, target, always_xy=True)


@lru_cache(maxsize=256)
def is_geographic(crs: str) -> bool:
    """Whether x and y are longitude and latitude."""
    return CRS(crs).is_geographic


def wrap(lon: ArrayLike, around: ArrayLike = 0.0) -> Floats:
    """The same longitudes, within 180 degrees of `around`."""
    lon = np.asarray(lon, dtype=float)
    return lon - 360 * np.floor((lon - around + 180) / 360)


def local_crs(lon: Floats, lat: Floats) -> str:
    """A CRS whose units are ground metres around these points."""
    middle = np.angle(np.exp(1j * np.radians(lon)).mean(), deg=True)
    return f"+proj=aeqd +lon_0={middle:.2f} +lat_0={lat.mean():.2f} +datum=WGS84"


def line_lengths(lines: NDArray[np.object_], crs: str | None) -> Floats:
    """In ground metres. With no CRS, coordinates are taken to be metres."""
    if not crs:
        return shapely.length(lines)
    points, owners = shapely.get_coordinates(lines, return_index=True)
    lon, lat = transformer(crs, WGS84).transform(*points.T)
    steps = EARTH.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2]
    return np.bincount(owners[1:], steps * (owners[:-1] == owners[1:]), len(lines)).astype(float)


def polygons_from_corners(lon: Floats, lat: Floats) -> NDArray[np.object_]:
    """Anticlockwise polygons from rings [N, corners], cut in two at the antimeridian as GeoJSON asks."""
    lon = wrap(lon, around=wrap(lon[:, :1]))
    polygons = shapely.polygons(np.stack([lon, lat], axis=-1))
    for crossing in np.flatnonzero(np.abs(lon).max(axis=1) > 180):
        copies = [shapely.polygons(np.c_[lon[crossing] + turn, lat[crossing]]) for turn in (-360, 0, 360)]
        parts = shapely.clip_by_rect(copies, -180, -90, 180, 90)
        polygons[crossing] = shapely.multipolygons(parts[shapely.area(parts) > 0])
    return shapely.orient_polygons(polygons)
