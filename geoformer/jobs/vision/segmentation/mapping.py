"""Running the segmenter over whole scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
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
from geoformer.jobs.vision.surfaces import Legend, Surface
from geoformer.jobs.vision.walking import Walk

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

    def surfaces(self, scenes: Sequence[Matched], area: Area | None, walk: Walk) -> list[Surface]:
        groups = [self._groups(scene.for_model, area) for scene in scenes]
        jobs = [(scene.for_model, windows) for scene, own in zip(scenes, groups, strict=True) for windows in own]
        paths = iter(walk.run("Predicting", self._work, jobs))
        parts = [[(hull(windows), next(paths)) for windows in own] for own in groups]
        return [
            Surface(scene.given, scene.for_model.grid, partial(self._summed, own), True)
            for scene, own in zip(scenes, parts, strict=True)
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

    def _work(self, job: tuple[Series, list[Box]]) -> NDArray:
        (series, windows), config = job, self.model.config
        years = years_of(series.years, config.dates, config.is_dated)
        return weighted_chances(self.model, *series.read(hull(windows)), years, windows).half().numpy()

    def _summed(self, parts: Sequence[tuple[Box, Path]], box: Box) -> Tensor:
        total = torch.zeros(len(self.model.config.names), box[3] - box[1], box[2] - box[0])
        for stored, path in parts:
            if shared := overlap(stored, box):
                total[:, *slices(shared, box)] += torch.from_numpy(
                    np.load(path, mmap_mode="c")[:, *slices(shared, stored)]
                )
        return total
