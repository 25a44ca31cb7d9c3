"""Longitude and latitude, on an Earth that has no edge at 180 degrees."""

from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Geod, Transformer

WGS84 = "EPSG:4326"
EARTH = Geod(ellps="WGS84")
METRES_PER_DEGREE = 111_195.0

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


def short_steps(lon: Floats, lat: Floats, to_lon: Floats, to_lat: Floats) -> tuple[Floats, Floats]:
    """Metres and headings from north, on a sphere taken as flat along each step. Far quicker than `EARTH.inv`."""
    east = wrap(to_lon - lon) * np.cos(np.radians((lat + to_lat) / 2))
    north = to_lat - lat
    return np.hypot(east, north) * METRES_PER_DEGREE, np.degrees(np.arctan2(east, north)) % 360


def in_space(lon: ArrayLike, lat: ArrayLike) -> Floats:
    """Metres from the Earth's centre [N, 3], where distances over a town are those on the ground."""
    lon, lat = np.asarray(lon, float), np.asarray(lat, float)
    return np.column_stack(transformer(WGS84, "EPSG:4978").transform(lon, lat, np.zeros_like(lon)))


def lattice_cells(lon: Floats, lat: Floats, metres: float) -> NDArray[np.int64]:
    """Columns and rows [N, 2] in a lattice of squares that is the same everywhere. Each row has its own columns."""
    rows = np.floor(lat * METRES_PER_DEGREE / metres)
    return np.column_stack([np.floor(lon / _lattice_row(rows, metres)[1]), rows]).astype(np.int64)


def lattice_middles(cells: NDArray[np.int64], metres: float) -> tuple[Floats, Floats]:
    lat, width = _lattice_row(cells[:, 1], metres)
    return wrap((cells[:, 0] + 0.5) * width), lat


def _lattice_row(rows: NDArray, metres: float) -> tuple[Floats, Floats]:
    """Its middle latitude, and the degrees across a square."""
    lat = ((rows + 0.5) * metres / METRES_PER_DEGREE).clip(-89.99, 89.99)
    return lat, metres / METRES_PER_DEGREE / np.cos(np.radians(lat))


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
