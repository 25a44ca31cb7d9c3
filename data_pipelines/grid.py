"""Where a raster's pixels lie."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS

from data_pipelines.geodesy import EARTH, WGS84, Floats, is_geographic, polygons_from_corners, transformer, wrap

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels; right and bottom are outside."""

_CORNERS = ((0, 0), (0, 1), (1, 1), (1, 0))
_WEB_MERCATOR_WIDTH = 2 * math.pi * 6378137

WEB_MERCATOR = "EPSG:3857"
LOCAL = ""
"""The CRS of a grid in metres that has no place on the Earth."""


@dataclass(frozen=True)
class Grid:
    """A CRS, a geotransform that may be rotated or mirrored, and a size in pixels."""

    crs: str
    transform: Affine
    width: int
    height: int

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Grid:
        return cls(fields["crs"], Affine(*fields["transform"]), fields["width"], fields["height"])

    @classmethod
    def of_web_tile(cls, zoom: int, x: int, y: int, pixels: int) -> Grid:
        """Rows are counted from the north."""
        side, half = _WEB_MERCATOR_WIDTH / 2**zoom, _WEB_MERCATOR_WIDTH / 2
        transform = Affine(side / pixels, 0, x * side - half, 0, -side / pixels, half - y * side)
        return cls(WEB_MERCATOR, transform, pixels, pixels)

    def to_json(self) -> dict[str, Any]:
        return {"crs": self.crs, "transform": list(self.transform)[:6], "width": self.width, "height": self.height}

    @property
    def box(self) -> Box:
        return 0, 0, self.width, self.height

    @property
    def outline(self) -> shapely.Polygon:
        """In the grid's CRS."""
        return shapely.Polygon([self.transform @ (x * self.width, y * self.height) for x, y in _CORNERS])

    @cached_property
    def resolution(self) -> tuple[float, float]:
        """A pixel's width and height in ground metres, at the grid's centre."""
        if self.crs == LOCAL:
            return abs(self.transform.a), abs(self.transform.e)
        lon, lat = self.lonlat(
            self.width / 2 + np.array([-0.5, 0, 0.5, 0]), self.height / 2 + np.array([0, -0.5, 0, 0.5])
        )
        across, down = EARTH.inv(lon[:2], lat[:2], lon[2:], lat[2:])[2]
        return float(across), float(down)

    @property
    def pixel_size(self) -> float:
        """The side in metres of a square with a pixel's area."""
        return math.sqrt(math.prod(self.resolution))

    @property
    def anchor(self) -> tuple[int, int]:
        """The first pixel's column and row counted from the CRS's origin, which all adjoining grids share."""
        column, row = ~self.transform @ (0, 0)
        # Origins often lie on whole or half pixels, so round where float noise cannot tip the result.
        return math.floor(0.37 - column), math.floor(0.37 - row)

    @property
    def crs_name(self) -> str:
        crs = CRS(self.crs)
        return ":".join(authority) if (authority := crs.to_authority()) else crs.name

    def lonlat(self, columns: ArrayLike, rows: ArrayLike) -> tuple[Floats, Floats]:
        """WGS 84 positions of points in pixel coordinates, where (0, 0) is the first pixel's outer corner."""
        points: Any = np.asarray(columns), np.asarray(rows)
        lon, lat = transformer(self.crs, WGS84).transform(*self.transform @ points)
        return wrap(lon), np.asarray(lat)

    def pixels(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        """The inverse of `lonlat`."""
        x, y = transformer(WGS84, self.crs).transform(np.asarray(lon), np.asarray(lat))
        if is_geographic(self.crs):
            x = wrap(x, around=(self.transform @ (self.width / 2, self.height / 2))[0])
        return ~self.transform @ (x, y)

    def footprints(self, boxes: ArrayLike) -> NDArray[np.object_]:
        """WGS 84 polygons of pixel boxes [N, 4]."""
        boxes = np.asarray(boxes)
        return polygons_from_corners(*self.lonlat(boxes[:, [0, 0, 2, 2]], boxes[:, [1, 3, 3, 1]]))

    def to_pixels(self, geometries: ArrayLike) -> NDArray[np.object_]:
        """WGS 84 geometries in pixel coordinates."""
        return shapely.transform(geometries, self.pixels, interleaved=False)

    def box_of(self, other: Grid) -> Box:
        """The pixels of this grid that a grid with the same CRS and rotation covers."""
        to_ours = ~self.transform @ other.transform
        columns, rows = zip(to_ours @ (0, 0), to_ours @ (other.width, other.height), strict=True)
        return round(min(columns)), round(min(rows)), round(max(columns)), round(max(rows))

    def cropped(self, box: Box) -> Grid:
        """The grid of `box`, which may reach outside this one."""
        left, top, right, bottom = box
        return Grid(self.crs, self.transform @ Affine.translation(left, top), right - left, bottom - top)

    def around(self, box: Box, margin: int) -> Box:
        """One of its boxes with `margin` pixels of context on each side, as far as the grid goes."""
        left, top, right, bottom = box
        right, bottom = min(right + margin, self.width), min(bottom + margin, self.height)
        return max(left - margin, 0), max(top - margin, 0), right, bottom

    def coarsened(self, factor: int) -> Grid:
        """The same ground in pixels `factor` times as wide."""
        width, height = (max(1, round(side / factor)) for side in (self.width, self.height))
        return Grid(self.crs, self.transform @ Affine.scale(factor), width, height)

    def resampled(self, metres: float) -> Grid:
        """The same ground in pixels of about `metres`. A side that is within 5% of that is left as it is."""
        width, height = (
            pixels if abs(size / metres - 1) < 0.05 else max(1, round(pixels * size / metres))
            for pixels, size in zip((self.width, self.height), self.resolution, strict=True)
        )
        return self.resized(width, height)

    def resized(self, width: int, height: int) -> Grid:
        """The same ground in so many pixels."""
        return Grid(self.crs, self.transform @ Affine.scale(self.width / width, self.height / height), width, height)

    def to_metres(self, geometries: ArrayLike) -> NDArray[np.object_]:
        """Geometries in the grid's CRS, in ground metres right of and below its corner."""
        return shapely.transform(
            geometries, lambda xy: np.column_stack(~self.transform @ tuple(xy.T)) * self.resolution
        )

    def from_metres(self, geometries: ArrayLike) -> NDArray[np.object_]:
        """The inverse of `to_metres`."""
        return shapely.transform(
            geometries, lambda xy: np.column_stack(self.transform @ tuple((xy / self.resolution).T))
        )

    def even_windows(self, most: int, unit: int = 1) -> list[Box]:
        """Boxes of much the same size and at most `most` pixels a side that cover the grid. Cuts divide by `unit`."""
        across, down = (
            list(pairwise([*range(0, side, unit * math.ceil(side / math.ceil(side / most) / unit)), side]))
            for side in (self.width, self.height)
        )
        return [(left, top, right, bottom) for top, bottom in down for left, right in across]

    def upright(self) -> Grid:
        """The same pixels with the rows in the order that shows the ground unmirrored."""
        if self.transform.determinant < 0:
            return self
        return replace(self, transform=self.transform @ Affine(1, 0, 0, 0, -1, self.height))


def overlap(first: Box, second: Box) -> Box | None:
    """The pixels in both boxes, if there are any."""
    left, top = max(first[0], second[0]), max(first[1], second[1])
    right, bottom = min(first[2], second[2]), min(first[3], second[3])
    return (left, top, right, bottom) if left < right and top < bottom else None


def hull(boxes: ArrayLike) -> Box:
    """The smallest box that holds all of `boxes` [N, 4]."""
    corners = np.asarray(boxes)
    (left, top), (right, bottom) = corners.min(axis=0)[:2], corners.max(axis=0)[2:]
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def slices(box: Box, within: Box) -> tuple[slice, slice]:
    """The rows and columns that `box` takes up in an array of the pixels of `within`."""
    return slice(box[1] - within[1], box[3] - within[1]), slice(box[0] - within[0], box[2] - within[0])
