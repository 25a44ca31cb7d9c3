"""Scores of whole scenes beside always answering the commonest class."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from matplotlib.patches import Patch
from numpy.typing import NDArray

from data_pipelines.errors import InputError, some_of
from data_pipelines.figures import class_colours
from data_pipelines.grid import hull
from data_pipelines.labels.listing import class_key
from data_pipelines.labels.sheets import Sheet
from data_pipelines.workspace import workspace
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.confusion import always, class_scores, confusion, draw_confusion
from geoformer.jobs.vision.gallery import draw_gallery, picture_of
from geoformer.jobs.vision.segmentation.model import Segmenter, SegmenterConfig
from geoformer.jobs.vision.segmentation.preparing import prepare
from geoformer.jobs.vision.segmentation.settings import SceneData
from geoformer.jobs.vision.segmentation.windows import blank, weighted_chances, window_groups, years_of
from geoformer.runtime.batches import map_jobs
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_SHOWN, _SHOWN_SIDE = 3, 512


def evaluate(folder: ModelFolder, data: SceneData, split: str, figure: Any) -> Scores:
    device = choose_device()
    model = adapting.sped_up(adapting.load(Segmenter, SegmenterConfig, folder), device, None)
    config = model.config
    places = {class_key(name): at for at, name in enumerate(model.config.names)}
    if data.classes and isinstance(data.classes, list):  # a split's masks may lack some of the codes that it names
        data = replace(data, classes=dict(zip(config.codes, config.names, strict=True)))
    with workspace(None, "evaluate") as scratch:
        prepared = prepare(data, [split], scratch, config.imagery)
        if unknown := [name for name in prepared.classes.values() if class_key(name) not in places]:
            raise InputError(f"the model has no class {some_of(unknown)}; it has {some_of(config.names, 12)}")
        to_model = np.array([*(places[class_key(name)] for name in prepared.classes.values()), -1])
        sheets = [sheet for sheet in prepared.sheets if (sheet.cells == split).any()]
        if not sheets:
            raise InputError(f"no labels are in the split {split}")

        def compare(sheet: Sheet) -> tuple[NDArray, list[NDArray]]:
            truth = to_model[sheet.labels(split, list(prepared.classes))]
            found = _classes(model, sheet)
            panels = _panels(config, sheet, truth, found) if figure and sheet in sheets[:_SHOWN] else []
            return confusion(truth[truth >= 0], found[truth >= 0], len(places)), panels

        results = list(map_jobs(compare, sheets, device))
    matrix = np.sum([each for each, _ in results], axis=0)
    if figure:
        left, right = figure.subfigures(1, 2, width_ratios=(3, 1) if len(places) < 5 else (3, 2))
        titles = ["image"] if config.dates == 1 else ["first date", "last date"]
        pictures = [picture for _, panels in results for picture in panels]
        draw_gallery(left, pictures, [*titles, "truth", "answer"] * len(sheets[:_SHOWN]), "", len(titles) + 2)
        draw_confusion(right.add_subplot(), matrix, config.names)
        colours = np.divide(class_colours(len(places)), 255)
        right.legend(
            handles=[Patch(color=colour, label=name) for colour, name in zip(colours, config.names, strict=True)]
        )
    commonest = always(int(np.argmax(folder.card.data["train_pixels"])), matrix)
    return {
        name: class_scores(each, config.names, "iou") for name, each in (("model", matrix), ("commonest", commonest))
    }


def _classes(model: Segmenter, sheet: Sheet) -> NDArray:
    config, stored, (_, _, width, height) = model.config, sheet.pixels, sheet.grid.box
    if len(stored) != config.dates or (config.is_dated and not sheet.years):
        raise InputError(f"the model takes {config.dates} dates" + config.is_dated * ", which the files must give")
    (windows,) = window_groups(width, height, model.encoder.size, width + height)
    pixels = blank(stored, hull(windows)[:1:-1])
    pixels[..., :height, :width] = stored
    years = years_of(sheet.years, config.dates, config.is_dated)
    chances = weighted_chances(model, pixels, np.ones(pixels.shape[2:], bool), years, windows)
    return torch.max(chances[:, :height, :width], dim=0).indices.numpy()


def _panels(config: SegmenterConfig, sheet: Sheet, truth: NDArray, found: NDArray) -> list[NDArray]:
    """Around the middle of the labels. Pixels that are not scored are white in the truth."""
    labelled = np.argwhere(truth >= 0)
    corner = (np.median(labelled, axis=0) if len(labelled) else np.zeros(2)) - _SHOWN_SIDE / 2
    top, left = corner.clip(max=np.subtract(truth.shape, _SHOWN_SIDE)).clip(min=0).astype(int)
    shown = np.s_[top : top + _SHOWN_SIDE, left : left + _SHOWN_SIDE]
    colours = np.array([*class_colours(len(config.names)), [255] * 4], np.uint8)
    dates = sheet.pixels[..., *shown][sorted({0, config.dates - 1})]
    return [*(picture_of(each, config.imagery) for each in dates), colours[truth[shown]], colours[found[shown]]]
