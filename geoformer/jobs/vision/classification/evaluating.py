"""Scores of a chip model beside always giving the training data's usual answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torchmetrics.functional.classification import binary_average_precision

from data_pipelines.labels.chips import read_chips
from data_pipelines.workspace import workspace
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.classification.examples import targets_of
from geoformer.jobs.vision.classification.model import Classifier, ClassifierConfig
from geoformer.jobs.vision.confusion import class_scores, confusion, draw_confusion
from geoformer.jobs.vision.gallery import draw_gallery, picture_of
from geoformer.jobs.vision.sources import ChipData, over_chips
from geoformer.jobs.vision.surfaces import Legend
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_WORST = 12


def evaluate(folder: ModelFolder, data: ChipData, split: str, figure: Any) -> Scores:
    device = choose_device()
    model = adapting.sped_up(adapting.load(Classifier, ClassifierConfig, folder), device, None)
    config, listing = model.config, data.listing()
    _, targets = targets_of(listing, data.target, config.answer, config.names)
    with workspace(None, "evaluate") as scratch:
        reading = data.reading(scratch, config.imagery, config.size)
        chips = read_chips(listing, reading, None if config.answer == "numbers" else targets, [split])
        truth = targets[chips.rows]
        found = over_chips(model.answers, chips, chips.of(split), device).numpy()
        if figure:
            top, bottom = figure.subfigures(2, 1, height_ratios=(5, 3))
            _draw_scores(top, truth, found, config)
            worst = np.argsort(-(np.abs(found - truth) / truth.std(axis=0).clip(min=1e-9)).max(axis=1))[:_WORST]
            said = Legend(config.answer, config.names).said
            captions = [f"truth: {said(truth[at])}\nanswer: {said(found[at])}" for at in worst]
            draw_gallery(
                bottom, [picture_of(chips.pixels[at], config.imagery) for at in worst], captions, "The worst answers"
            )
    usual = np.broadcast_to(np.array(folder.card.data["mean_target"], np.float32), truth.shape)
    score = {"class": _of_class, "classes": _of_classes, "numbers": _of_numbers}[config.answer]
    baseline = "mean" if config.answer == "numbers" else "commonest"
    return {"model": score(truth, found, config.names), baseline: score(truth, usual, config.names)}


def _of_class(truth: NDArray, found: NDArray, names: Sequence[str]) -> dict[str, float]:
    return class_scores(confusion(truth.argmax(axis=1), found.argmax(axis=1), len(names)), names)


def _of_classes(truth: NDArray, found: NDArray, names: Sequence[str]) -> dict[str, float]:
    """Classes that the split lacks have no average precision."""
    precisions = {
        f"ap {name}": binary_average_precision(torch.tensor(scores), torch.tensor(marks).long()).item()
        for name, marks, scores in zip(names, truth.T, found.T, strict=True)
        if marks.any()
    }
    f1 = 2 * (truth * (found > 0.5)).sum() / max(truth.sum() + (found > 0.5).sum(), 1)
    return {"mean_ap": float(np.mean([*precisions.values()] or [0])), "micro_f1": float(f1)} | precisions


def _of_numbers(truth: NDArray, found: NDArray, names: Sequence[str]) -> dict[str, float]:
    scores: dict[str, float] = {}
    for name, true, errors in zip(names, truth.T.astype(float), (found - truth).T.astype(float), strict=True):
        scores |= {f"rmse {name}": np.sqrt(np.mean(errors**2)), f"mae {name}": np.abs(errors).mean()}
        if true.var():
            scores[f"r2 {name}"] = 1 - np.mean(errors**2) / true.var()
    return {name: float(value) for name, value in scores.items()}


def _draw_scores(figure: Any, truth: NDArray, found: NDArray, config: ClassifierConfig) -> None:
    if config.answer == "class":
        matrix = confusion(truth.argmax(axis=1), found.argmax(axis=1), len(config.names))
        draw_confusion(figure.add_subplot(), matrix, config.names)
    elif config.answer == "classes":
        axes, start = figure.add_subplot(), np.zeros(len(config.names))
        for label, is_true, is_said in (("found", 1, 1), ("missed", 1, 0), ("invented", 0, 1)):
            counts = ((truth == is_true) & ((found > 0.5) == is_said)).sum(axis=0)
            axes.barh(config.names, counts, left=start, label=label)
            start = start + counts
        axes.set_xlabel("chips")
        axes.legend(frameon=False)
    else:
        panels = figure.subplots(1, min(4, len(config.names)), squeeze=False)[0]
        for axes, name, true, answer in zip(panels, config.names, truth.T, found.T, strict=False):
            axes.scatter(true, answer, s=12, alpha=0.6)
            axes.axline((true.mean(), true.mean()), slope=1, color="0.6")
            axes.set(title=name, xlabel="truth", ylabel="answer", aspect="equal")
