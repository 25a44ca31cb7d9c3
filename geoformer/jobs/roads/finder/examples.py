"""Random crops of labelled imagery."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from data_pipelines.errors import InputError
from data_pipelines.networks.labelled import Labelled
from geoformer.jobs.roads.finder.model import FinderConfig
from geoformer.jobs.roads.finder.sheets import KNOWN, ROAD, VALID, cached_sheets
from geoformer.jobs.roads.finder.variation import occluded, recoloured
from geoformer.jobs.roads.splits import RoadData
from geoformer.runtime.tasks import Batch, Settings

_CROP, _VAL_CROP, _MOST_VAL_CROPS, _CELL = 256, 512, 64, 32
_HELD_OUT = 0.15  # of each sheet's width, when the config has no validation data
_ROAD_PREFERENCE = 10.0


class FinderExamples:
    def __init__(self, settings: Settings[FinderConfig, RoadData], folder: Path, progress: bool) -> None:
        data, resolution = settings.data, settings.model.resolution
        self.has_val = bool(data.val.images or data.val.labels)

        def sheets(split: str) -> Iterator[Labelled]:
            """A generator, so that no label is read for sheets that are cached."""
            yield from data.images(split, resolution)

        self.train = cached_sheets(sheets("train"), resolution, folder / "train")
        self.val = cached_sheets(sheets("val"), resolution, folder / "val") if self.has_val else self.train
        self.chances = [self._chances(self._sheet(path, "train")) for path in self.train]
        if not any((sheet[..., ROAD] & sheet[..., KNOWN]).any() for sheet in map(np.load, self.train)):
            raise InputError("data.train: the labels show no road on the images; check that they cover the same ground")
        if not any(self._sheet(path, "val")[..., KNOWN].any() for path in self.val):
            raise InputError("data.val: no labelled pixels are there to validate on; name some in the config")
        self.shares = np.array([each.sum() for each in self.chances]) / sum(each.sum() for each in self.chances)
        self.facts: dict[str, Any] = {"bands": "red, green, blue, or one grey band"}
        for split, paths in (("train", self.train), ("val", self.val)):
            pixels = sum(int(self._sheet(path, split)[..., KNOWN].sum()) for path in paths)
            self.facts[f"{split} km2"] = round(pixels * resolution**2 / 1e6, 2)

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        crops = self._crops(size, random, device)
        batch = _as_batch(crops)
        is_near_road = F.interpolate(F.max_pool2d(crops[:, ROAD, None], 12, 4, 4), scale_factor=4)
        is_off_road = crops[:, VALID, None] * (1 - is_near_road)
        return batch | {"picture": recoloured(occluded(batch["picture"], is_off_road, random), random)}

    def validation(self) -> Iterator[Batch]:
        crops = [
            (path, top, left)
            for path in self.val
            for top in range(0, self._sheet(path, "val").shape[0], _VAL_CROP)
            for left in range(0, self._sheet(path, "val").shape[1], _VAL_CROP)
            if self._sheet(path, "val")[top : top + _VAL_CROP : 4, left : left + _VAL_CROP : 4, KNOWN].any()
        ]
        crops = crops[:: math.ceil(len(crops) / _MOST_VAL_CROPS)]
        for start in range(0, len(crops), 4):
            squares = [(self._sheet(path, "val"), top, left) for path, top, left in crops[start : start + 4]]
            yield _as_batch(_cut(squares, _VAL_CROP, "cpu"))

    def _sheet(self, path: Path, split: str) -> NDArray[np.uint8]:
        sheet = np.load(path, mmap_mode="r")
        if self.has_val:
            return sheet
        return np.split(sheet, [math.ceil((1 - _HELD_OUT) * sheet.shape[1])], axis=1)[split == "val"]

    @staticmethod
    def _chances(sheet: NDArray[np.uint8]) -> NDArray[np.float64]:
        """How often each cell is a crop's centre: more often near roads, and seldom where a crop is mostly blank."""
        known = torch.from_numpy(sheet[..., KNOWN].astype(np.float32))[None]
        has_road = F.max_pool2d(known * torch.from_numpy(sheet[..., ROAD].copy()), _CELL, ceil_mode=True)
        cells = F.avg_pool2d(known, _CELL, ceil_mode=True)
        filled = F.avg_pool2d(F.pad(cells, (3, 3, 3, 3)), 7, 1)
        return (cells * filled**2 * (1 + _ROAD_PREFERENCE * has_road))[0].double().numpy()

    def _crops(self, count: int, random: np.random.Generator, device: torch.device) -> Tensor:
        """[count, 8, H, W], turned, mirrored and zoomed at random."""
        zoom = np.exp(random.uniform(-0.25, 0.2, count))
        angle = random.uniform(0, 2 * math.pi, count)
        cos = zoom * np.cos(angle)
        sin = zoom * np.sin(angle)
        mirror = random.choice([-1, 1], count)
        side = math.ceil(_CROP * (abs(cos) + abs(sin)).max()) + 2
        squares = []
        for at in random.choice(len(self.train), count, p=self.shares):
            chances = self.chances[at]
            cell = np.unravel_index(random.choice(chances.size, p=(chances / chances.sum()).ravel()), chances.shape)
            top, left = ((np.add(cell, random.random(2)) * _CELL).astype(int) - side // 2).tolist()
            squares.append((self._sheet(self.train[at], "train"), top, left))
        sources = _cut(squares, side, device)
        turns = np.array([[mirror * cos, -sin, 0 * cos], [mirror * sin, cos, 0 * cos]]).transpose(2, 0, 1)
        places = F.affine_grid(sources.new_tensor(turns * _CROP / side), [count, 1, _CROP, _CROP], align_corners=True)
        return F.grid_sample(sources, places, align_corners=False)


def _cut(squares: Sequence[tuple[NDArray[np.uint8], int, int]], side: int, device: torch.device | str) -> Tensor:
    """[B, 8, side, side] from sheets, tops and lefts; blank outside the sheets."""
    cut = torch.zeros(len(squares), side, side, KNOWN + 1, dtype=torch.uint8, pin_memory=str(device).startswith("cuda"))
    for square, (sheet, top, left) in zip(cut.numpy(), squares, strict=True):
        part = sheet[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
        square[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
    return cut.to(device).permute(0, 3, 1, 2).float()


def _as_batch(crops: Tensor) -> Batch:
    return {"picture": crops[:, :VALID], "valid": crops[:, VALID] > 0.99, "targets": crops[:, ROAD:]}
