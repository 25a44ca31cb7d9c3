"""What every layer of the map has."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from affine import Affine
from numpy.typing import NDArray
from PIL import Image

from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84, transformer
from data_pipelines.grid import WEB_MERCATOR, Grid
from data_pipelines.tables import without_folders

type Bounds = tuple[float, float, float, float]
type Pixels = NDArray[np.uint8]

MOST_LATITUDE = 85.05
_TILE, _MOST_ZOOM = 256, 24
_EXPORTED_SIDE = 2048


@dataclass(frozen=True)
class View:
    """A picture's pixels in Web Mercator."""

    grid: Grid

    @classmethod
    def tile(cls, zoom: int, x: int, y: int) -> Self:
        if zoom > _MOST_ZOOM or max(x, y) >= 2**zoom:
            raise InputError(f"there is no tile {zoom}/{x}/{y}")
        return cls(Grid.of_web_tile(zoom, x, y, _TILE))

    @classmethod
    def over(cls, bounds: Sequence[float], side: int) -> Self:
        """Of west, south, east and north, with `side` pixels along the longer way."""
        lat = np.clip(bounds[1::2], -MOST_LATITUDE, MOST_LATITUDE)
        (left, right), (bottom, top) = transformer(WGS84, WEB_MERCATOR).transform(np.clip(bounds[::2], -180, 180), lat)
        if not (left < right and bottom < top):
            raise InputError("bounds are west, south, east and north")
        size = max(right - left, top - bottom) / side
        width, height = (max(round(metres / size), 1) for metres in (right - left, top - bottom))
        transform = Affine((right - left) / width, 0, left, 0, (bottom - top) / height, top)
        return cls(Grid(WEB_MERCATOR, transform, width, height))


class Layer:
    """One thing on the map. docs/viewer.md describes what each kind answers."""

    kind: str
    name: str
    bounds: Bounds

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name, "bounds": self.bounds}

    def draw(self, view: View) -> Pixels:
        """RGBA [H, W, 4]."""
        raise InputError(f"{self.name}: has no picture")

    def parts(self) -> list[Bounds]:
        """The places that have a picture, for an exported page."""
        return []

    def snapshot(self, queries: Sequence[str]) -> dict[str, Any]:
        """The answers that an exported page needs, by their addresses below the layer's."""
        parts = self.parts()
        side = max(256, round(_EXPORTED_SIDE / max(1, len(parts) / 4) ** 0.5))
        return {"pictures": [{"bounds": part, "url": data_url(self.draw(View.over(part, side)))} for part in parts]}


def encoded(pixels: Pixels, is_exact: bool = False) -> bytes:
    """As WebP."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "webp", quality=30 if is_exact else 85, lossless=is_exact, method=0)
    return file.getvalue()


def data_url(pixels: Pixels) -> str:
    return f"data:image/webp;base64,{base64.b64encode(encoded(pixels)).decode()}"


def bounds_of(grid: Grid) -> Bounds:
    """The whole round of longitudes for a grid that crosses 180 degrees."""
    west, south, east, north = transformer(grid.crs, WGS84).transform_bounds(*grid.outline.bounds)
    west, east = (west - 360, east - 360) if west >= 180 else (west, east)
    return (west, south, east, north) if west < east <= 180 else (-180, south, 180, north)


def around(bounds: Sequence[Bounds]) -> Bounds:
    west, south, east, north = zip(*bounds, strict=True)
    return min(west), min(south), max(east), max(north)


def shareable(table: pd.DataFrame) -> pd.DataFrame:
    """A page that is passed on should not tell where its maker keeps scenes."""
    return table.assign(scene=without_folders(table["scene"])) if "scene" in table else table
