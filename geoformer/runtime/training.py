"""From a config to a model folder, and from both to scores."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from data_pipelines import figures
from data_pipelines.atomic import StrPath, check_output, staged
from data_pipelines.display import Shown
from data_pipelines.errors import InputError
from data_pipelines.workspace import workspace
from geoformer.runtime.configs import RawConfig
from geoformer.runtime.loading import channels_last, load_network
from geoformer.runtime.model_files import CARD, CURVES, WEIGHTS, Card, ModelFolder, check_model_output
from geoformer.runtime.tasks import Scores, Task
from geoformer.runtime.team import Team


@dataclass(frozen=True)
class TrainedModel(Shown):
    """The model's folder, the epoch that it is from, and that epoch's losses."""

    path: Path
    best_epoch: int
    scores: dict[str, float]

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.scores.items())
        return f"{self.path}: the weights of epoch {self.best_epoch}; {figures}"


def _open_model(model: StrPath, config: RawConfig) -> ModelFolder:
    """A model of the config's task."""
    folder = ModelFolder.open(model)
    if folder.card.task != config.fields["task"]:
        raise InputError(f"{model}: is a {folder.card.task} model, and {config.name} is for {config.fields['task']}")
    return folder


def evaluate_task(
    task: Task[Any, Any], config: RawConfig, model: StrPath, split: str, plot: StrPath | None, overwrite: bool
) -> Scores:
    """See `geoformer.api.evaluate`."""
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    folder, data = _open_model(model, config), task.settings(config).data
    with figures.saved_figure(plot, (14, 14), overwrite) if plot else nullcontext() as figure:
        return task.evaluate(folder, data, split, figure)


def train_task(
    task: Task[Any, Any],
    config: RawConfig,
    output: Path,
    start: StrPath | None,
    assemble: AbstractContextManager[Team],
    plot: StrPath | None,
    overwrite: bool,
    progress: bool,
) -> TrainedModel:
    """See `geoformer.api.train`. Every process of the team that `assemble` gives runs all of this."""
    check_model_output(output, overwrite)
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    settings = task.settings(config)
    torch.manual_seed(settings.training.seed)
    network = _first_network(task, settings.model, config, start)
    settings = replace(settings, model=network.config)

    from geoformer.runtime.fitting import DivergedError, Fit  # slow to import

    def write(history: list[dict[str, float]], path: Path, replaces: bool) -> Card:
        best = min(history, key=lambda means: means.get("val_loss", 0))
        how = asdict(settings.training) | ({"from": Path(start).name} if start else {})
        how |= {"processes": team.size} if team.size > 1 else {}
        if team.is_first:
            task.finish(network.eval(), examples, team.device)
        card = Card(settings.task, asdict(network.config), examples.facts, how, best, history, settings.credit)
        if team.is_first:
            _write_model(card, network, path, replaces)
        return card

    with assemble as team, _shared_workspace(team, output, (settings, start and str(start)), overwrite) as folder:
        (own := folder / str(team.rank)).mkdir(exist_ok=True)
        examples = task.examples(settings, own, progress and team.is_first)
        network = channels_last(task.tailor(network, examples, team.device)).train()
        team.gathered("ready")
        if losses := task.solve(network, examples, team.device):
            card = write([losses], output, overwrite)
        else:
            fit = Fit(network, examples, settings.training, folder / "last.ckpt", team, progress)
            try:
                fit.run()
            except DivergedError:
                advice = "lower training.learning_rate"
                if fit.history:
                    network.cpu().load_state_dict(fit.best)
                    write(fit.history, kept := _free_name(f"{output}.last-good"), False)
                    advice = f"the best epoch before it is kept in {kept}; go on --from it, and {advice}"
                fit.checkpoint.unlink(missing_ok=True)  # going on from it would diverge again
                team.gathered("kept")
                raise InputError(f"training diverged in epoch {len(fit.history) + 1}; {advice}") from None
            network.load_state_dict(fit.best)
            card = write(fit.history, output, overwrite)
        team.gathered("written")
    if plot and team.is_first:
        plot_curves(card, plot, overwrite)
    return TrainedModel(output, card.history.index(card.scores) + 1, card.scores)


@contextmanager
def _shared_workspace(team: Team, output: Path, job: object, overwrite: bool) -> Iterator[Path]:
    """The first process's."""
    mine = workspace(output, repr((job, team.size)), discard_other=overwrite) if team.is_first else nullcontext(output)
    with mine as folder:
        yield team.gathered(folder)[0]


def _first_network(task: Task[Any, Any], architecture: Any, config: RawConfig, start: StrPath | None) -> Any:
    if start and task.start:
        return task.start(ModelFolder.open(start), architecture)
    if start:
        return load_network(_open_model(start, config), task.architecture, lambda each: task.build(each, False))
    return _new_network(task, architecture, config.name)


def _free_name(name: str) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{name}-{number}" if number > 1 else name)).exists())


def _write_model(card: Card, network: Any, path: Path, overwrite: bool) -> None:
    with staged(path, replaces_folder=True) as draft:
        draft.mkdir()
        card.write(draft)
        save_file({name: each.contiguous() for name, each in network.state_dict().items()}, draft / WEIGHTS)
        shutil.copymode(draft / CARD, draft / WEIGHTS)  # safetensors hides its files from others
        plot_curves(card, draft / CURVES)
        check_model_output(path, overwrite)


def _new_network(task: Task[Any, Any], architecture: Any, name: str) -> Any:
    try:
        task.build(architecture, False)
    except InputError:
        raise
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{name}: model: {error}") from error
    try:
        return task.build(architecture, True)
    except InputError:
        raise
    except Exception as error:  # the hub passes on whatever its HTTP client raises
        raise InputError(f"{name}: cannot download the pretrained backbone ({str(error)[:150]})") from error


def plot_curves(card: Card, path: StrPath, overwrite: bool = False) -> None:
    """A panel for each loss, in training and validation."""
    names = [name.removeprefix("train_") for name in card.scores if name.startswith("train_")]
    epochs = range(1, len(card.history) + 1)
    with figures.saved_figure(path, (5 * len(names), 4), overwrite) as figure:
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            for split in (each for each in ("train", "val") if f"{each}_{name}" in card.scores):
                axes.plot(epochs, [means[f"{split}_{name}"] for means in card.history], ".-", label=split)
            axes.axvline(epochs[card.history.index(card.scores)], color="0.6", linestyle=":", label="kept")
            axes.set(title=name, xlabel="epoch")
            axes.locator_params("x", integer=True, min_n_ticks=1)
            axes.legend(frameon=False)
