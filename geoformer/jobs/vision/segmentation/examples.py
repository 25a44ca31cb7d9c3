"""Crops of labelled sheets."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.grid import overlap, slices
from data_pipelines.imagery.stacks import Stack
from data_pipelines.labels.sheets import CELL, Sheet
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.segmentation.model import Segmenter, SegmenterConfig
from geoformer.jobs.vision.segmentation.preparing import prepare
from geoformer.jobs.vision.segmentation.settings import SceneData
from geoformer.jobs.vision.segmentation.windows import blank, years_of
from geoformer.jobs.vision.sources import imagery_of
from geoformer.jobs.vision.symmetries import turn_pixels
from geoformer.runtime.tasks import Batch, Settings

_VALIDATION_BATCHES, _VALIDATION_BATCH = 6, 8


class _Cells:
    """A split's labelled cells. Those with rare classes are drawn more often, by the root of their rarity."""

    def __init__(self, sheets: list[Sheet], split: str, codes: list[int]) -> None:
        found = [sheet.amounts(split, codes) for sheet in sheets]
        self.split, self.places = split, np.vstack([cells for cells, _ in found])
        if not len(self.places):
            raise InputError(f"no labels are left for the split {split}; label more ground, or set data.{split}")
        self.sheets = np.repeat(range(len(sheets)), [len(cells) for cells, _ in found])
        amounts = np.vstack([each for _, each in found])
        self.pixels = amounts.sum(axis=0)
        self.chances = np.cumsum(amounts @ self.pixels.clip(min=1) ** -0.5)


class CropExamples:
    def __init__(self, settings: Settings[SegmenterConfig, SceneData], folder: Path, progress: bool) -> None:
        self.prepared, self.size = prepare(settings.data, ("train", "val"), folder), 0
        self.sheets, self.codes = self.prepared.sheets, list(self.prepared.classes)
        self.train, self.val = (_Cells(self.sheets, split, self.codes) for split in ("train", "val"))
        self.is_dated = all(sheet.years for sheet in self.sheets) and len(self.sheets[0].pixels) > 1
        self.facts = {"train_pixels": self.train.pixels.tolist(), "val_pixels": self.val.pixels.tolist()}

    def tailored(self, network: Segmenter) -> Segmenter:
        known, random = self.prepared.imagery, np.random.default_rng(0)
        self.size = network.encoder.size
        crops = self._crops(self.train, 64, random)
        by_band = crops["pixels"].movedim(2, 0)
        samples = by_band[:, (crops["labels"] >= 0)[:, None].expand(by_band.shape[1:])]
        imagery = imagery_of(Stack(known.bands, known.is_picture), samples[:, ::7].numpy(), known.resolution, self.size)
        facts = {"names": tuple(self.prepared.classes.values()), "codes": tuple(self.codes), "is_dated": self.is_dated}
        return adapting.tailored(network, imagery, dates=crops["pixels"].shape[1], **facts)

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        return {name: values.to(device) for name, values in self._crops(self.train, size, random).items()}

    def validation(self) -> Iterable[Batch]:
        random = np.random.default_rng(0)
        return (self._crops(self.val, _VALIDATION_BATCH, random) for _ in range(_VALIDATION_BATCHES))

    def calibration(self) -> Batch:
        return self._crops(self.train, 16, np.random.default_rng(1))

    def _crops(self, cells: _Cells, count: int, random: np.random.Generator) -> Batch:
        crops = []
        for cell in np.searchsorted(cells.chances, random.random(count) * cells.chances[-1]):
            sheet, symmetry = self.sheets[cells.sheets[cell]], int(random.integers(8))
            corner = cells.places[cell] * CELL - random.integers(max(1, self.size - CELL), size=2)
            layers = (turn_pixels(torch.from_numpy(each), symmetry) for each in self._crop(sheet, cells.split, corner))
            crops.append((*layers, years_of(sheet.years, len(sheet.pixels), self.is_dated)))
        return dict(zip(("pixels", "labels", "years"), map(torch.stack, zip(*crops, strict=True)), strict=True))

    def _crop(self, sheet: Sheet, split: str, corner: NDArray) -> tuple[NDArray, NDArray]:
        """Within the sheet, or else padded with no data."""
        stored = sheet.pixels
        top, left = corner.clip(max=np.subtract(stored.shape[2:], self.size)).clip(min=0).tolist()
        box = left, top, left + self.size, top + self.size
        part = overlap(box, sheet.grid.box) or box
        pixels = blank(stored, (self.size, self.size))
        labels = np.full((self.size, self.size), -1)
        pixels[..., *slices(part, box)] = stored[..., *slices(part, sheet.grid.box)]
        labels[slices(part, box)] = sheet.labels(split, self.codes, part)
        return pixels, labels
