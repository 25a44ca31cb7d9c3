"""The public verbs and their results. Each verb is one command of the same name.

They are imported on first use, so that no job waits for another's libraries and model code loads without GDAL.
"""

from __future__ import annotations  # so that signatures can be shown before their types are imported

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError

if TYPE_CHECKING:
    from data_pipelines.networks.tables import RoadNetwork
    from geoformer.demonstration import demo
    from geoformer.jobs.describing import Info, info
    from geoformer.jobs.places.embeddings import similar
    from geoformer.jobs.places.regions.analysing import RegionAnalysis, regions
    from geoformer.jobs.places.regions.stability import Stability, stability
    from geoformer.jobs.places.tokenizing import tokenize
    from geoformer.jobs.roads.extracting import roads
    from geoformer.jobs.roads.scoring import RoadScores
    from geoformer.jobs.search.exporting import export
    from geoformer.jobs.search.indexing import IndexReport, index
    from geoformer.jobs.search.searching import search
    from geoformer.jobs.vision.grounding.locating import locate
    from geoformer.jobs.weather.forecasting import forecast
    from geoformer.jobs.weather.scorecard import ForecastScores
    from geoformer.runtime.configs import Config, Overrides, RawConfig
    from geoformer.runtime.prediction import Prediction
    from geoformer.runtime.tasks import Scores, Task
    from geoformer.runtime.training import TrainedModel
    from geoformer.viewer.viewing import Page, Viewer, view

__all__ = ["ForecastScores", "IndexReport", "Info", "InputError", "Prediction", "RoadNetwork", "RoadScores"]
__all__ += ["TrainedModel", "demo", "evaluate", "export", "forecast", "index", "info", "locate", "predict"]
__all__ += ["RegionAnalysis", "Stability", "regions", "roads", "score", "search", "similar", "stability", "tokenize"]
__all__ += ["Page", "Viewer", "train", "view"]

_HOMES = {
    "ForecastScores": "geoformer.jobs.weather.scorecard",
    "IndexReport": "geoformer.jobs.search.indexing",
    "Info": "geoformer.jobs.describing",
    "Prediction": "geoformer.runtime.prediction",
    "RegionAnalysis": "geoformer.jobs.places.regions.analysing",
    "RoadNetwork": "data_pipelines.networks.tables",
    "RoadScores": "geoformer.jobs.roads.scoring",
    "Stability": "geoformer.jobs.places.regions.stability",
    "TrainedModel": "geoformer.runtime.training",
    "demo": "geoformer.demonstration",
    "export": "geoformer.jobs.search.exporting",
    "forecast": "geoformer.jobs.weather.forecasting",
    "index": "geoformer.jobs.search.indexing",
    "info": "geoformer.jobs.describing",
    "locate": "geoformer.jobs.vision.grounding.locating",
    "regions": "geoformer.jobs.places.regions.analysing",
    "roads": "geoformer.jobs.roads.extracting",
    "search": "geoformer.jobs.search.searching",
    "similar": "geoformer.jobs.places.embeddings",
    "stability": "geoformer.jobs.places.regions.stability",
    "tokenize": "geoformer.jobs.places.tokenizing",
    **dict.fromkeys(("Page", "Viewer", "view"), "geoformer.viewer.viewing"),
}
# Configs and model folders name a task from this table, and never a module.
_TASKS = {
    "road_finder": "geoformer.jobs.roads.finder.task",
    "road_topology": "geoformer.jobs.roads.topology.task",
    "weather": "geoformer.jobs.weather.task",
    **dict.fromkeys(("classification", "multi_label", "regression"), "geoformer.jobs.vision.classification.task"),
    "segmentation": "geoformer.jobs.vision.segmentation.task",
    "pretraining": "geoformer.jobs.vision.pretraining.task",
    "alignment": "geoformer.jobs.vision.alignment.task",
    "zero_shot": "geoformer.jobs.vision.zero_shot.task",
    "grounding": "geoformer.jobs.vision.grounding.task",
    "next_place": "geoformer.jobs.places.next_place.task",
    "flow": "geoformer.jobs.places.flows.task",
}
_PREDICTORS = {
    "next_place": "geoformer.jobs.places.next_place.predicting",
    "flow": "geoformer.jobs.places.flows.predicting",
}
_SCORERS = {"roads": "geoformer.jobs.roads.scoring", "forecast": "geoformer.jobs.weather.scoring"}


def score(kind: str, truth: Any, candidate: Any, **options: Any) -> Any:
    """Score a candidate against the truth.

    `kind` is "roads", which gives `RoadScores` (docs/roads.md), or "forecast", `ForecastScores` (docs/weather.md).
    """
    if kind not in _SCORERS:
        raise InputError(f"cannot score {kind!r}; choose {' or '.join(_SCORERS)}")
    return _with_options(getattr(import_module(_SCORERS[kind]), f"score_{kind}"), options, f"score {kind}")(
        truth, candidate
    )


def predict(model: StrPath, inputs: Any, output: StrPath, **options: Any) -> Prediction:
    """Run a trained model on imagery (docs/vision.md), or on check-ins, tracks or readings (docs/places.md)."""
    from geoformer.runtime.model_files import ModelFolder

    task = ModelFolder.open(model).card.task
    run = import_module(_PREDICTORS.get(task, "geoformer.jobs.vision.predicting")).predict
    return _with_options(run, options, f"{model}: is a {task} model, for which predict")(model, inputs, output)


def train(
    config: Config,
    output: StrPath,
    *,
    overrides: Overrides = (),
    start: StrPath | None = None,
    device: str | None = None,
    devices: int = 1,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> TrainedModel:
    """Train a model, and write the epoch with the least validation loss. After a kill, the same call goes on.

    Args:
        config: a YAML file or a mapping; see docs/training.md.
        output: the model's folder.
        overrides: as in `["training.epochs=3"]` or `{"training.epochs": 3}`.
        start: a model folder or bundled name whose architecture and weights to start from.
        devices: how many GPUs, or processes on a CPU, share the batches; see docs/scale.md.
        plot: another place for the loss curves, which the folder always holds.
    """
    task, raw = _task_of(config, overrides)
    from geoformer.runtime.team import join_team
    from geoformer.runtime.training import train_task

    team = join_team(
        device, devices, partial(train, raw.fields, output, start=start, device=device, overwrite=overwrite)
    )
    return train_task(task, raw, Path(output), start, team, plot, overwrite, progress)


def evaluate(
    model: StrPath,
    config: Config,
    *,
    split: str = "test",
    overrides: Overrides = (),
    plot: StrPath | None = None,
    overwrite: bool = False,
) -> Scores:
    """The scores of a model and of its baselines on the config's `train`, `val` or `test` data."""
    task, raw = _task_of(config, overrides)
    from geoformer.runtime.training import evaluate_task

    return evaluate_task(task, raw, model, split, plot, overwrite)


def _with_options(verb: Any, options: dict[str, Any], name: str) -> Any:
    if others := options.keys() - verb.__kwdefaults__:
        raise InputError(f"{name} has no option {min(others)}")
    return partial(verb, **options)


def _task_of(config: Config, overrides: Overrides) -> tuple[Task[Any, Any], RawConfig]:
    from geoformer.runtime.configs import RawConfig

    raw = RawConfig.read(config, overrides)
    if not isinstance(name := raw.fields.get("task"), str) or name not in _TASKS:
        raise InputError(f"{raw.name}: task must be one of {', '.join(_TASKS)}")
    return import_module(_TASKS[name]).TASK, raw


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"geoformer has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
