"""The two models that a run uses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from geoformer.jobs.roads.topology.deciding import LearnedTopology
from geoformer.jobs.roads.topology.model import RoadTopology, TopologyConfig
from geoformer.runtime.hardware import DTYPES, choose_device, float_precision
from geoformer.runtime.loading import load_network, speed_up
from geoformer.runtime.model_files import ModelFolder

if TYPE_CHECKING:
    from geoformer.jobs.roads.finder.mapping import Finder

FINDER, TOPOLOGY = "road-finder", "road-topology"


@dataclass(frozen=True)
class Models:
    """Each is loaded on first use. `chosen` holds the user's folders by task."""

    chosen: dict[str, ModelFolder]
    device: torch.device

    @classmethod
    def open(cls, models: Iterable[StrPath] = (), device: str | None = None) -> Models:
        """Each of `models` takes the place of the bundled one of its kind."""
        chosen: dict[str, ModelFolder] = {}
        for model in models:
            folder = ModelFolder.open(model)
            if folder.card.task not in ("road_finder", "road_topology"):
                raise InputError(f"{model}: is a {folder.card.task} model, and not one for roads")
            if chosen.setdefault(folder.card.task, folder) is not folder:
                raise InputError(f"{model}: is the second {folder.card.task} model; give one of each kind at most")
        return cls(chosen, choose_device(device))

    @cached_property
    def finder_folder(self) -> ModelFolder:
        return self.chosen.get("road_finder") or ModelFolder.bundled(FINDER)

    @property
    def resolution(self) -> float:
        """The finder's metres a pixel, known without loading it."""
        return float(self.finder_folder.card.architecture.get("resolution", 1))

    @cached_property
    def finder(self) -> Finder:
        from geoformer.jobs.roads.finder.mapping import Finder  # timm is slow to import, and masks do without it
        from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder

        folder, dtype = self.finder_folder, DTYPES[float_precision(self.device)]
        return Finder(_loaded(folder.path, folder.version, FinderConfig, RoadFinder, self.device, dtype), self.device)

    @cached_property
    def topology(self) -> LearnedTopology:
        """In float32, so that rounding tips no decision."""
        folder = self.chosen.get("road_topology") or ModelFolder.bundled(TOPOLOGY)
        model = _loaded(folder.path, folder.version, TopologyConfig, RoadTopology, self.device, torch.float32)
        return LearnedTopology(model, self.device)


@lru_cache(maxsize=4)
def _loaded(path: Path, version: str, config: Any, build: Any, device: torch.device, dtype: torch.dtype) -> Any:
    return speed_up(load_network(ModelFolder.open(path), config, build), device, dtype)
