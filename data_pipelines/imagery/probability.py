"""Masks and probability rasters, however they are stored, as values from 0 to 1."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError, attempt
from data_pipelines.grid import Box, overlap
from data_pipelines.imagery.colour import AS_THEY_ARE
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.opening import Sources, offering_resolution, open_scenes
from data_pipelines.imagery.reader import Mask, MosaicReader
from data_pipelines.imagery.scene import Colour, ReadOptions, Scene

MASK = "mask"
"""The description of a mask's colour."""

_WINDOW = 2048
_FULL_SCALES = (1, 255, 1000, 10_000, 65_535)
_MOST_CLASSES = 32


def open_masks(sources: Sources, options: ReadOptions) -> tuple[list[Mosaic], list[InputError]]:
    """Mosaics for `ProbabilityReader`, and why each of the other inputs cannot be read."""
    scenes, failures = open_scenes(sources, options)
    failures = offering_resolution(failures)
    masks = [mask for scene in scenes if (mask := attempt(failures, _as_mask, scene))]
    return group_mosaics(masks), failures


def _as_mask(scene: Scene) -> Scene:
    bands = scene.colour.bands if scene.colour else scene.bands
    if len(bands) not in (1, 3):
        raise InputError(f"{scene.name}: a mask has one band or three, not {len(bands)}; choose one with --bands")
    # A palette and a nodata value of 0 are there for display: the background is known to hold no road.
    bands = tuple(replace(band, palette=None, nodata=band.nodata or None) for band in bands)
    return replace(scene, date=None, colour=Colour(bands, AS_THEY_ARE, MASK))


class ProbabilityReader(MosaicReader):
    """Reads a mosaic from `open_masks`."""

    def windows(self) -> list[Box]:
        """Boxes that cover the scenes."""
        return [box for cell in self.mosaic.cells(_WINDOW, _WINDOW) if (box := overlap(cell, self.mosaic.grid.box))]

    def probabilities(self, box: Box) -> tuple[NDArray[np.float32], Mask]:
        """[H, W], 0 where there is no data, and where there is."""
        stored, valid = self.stored(box)
        return np.divide(stored, self.full_scale, dtype=np.float32).clip(0, 1), valid

    def stored(self, box: Box) -> tuple[NDArray, Mask]:
        """The brightest band, so that roads of any colour on black will do."""
        values, valid = self.values(box, with_margins=True)
        return values.max(axis=0), valid

    @cached_property
    def full_scale(self) -> float:
        """The stored value that means certain. It takes a pass over the whole mosaic."""
        name = self.mosaic.scenes[0].name
        low = np.inf
        high = -np.inf
        levels = set[float]()
        for box in self.windows():
            stored, valid = self.stored(box)
            if len(shown := stored[valid]):
                low, high = min(low, float(shown.min())), max(high, float(shown.max()))
                if len(levels) <= _MOST_CLASSES:
                    levels.update(np.unique(shown[shown != 0])[: _MOST_CLASSES + 1].tolist())
        if low > high:
            raise InputError(f"{name}: is all nodata")
        if low < -0.01 or high > _FULL_SCALES[-1]:
            raise InputError(f"{name}: values from {low:g} to {high:g} are no probabilities; scale them from 0 to 1")
        if high <= 1.01:
            return 1
        if len(levels) == 1 or high == 100:
            return high
        if high <= _MOST_CLASSES and all(level % 1 == 0 for level in levels):
            raise InputError(f"{name}: looks like a map of classes up to {high:g}; save one class as a mask of 0 and 1")
        return next(scale for scale in _FULL_SCALES if high <= scale)
