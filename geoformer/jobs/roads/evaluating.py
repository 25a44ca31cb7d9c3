"""Scores of the road models on labelled scenes, beside their baselines."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from data_pipelines.networks.draft import Draft
from data_pipelines.networks.graph import Network
from data_pipelines.networks.labelled import Labelled
from data_pipelines.networks.lines import network_of
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.completing import Topology, complete
from geoformer.jobs.roads.cone import ConeRule
from geoformer.jobs.roads.evidence import Evidence, mask_maps
from geoformer.jobs.roads.models import Models
from geoformer.jobs.roads.plot import draw_comparison
from geoformer.jobs.roads.scoring import compare
from geoformer.jobs.roads.splits import RoadData
from geoformer.jobs.roads.topology.examples import TopologyData
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_PANELS, _STEP = 4, 2.0


def evaluate(folder: ModelFolder, data: RoadData, split: str, figure: Any) -> Scores:
    """Means over scenes. The model works with the bundled one of the other kind, unless the data names a finder."""
    models = Models.open([folder.path, *([data.finder] if isinstance(data, TopologyData) else [])])
    methods: dict[str, Topology | None] = {"model": models.topology, "cone rule": ConeRule(), "skeleton": None}
    values: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for number, (source, scene, evidence) in enumerate(_cases(models, data, split)):
        truth = _shown(scene, evidence)
        for name, topology in methods.items():
            network = complete(evidence, topology).draft.network
            scores = compare(truth, network)
            values[f"{source}, {name}"].append((scores.apls, scores.topo_f1))
            if figure and number < _PANELS and name == "model":
                axes = figure.add_subplot(2, 2, number + 1, xticks=[], yticks=[], yinverted=True)
                draw_comparison(
                    axes, truth, network, f"{Path(scene.mosaic.scenes[0].name).name}: APLS {scores.apls:.3f}"
                )
    return {
        name: dict(zip(("apls", "topo_f1"), np.mean(each, axis=0).tolist(), strict=True))
        for name, each in values.items()
    }


def _cases(models: Models, data: RoadData, split: str) -> Iterator[tuple[str, Labelled, Evidence]]:
    has_masks = isinstance(data, TopologyData) and data.split(split).masks
    for scene in data.images(split, models.resolution) if data.split(split).images or not has_masks else ():
        with TemporaryDirectory() as scratch:
            maps = models.finder.map(scene.mosaic, Path(scratch, "maps"))
            yield "imagery", scene, Evidence(maps.grid, [maps], [maps])
    for scene in data.masks(split) if has_masks else ():
        with TemporaryDirectory() as scratch:
            maps = mask_maps(scene.mosaic, Path(scratch, "maps"))
            yield "masks", scene, Evidence(maps.grid, [maps])


def _shown(scene: Labelled, evidence: Evidence) -> Network:
    """The true network without the parts where the raster has no data."""
    draft = Draft.of(network_of(scene.lines))
    spots = Spots.every(draft.network, _STEP)
    draft, is_shown = draft.cut_runs(spots, evidence.covers(spots.xy))
    return draft.only(is_shown).network
