"""Running the finder over a mosaic."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from affine import Affine

from data_pipelines.area import Area
from data_pipelines.errors import InputError
from data_pipelines.grid import Box, Grid
from data_pipelines.imagery.maps import Codes, Maps, encode
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.imagery.strips import keeping_strips
from geoformer.jobs.roads.finder.fast import load_finder
from geoformer.jobs.roads.scenes import resampled
from geoformer.runtime.hardware import choose_hardware
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.workers import Threads, Workers

type Vary = Callable[[torch.Tensor], torch.Tensor]

_WINDOW, _HALO, _ALIGNMENT = 1024, 32, 32  # pixels
_SHEET = 3072  # what is traced at once; larger than a window, since tracing needs a wide halo


@dataclass(frozen=True)
class Finder:
    """The model in `folder`, which takes pixels of `resolution` metres. It is loaded where a window is worked on."""

    folder: ModelFolder
    resolution: float
    device: str | None
    precision: str | None

    def map(
        self,
        mosaic: Mosaic,
        path: Path,
        area: Area | None = None,
        progress: bool = False,
        vary: Vary | None = None,
        workers: Workers | None = None,
    ) -> Maps:
        """Roads and junctions in pixels twice as wide as the model's. Windows already stored at `path` are kept.

        `vary` changes each picture [3, H, W] before the model sees it.
        """
        mosaic = resampled(mosaic, self.resolution)
        grid, workers = mosaic.grid, workers or Threads(self.device)
        boxes, sheets = (_windows(mosaic, side, area) for side in (_WINDOW, _SHEET))
        half = Grid(grid.crs, grid.transform @ Affine.scale(2), *_halved(grid.box)[2:])
        maps, marks = Maps.create(path, half, [_halved(box) for box in sheets], layers=2), path.with_suffix(".done")
        marks.touch()
        pending = boxes[marks.stat().st_size :]
        with keeping_strips(), progress_bar("Finding roads", len(pending), progress) as advance:
            work = partial(self._codes, MosaicReader(mosaic).measure_stretch(), vary)
            jobs = ((mosaic.near(_with_halo(box, grid)), box) for box in pending)
            for codes, box in zip(workers.map(work, jobs), pending, strict=True):
                if codes is not None:
                    maps.write(_halved(box), codes)
                with marks.open("a") as file:
                    file.write("0" if codes is None else "1")
                advance(1)
        if boxes and "1" not in marks.read_text():
            raise InputError(f"{mosaic.scenes[0].name}: is all nodata, or plain black or white")
        return maps

    def _codes(self, stretch: Stretch | None, vary: Vary | None, job: tuple[Mosaic, Box]) -> Codes | None:
        """None for a window with no data. Reading is part of the work, so one core reads while another computes."""
        mosaic, box = job
        left, top, _, _ = seen = _with_halo(box, mosaic.grid)
        picture, valid = MosaicReader(mosaic).picture(seen, stretch)
        if not valid.any():
            return None
        device, precision = choose_hardware(self.device, self.precision)
        pixels, mask = torch.from_numpy(picture).to(device), torch.from_numpy(valid).to(device)
        model = load_finder(self.folder, device, precision)
        chances = model.probabilities((vary(pixels.float()) if vary else pixels)[None], mask[None])[0]
        x0, y0, x1, y1 = _halved((box[0] - left, box[1] - top, box[2] - left, box[3] - top))
        return encode(chances.cpu().numpy(), valid[::2, ::2] & valid[1::2, 1::2])[:, y0:y1, x0:x1]


def _windows(mosaic: Mosaic, side: int, area: Area | None) -> list[Box]:
    boxes = mosaic.grid.even_windows(side, _ALIGNMENT)
    is_wanted = np.array([bool(scenes) for scenes in mosaic.scenes_under(boxes)])
    if area:
        is_wanted &= area.intersects(mosaic.grid.footprints(boxes))
    return [box for box, wanted in zip(boxes, is_wanted, strict=True) if wanted]


def _with_halo(box: Box, grid: Grid) -> Box:
    left, top, right, bottom = grid.around(box, _HALO)
    return left, top, right + (left - right) % _ALIGNMENT, bottom + (top - bottom) % _ALIGNMENT


def _halved(box: Box) -> Box:
    return box[0] // 2, box[1] // 2, max(box[2] // 2, 1), max(box[3] // 2, 1)
