"""Random crops of labelled imagery, varied so that the model also serves other cameras and seasons."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from data_pipelines.errors import InputError
from geoformer.jobs.roads.finder.model import FinderConfig
from geoformer.jobs.roads.finder.sheets import KNOWN, ROAD, VALID, cached_sheets
from geoformer.jobs.roads.splits import RoadData
from geoformer.runtime.tasks import Batch, Settings

_CROP, _VAL_CROP, _MOST_VAL_CROPS, _CELL = 256, 512, 64, 32
_HELD_OUT = 0.15  # of each sheet's width, when the config has no validation data
_ROAD_PREFERENCE = 10.0


class FinderExamples:
    def __init__(self, settings: Settings[FinderConfig, RoadData], folder: Path, progress: bool) -> None:
        data, resolution = settings.data, settings.model.resolution
        self.has_val = bool(data.val.images or data.val.labels)

        def sheets(split: str) -> Iterator[Any]:
            yield from data.images(split, resolution)

        self.train = cached_sheets(sheets("train"), resolution, folder / "train")
        self.val = cached_sheets(sheets("val"), resolution, folder / "val") if self.has_val else self.train
        self.chances = [self._chances(self._sheet(path, "train")) for path in self.train]
        if not any((sheet[..., ROAD] & sheet[..., KNOWN]).any() for sheet in map(np.load, self.train)):
            raise InputError("data.train: the labels show no road on the images; check that they cover the same ground")
        if not any(self._sheet(path, "val")[..., KNOWN].any() for path in self.val):
            raise InputError("data.val: no labelled pixels are there to validate on; name some in the config")
        self.shares = np.array([each.sum() for each in self.chances]) / sum(each.sum() for each in self.chances)
        areas = {
            f"{split} km2": round(
                sum(int(self._sheet(path, split)[..., KNOWN].sum()) for path in paths) * resolution**2 / 1e6, 2
            )
            for split, paths in (("train", self.train), ("val", self.val))
        }
        self.facts: dict[str, Any] = {"bands": "red, green, blue, or one grey band", **areas}

    def batch(self, size: int, random: np.random.Generator) -> Batch:
        crops = torch.stack([self._crop(random) for _ in range(size)])
        return _as_batch(crops) | {"picture": torch.stack([recoloured(crop[:VALID], random) for crop in crops])}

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
            cut = [_cut(self._sheet(path, "val"), top, left, _VAL_CROP) for path, top, left in crops[start : start + 4]]
            yield _as_batch(torch.stack(cut))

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

    def _crop(self, random: np.random.Generator) -> Tensor:
        """Turned, mirrored and zoomed at random."""
        at = random.choice(len(self.train), p=self.shares)
        chances = self.chances[at]
        cell = np.unravel_index(random.choice(chances.size, p=(chances / chances.sum()).ravel()), chances.shape)
        zoom, angle = math.exp(random.uniform(-0.25, 0.2)), random.uniform(0, 2 * math.pi)
        cos, sin, mirror = zoom * math.cos(angle), zoom * math.sin(angle), random.choice([-1, 1])
        side = math.ceil(_CROP * (abs(cos) + abs(sin))) + 2
        top, left = ((np.add(cell, random.random(2)) * _CELL).astype(int) - side // 2).tolist()
        turn = torch.tensor([[mirror * cos, -sin], [mirror * sin, cos]], dtype=torch.float32) * _CROP / side
        steps = torch.linspace(-1, 1, _CROP)
        places = steps[None, :, None] * turn[:, 0] + steps[:, None, None] * turn[:, 1]
        source = _cut(self._sheet(self.train[at], "train"), top, left, side)
        return F.grid_sample(source[None], places[None], align_corners=False)[0]


def recoloured(picture: Tensor, random: np.random.Generator) -> Tensor:
    """[3, H, W] from 0 to 255, as if in other light, from a coarser camera or in one band."""
    grey = np.tile(random.dirichlet([4, 6, 2]), (3, 1))
    saturation = 0 if random.random() < 0.15 else random.uniform(0.6, 1.4)
    mix = grey + saturation * (np.eye(3) - grey + random.normal(0, 0.05, (3, 3)))
    picture = (torch.from_numpy(mix / 255).float() @ picture.flatten(1)).view(picture.shape).clamp_(1e-3, 1)
    picture = picture.pow_(math.exp(random.uniform(-0.35, 0.35))).sub_(0.4).mul_(math.exp(random.uniform(-0.3, 0.3)))
    if random.random() < 0.06:  # dark asphalt on pale ground
        picture = picture.mean(dim=0).mul(-2).add(0.2) + picture
    if random.random() < 0.12:
        coarse = F.interpolate(picture[None], scale_factor=random.uniform(0.45, 0.7), mode="bilinear", antialias=True)
        picture = F.interpolate(coarse, picture.shape[1:], mode="bilinear")[0]
    return picture.add_(random.uniform(0.3, 0.5)).clamp_(0, 1).mul_(255)


def _cut(sheet: NDArray[np.uint8], top: int, left: int, side: int) -> Tensor:
    """[8, side, side], blank outside the sheet."""
    part = sheet[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    square = np.zeros((side, side, sheet.shape[2]), np.float32)
    square[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
    return torch.from_numpy(square).permute(2, 0, 1)


def _as_batch(crops: Tensor) -> Batch:
    return {"picture": crops[:, :VALID], "valid": crops[:, VALID] > 0.99, "targets": crops[:, ROAD:]}
