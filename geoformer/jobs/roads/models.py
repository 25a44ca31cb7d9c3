"""The two models that a run uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import torch

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from geoformer.jobs.roads.topology.deciding import LearnedTopology
from geoformer.jobs.roads.topology.model import RoadTopology, TopologyConfig
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder

if TYPE_CHECKING:
    from geoformer.jobs.roads.finder.mapping import Finder

FINDER, TOPOLOGY = "road-finder", "road-topology"


@dataclass(frozen=True)
class Models:
    """Each is loaded on first use. `chosen` holds the user's folders by task."""

    chosen: dict[str, ModelFolder]
    device: str | None
    precision: str | None

    @classmethod
    def open(cls, models: Iterable[StrPath] = (), device: str | None = None, precision: str | None = None) -> Models:
        """Each of `models` takes the place of the bundled one of its kind."""
        chosen: dict[str, ModelFolder] = {}
        for model in models:
            folder = ModelFolder.open(model)
            if folder.card.task not in ("road_finder", "road_topology"):
                raise InputError(f"{model}: is a {folder.card.task} model, and not one for roads")
            if chosen.setdefault(folder.card.task, folder) is not folder:
                raise InputError(f"{model}: is the second {folder.card.task} model; give one of each kind at most")
        return cls(chosen, device, precision)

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

        return Finder(self.finder_folder, self.resolution, self.device, self.precision)

    @cached_property
    def topology(self) -> LearnedTopology:
        return _topology(self.chosen.get("road_topology") or ModelFolder.bundled(TOPOLOGY), choose_device(self.device))


@lru_cache(maxsize=2)
def _topology(folder: ModelFolder, device: torch.device) -> LearnedTopology:
    """In float32, so that rounding tips no decision."""
    return LearnedTopology(load_network(folder, TopologyConfig, RoadTopology).to(device), device)
