"""One piece of ground at one or more dates, on one grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.grid import Box, Grid, overlap
from data_pipelines.imagery.gdal import opened
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.pairing import pair_by_name
from data_pipelines.imagery.reader import Mask, MosaicReader
from data_pipelines.imagery.scene import Scene
from data_pipelines.imagery.stacks import Stack, level_of, read_stack, scaled

_SAMPLE_WINDOWS = 16
_FURTHEST_LEVEL = 30  # times the model's


@dataclass(frozen=True)
class Series:
    """`mosaics` from the earliest to the latest."""

    mosaics: tuple[Mosaic, ...]

    @property
    def grid(self) -> Grid:
        return self.mosaics[0].grid

    @property
    def name(self) -> str:
        return self.mosaics[0].scenes[0].name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def years(self) -> list[float] | None:
        """Since the first date, if all are known and differ."""
        days = [date.toordinal() for mosaic in self.mosaics if (date := mosaic.scenes[0].date)]
        return [(day - days[0]) / 365.25 for day in days] if len({*days}) == len(self.mosaics) else None

    @property
    def output_grid(self) -> Grid:
        """With no CRS, `grid` is made up; a result must lie where the file does in a GIS."""
        if self.grid.crs:
            return self.grid
        with opened(self.mosaics[0].scenes[0].bands[0].path) as dataset:
            return replace(self.grid, transform=dataset.transform)

    def on(self, grid: Grid) -> Series:
        """Read in the pixels of another grid with the same CRS and rotation."""
        return Series(tuple(Mosaic(mosaic.scenes, grid) for mosaic in self.mosaics))

    def near(self, box: Box) -> Series:
        """See `Mosaic.near`."""
        return Series(tuple(mosaic.near(box) for mosaic in self.mosaics))

    def without(self, path: str) -> Series | None:
        """On the same grid, less the scenes that have that file. None if a date is left with no scene."""
        left = [tuple(scene for scene in mosaic.scenes if path not in scene.files) for mosaic in self.mosaics]
        return Series(tuple(Mosaic(scenes, self.grid) for scenes in left)) if all(left) else None

    def read(self, box: Box, with_margins: bool = False) -> tuple[NDArray, Mask]:
        """Values [dates, bands, H, W] as `read_stack` gives them, and where all dates have data."""
        layers = [read_stack(mosaic, box, with_margins) for mosaic in self.mosaics]
        if len(layers) == 1:
            return layers[0][0][None], layers[0][1]
        return np.stack([values for values, _ in layers]), np.all([valid for _, valid in layers], axis=0)

    def at_level(self, stack: Stack, usual: float) -> Series:
        """With values on the scale of those whose mean size is `usual`, or else refused."""
        if stack.is_picture:
            return self
        mosaics = []
        for mosaic in self.mosaics:
            level = measure_level(mosaic)
            gain = stack.gain(level, usual)
            if level and not 1 / _FURTHEST_LEVEL < level * gain / usual < _FURTHEST_LEVEL:
                raise InputError(
                    f"{mosaic.scenes[0].name}: its values are about {level:.3g}, and the model's about {usual:.3g}; "
                    "give it the scale of the training data"
                )
            mosaics.append(Mosaic(tuple(scaled(scene, gain) for scene in mosaic.scenes), mosaic.grid))
        return Series(tuple(mosaics))


def measure_level(mosaic: Mosaic) -> float:
    """`level_of` a fixed sample of windows."""
    levels = MosaicReader(mosaic).sample(level_of, _SAMPLE_WINDOWS)
    return float(np.mean(levels)) if levels else 0.0


def series_of(dates: Sequence[Sequence[Scene]], joins: bool) -> Iterator[Series]:
    """From the scenes of each date. Adjoining scenes of the first are one series if `joins`.

    Scenes with a CRS are paired by place, and others by name. Dates that the files give must be in order.
    """
    first, *later = dates
    placed = [scene for scene in first if joins and scene.grid.crs]
    alone = [Mosaic.of([scene]) for scene in first if not (joins and scene.grid.crs)]
    names = [scene.name for scene in first]
    pairs = [pair_by_name(names, [scene.name for scene in scenes]) for scenes in later]
    partners = [dict(zip(names, pair, strict=True)) if pair else {} for pair in pairs]
    for mosaic in group_mosaics(placed) + alone:
        series = Series((mosaic, *(_over(mosaic, *each) for each in zip(later, partners, strict=True))))
        if (years := series.years) and years != sorted(years):
            days = ", ".join(str(each.scenes[0].date) for each in series.mosaics)
            raise InputError(f"{series.name}: the dates are {days}; give the earliest first, or put them in the names")
        yield series


def _over(mosaic: Mosaic, scenes: Sequence[Scene], partners: dict[str, int]) -> Mosaic:
    grid, name = mosaic.grid, mosaic.scenes[0].name
    if grid.crs:
        near = [each for each in scenes if each.grid.crs == grid.crs and overlap(grid.box_of(each.grid), grid.box)]
        if not near:
            raise InputError(f"{name}: no image of a later date covers it in its CRS, {grid.crs_name}")
        return Mosaic(tuple(near), grid)
    if name not in partners or scenes[partners[name]].grid != grid:
        raise InputError(f"{name}: without a CRS, each date needs one image that is named like it and as large")
    return Mosaic((scenes[partners[name]],), grid)
