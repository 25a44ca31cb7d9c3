"""Running the segmenter over whole scenes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_pipelines.area import Area
from data_pipelines.errors import InputError
from data_pipelines.grid import Box, hull, overlap, slices
from data_pipelines.imagery.series import Series
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.inputs import Matched
from geoformer.jobs.vision.segmentation.model import Segmenter
from geoformer.jobs.vision.segmentation.windows import weighted_chances, window_groups, years_of
from geoformer.jobs.vision.surfaces import Legend, Run, Surface

_GROUP = 4  # windows a side that are read and stored together


@dataclass(frozen=True)
class PixelModel:
    model: Segmenter

    @property
    def imagery(self) -> Imagery:
        return self.model.config.imagery

    @property
    def legend(self) -> Legend:
        return Legend("class", self.model.config.names, self.model.config.codes)

    def surfaces(self, scenes: Sequence[Matched], area: Area | None, run: Run) -> list[Surface]:
        groups = [self._groups(scene.for_model, area) for scene in scenes]
        places = list(zip(scenes, groups, strict=True))
        paths = iter(run([(scene.for_model.near(hull(each)), each) for scene, own in places for each in own]))
        return [
            Surface(scene.given, scene.for_model.grid, self._reader([(hull(each), next(paths)) for each in own]), True)
            for scene, own in places
        ]

    def _groups(self, series: Series, area: Area | None) -> list[list[Box]]:
        if self.model.config.is_dated and not series.years:
            raise InputError(f"{series.name}: the model needs each image's date, in its metadata or its name")
        groups = window_groups(series.grid.width, series.grid.height, self.model.encoder.size, _GROUP)
        hulls = list(map(hull, groups))
        is_wanted = np.array(list(map(bool, series.mosaics[0].scenes_under(hulls))))
        if area:
            is_wanted &= area.intersects(series.grid.footprints(hulls))
        return [windows for windows, wanted in zip(groups, is_wanted, strict=True) if wanted]

    def work(self, job: tuple[Series, list[Box]]) -> NDArray:
        (series, windows), config = job, self.model.config
        years = years_of(series.years, config.dates, config.is_dated)
        return weighted_chances(self.model, *series.read(hull(windows)), years, windows).half().numpy()

    def _reader(self, parts: Sequence[tuple[Box, Path]]) -> Callable[[Box], Tensor]:
        tree = shapely.STRtree([shapely.box(*stored) for stored, _ in parts])

        def summed(box: Box) -> Tensor:
            total = torch.zeros(len(self.model.config.names), box[3] - box[1], box[2] - box[0])
            for stored, path in (parts[at] for at in sorted(tree.query(shapely.box(*box)))):
                if shared := overlap(stored, box):
                    chances = np.load(path, mmap_mode="c")[:, *slices(shared, stored)]
                    total[:, *slices(shared, box)] += torch.from_numpy(chances)
            return total

        return summed
