"""Running the finder over a mosaic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from affine import Affine

from data_pipelines.area import Area
from data_pipelines.errors import InputError
from data_pipelines.grid import Box, Grid
from data_pipelines.imagery.maps import Maps, encode
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.stretch import Stretch
from geoformer.jobs.roads.finder.model import RoadFinder
from geoformer.jobs.roads.scenes import resampled
from geoformer.runtime.batches import map_batches
from geoformer.runtime.progress import progress_bar

_WINDOW, _HALO, _ALIGNMENT = 1024, 32, 32  # pixels
_SHEET = 3072  # what is traced at once; larger than a window, since tracing needs a wide halo
_WINDOWS_AT_ONCE = 16


@dataclass(frozen=True)
class Finder:
    model: RoadFinder
    device: torch.device

    @property
    def resolution(self) -> float:
        return self.model.config.resolution

    def map(
        self,
        mosaic: Mosaic,
        path: Path,
        area: Area | None = None,
        progress: bool = False,
        vary: Callable[[torch.Tensor], torch.Tensor] | None = None,
    ) -> Maps:
        """Roads and junctions in pixels twice as wide as the model's. Windows already stored at `path` are kept.

        `vary` changes each picture [3, H, W] before the model sees it.
        """
        mosaic = resampled(mosaic, self.resolution)
        grid = mosaic.grid
        boxes, sheets = (_windows(mosaic, side, area) for side in (_WINDOW, _SHEET))
        half = Grid(grid.crs, grid.transform @ Affine.scale(2), *_halved(grid.box)[2:])
        maps, marks = Maps.create(path, half, [_halved(box) for box in sheets], layers=2), path.with_suffix(".done")
        has_data = [mark == "1" for mark in marks.read_text()] if marks.exists() else []
        with MosaicReader(mosaic) as reader, progress_bar("Finding roads", len(boxes), progress) as advance:
            work = partial(self._map_windows, mosaic, reader.measure_stretch(), maps, vary)
            advance(len(has_data))
            for group in _groups(boxes[len(has_data) :]):
                found = [each for part in map_batches(work, group, self.device, 1) for each in part]
                with marks.open("a") as file:
                    file.write("".join(str(int(each)) for each in found))
                has_data += found
                advance(len(group))
        if boxes and not any(has_data):
            raise InputError(f"{mosaic.scenes[0].name}: is all nodata, or plain black or white")
        return maps

    def _map_windows(
        self,
        mosaic: Mosaic,
        stretch: Stretch | None,
        maps: Maps,
        vary: Callable[[torch.Tensor], torch.Tensor] | None,
        boxes: Sequence[Box],
    ) -> list[bool]:
        """Whether each window has data. Reading is part of the work, so that one core reads while another computes."""
        found = []
        for box in boxes:
            left, top = max(box[0] - _HALO, 0), max(box[1] - _HALO, 0)
            right, bottom = min(box[2] + _HALO, mosaic.grid.width), min(box[3] + _HALO, mosaic.grid.height)
            seen = left, top, right + (left - right) % _ALIGNMENT, bottom + (top - bottom) % _ALIGNMENT
            with MosaicReader(mosaic) as reader:
                picture, valid = reader.picture(seen, stretch)
            found.append(bool(valid.any()))
            if found[-1]:
                pixels, mask = torch.from_numpy(picture).to(self.device), torch.from_numpy(valid).to(self.device)
                chances = self.model.probabilities((vary(pixels.float()) if vary else pixels)[None], mask[None])[0]
                has_data = valid[::2, ::2] & valid[1::2, 1::2]
                x0, y0, x1, y1 = _halved((box[0] - left, box[1] - top, box[2] - left, box[3] - top))
                maps.write(_halved(box), encode(chances.cpu().numpy(), has_data)[:, y0:y1, x0:x1])
        return found


def _windows(mosaic: Mosaic, side: int, area: Area | None) -> list[Box]:
    boxes = mosaic.grid.even_windows(side, _ALIGNMENT)
    is_wanted = np.array([bool(scenes) for scenes in mosaic.scenes_under(boxes)])
    if area:
        is_wanted &= area.intersects(mosaic.grid.footprints(boxes))
    return [box for box, wanted in zip(boxes, is_wanted, strict=True) if wanted]


def _halved(box: Box) -> Box:
    return box[0] // 2, box[1] // 2, max(box[2] // 2, 1), max(box[3] // 2, 1)


def _groups(boxes: Sequence[Box]) -> Iterator[list[Box]]:
    remaining = iter(boxes)
    while group := list(islice(remaining, _WINDOWS_AT_ONCE)):
        yield group
