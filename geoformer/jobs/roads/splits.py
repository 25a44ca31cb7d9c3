"""The labelled imagery that a config names."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from data_pipelines.errors import InputError
from data_pipelines.imagery.probability import open_masks
from data_pipelines.imagery.scene import Scene
from data_pipelines.labels.splits import check_split
from data_pipelines.networks.labelled import Labelled, pair_labels
from data_pipelines.networks.layers import read_layers
from geoformer.jobs.roads.scenes import open_imagery
from geoformer.runtime.configs import Paths
from geoformer.runtime.reading import Reading


@dataclass(frozen=True)
class Split:
    """`labels` are masks, line layers or OSM extracts. `masks` are some model's road probabilities."""

    images: Paths = field(default_factory=list)
    labels: Paths = field(default_factory=list)
    masks: Paths = field(default_factory=list)


@dataclass(frozen=True)
class RoadData(Reading):
    """The splits, and what their files do not say themselves."""

    train: Split = field(default_factory=Split)
    val: Split = field(default_factory=Split)
    test: Split = field(default_factory=Split)

    def split(self, name: str) -> Split:
        check_split(name)
        return getattr(self, name)

    def images(self, name: str, resolution: float) -> Iterator[Labelled]:
        """The imagery of a split, for a model of `resolution` metres. No file is passed over."""
        if not self.split(name).images:
            raise InputError(f"the config needs data.{name}.images")
        return self._labelled(name, *open_imagery(self.split(name).images, self.options, resolution))

    def masks(self, name: str) -> Iterator[Labelled]:
        mosaics, failures = open_masks(self.split(name).masks, self.options.for_masks)
        return self._labelled(name, [scene for mosaic in mosaics for scene in mosaic.scenes], failures)

    def _labelled(self, name: str, scenes: list[Scene], failures: list[InputError]) -> Iterator[Labelled]:
        if failures:
            raise failures[0]
        if not self.split(name).labels:
            raise InputError(f"the config needs data.{name}.labels")
        return pair_labels(scenes, list(read_layers(self.split(name).labels, self.options)))
