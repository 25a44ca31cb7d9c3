"""A model folder as something that runs over scenes, in this process or on a worker."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from data_pipelines.area import Area
from data_pipelines.errors import InputError
from data_pipelines.imagery.gdal import UnreadableError
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.inputs import Matched
from geoformer.jobs.vision.networks import load_any
from geoformer.jobs.vision.segmentation.mapping import PixelModel
from geoformer.jobs.vision.sources import stored_side
from geoformer.jobs.vision.surfaces import Legend, Run, Surface
from geoformer.jobs.vision.tiles import TileModel
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.workers import loaded_once

type Runner = TileModel | PixelModel

_VERBS = {"alignment": "index", "grounding": "locate", "pretraining": "train --from", "weather": "forecast"}


@loaded_once
def load_runner(folder: ModelFolder, device: str | None, precision: str | None) -> Runner:
    task, chosen = folder.card.task, choose_device(device)
    if task == "zero_shot":
        from geoformer.jobs.vision.zero_shot.running import load_tile_model  # slow to import

        return load_tile_model(folder, chosen, precision)
    if task not in ("classification", "multi_label", "regression", "segmentation"):
        raise InputError(f"{folder.path}: a {task} model is for `geoformer {_VERBS.get(task, 'roads')}`")
    network = adapting.sped_up(load_any(folder), chosen, precision)
    if task == "segmentation":
        return PixelModel(network)
    config = network.config
    legend, side = Legend(config.answer, config.names), stored_side(config.imagery, config.size)
    return TileModel(config.imagery, legend, side, network.answers, chosen)


def work(folder: ModelFolder, device: str | None, precision: str | None, job: Any) -> NDArray:
    return load_runner(folder, device, precision).work(job)


def readable_surfaces(
    runner: Runner, scenes: Sequence[Matched], area: Area | None, run: Run, failures: list[object]
) -> list[Surface]:
    """A file that proves damaged is left out and adds to `failures`. `run` keeps the jobs that were done by then."""
    while True:
        try:
            return runner.surfaces(scenes, area, run)
        except UnreadableError as error:
            left = [each for scene in scenes if (each := scene.without(error.path))]
            if not left or left == scenes:
                raise
            scenes = left
            failures.append(error)
            InputError.log([error])
