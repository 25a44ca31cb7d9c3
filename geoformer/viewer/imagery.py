"""Scenes on the map, in the colours that the models see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from rasterio.enums import Resampling
from rasterio.warp import reproject

from data_pipelines.grid import Grid, hull, overlap
from data_pipelines.imagery.gdal import WARNING_FILTERS
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.stretch import Stretch
from geoformer.viewer.layers import Bounds, Layer, Pixels, View, around, bounds_of

_MOST_FILES, _MOST_PARTS = 200, 64
_UNREAD = (150, 160, 170, 150)


@dataclass
class Sheet:
    """A mosaic that is opened when it is first seen. `open` gives None if its files have gone."""

    grid: Grid
    open: Callable[[], tuple[Mosaic, Stretch | None] | None]

    @classmethod
    def of(cls, mosaic: Mosaic) -> Sheet:
        return cls(mosaic.grid, lambda: (mosaic, MosaicReader(mosaic).measure_stretch()))

    @cached_property
    def opened(self) -> tuple[Mosaic, Stretch | None] | None:
        return self.open()


class Imagery(Layer):
    """Where a picture would take too many files, or they have gone, it shows only that there is imagery."""

    kind = "imagery"

    def __init__(self, name: str, sheets: Sequence[Sheet]) -> None:
        self.name, self.sheets = name, sheets
        self._parts = [bounds_of(sheet.grid) for sheet in sheets]
        self.bounds = around(self._parts or [(0, 0, 0, 0)])
        self._tree = shapely.STRtree([shapely.box(*part) for part in self._parts])

    def parts(self) -> list[Bounds]:
        return self._parts if len(self._parts) <= _MOST_PARTS else [self.bounds]

    def draw(self, view: View) -> Pixels:
        canvas = np.zeros((view.grid.height, view.grid.width, 4), np.uint8)
        seen = sorted(self._tree.query(shapely.box(*bounds_of(view.grid))))
        for at in seen:
            if (pixels := _drawn(self.sheets[at], self._parts[at], view, len(seen) <= _MOST_FILES)) is not None:
                np.copyto(canvas, pixels, where=pixels[..., 3:] > canvas[..., 3:])
        return canvas


def _drawn(sheet: Sheet, bounds: Bounds, view: View, may_read: bool) -> Pixels | None:
    opened = sheet.opened if may_read else None
    grid = opened[0].grid if opened else sheet.grid
    # Far from a sheet its CRS means nothing, so only the part of the view that is over it is projected.
    shared = shapely.box(*bounds).intersection(shapely.box(*bounds_of(view.grid)))
    if not shared.area:
        return None
    corners = shapely.bounds(grid.to_pixels(shared.segmentize(shared.length / 32)))
    factor = max(1, math.floor(view.grid.pixel_size / grid.pixel_size))
    if not np.isfinite(corners).all():
        return None
    if not (box := overlap(hull([(corners + np.multiply([-2, -2, 2, 2], factor)).round()]), grid.box)):
        return None
    small = grid.cropped(box).coarsened(factor)
    if opened and len(opened[0].scenes_under([box])[0]) <= _MOST_FILES:
        picture, valid = MosaicReader(Mosaic(opened[0].scenes, small)).picture(small.box, opened[1])
        source = np.concatenate([picture, valid[None] * np.uint8(255)])
    else:
        source = np.tile(np.array(_UNREAD, np.uint8)[:, None, None], (1, small.height, small.width))
    target = np.zeros((4, view.grid.height, view.grid.width), np.uint8)
    frames = {"src_transform": small.transform, "src_crs": small.crs, "dst_transform": view.grid.transform}
    # The source is averaged down already. Told that it is to scale, GDAL blends four pixels and not a wider kernel.
    frames |= {"dst_crs": view.grid.crs, "XSCALE": 1, "YSCALE": 1}
    with WARNING_FILTERS:  # rasterio silences its own warnings about arrays
        reproject(source, target, resampling=Resampling.bilinear, **frames)
    return target.transpose(1, 2, 0)
