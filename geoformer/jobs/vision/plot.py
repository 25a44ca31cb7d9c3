"""Predictions beside the imagery that they are for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.area import Area
from data_pipelines.atomic import StrPath
from data_pipelines.figures import class_colours, saved_figure
from data_pipelines.imagery.series import Series
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.gallery import draw_gallery, picture_of
from geoformer.jobs.vision.surfaces import Legend, Surface

_SIDE, _MOST_SCENES, _MOST_CHIPS, _MOST_BANDS = 1000, 4, 24, 3


def overview(series: Series, imagery: Imagery) -> NDArray:
    """The last date, small enough to draw."""
    small = series.on(series.grid.coarsened(drawing_step(series)))
    return picture_of(small.read(small.grid.box)[0][-1], imagery)


def plot_surfaces(
    surfaces: Sequence[Surface], imagery: Imagery, legend: Legend, area: Area | None, path: StrPath, overwrite: bool
) -> None:
    """The first chips with their answers, or the first scenes with their maps."""
    if all(each.grid.box == (0, 0, 1, 1) for each in surfaces):
        shown = surfaces[:: math.ceil(len(surfaces) / _MOST_CHIPS)]
        captions = [f"{each.series.stem}\n{legend.said(each.read(each.grid.box).numpy().ravel())}" for each in shown]
        with saved_figure(path, (14, 2.8 * math.ceil(len(shown) / 6)), overwrite) as figure:
            draw_gallery(figure, [overview(each.series, imagery) for each in shown], captions, "")
        return
    shown = surfaces[:_MOST_SCENES]
    maps = 1 if legend.answer == "class" else min(len(legend.names), _MOST_BANDS)
    with saved_figure(path, (14, len(shown) * 13 / (maps + 1)), overwrite) as figure:
        for surface, (first, *panels) in zip(shown, figure.subplots(len(shown), maps + 1, squeeze=False), strict=True):
            first.imshow(overview(surface.series, imagery))
            first.set(title=surface.series.stem, xticks=[], yticks=[])
            for axes, name, values in zip(panels, legend.names, _thumbnail(surface, legend, area), strict=False):
                _draw_map(axes, name, values, legend)


def drawing_step(series: Series) -> int:
    """How many of its pixels, each way, one drawn pixel stands for."""
    return math.ceil(max(series.grid.width, series.grid.height) / _SIDE)


def _thumbnail(surface: Surface, legend: Legend, area: Area | None) -> NDArray:
    classes = range(len(legend.names)) if legend.answer == "class" else None
    step, rows = drawing_step(surface.series), dict[int, list[NDArray]]()
    for (left, top, _, _), values in surface.pieces(classes, area):
        rows[top] = [*rows.get(top, ()), values[:, -top % step :: step, -left % step :: step].copy()]
    return np.block(list(rows.values()))


def _draw_map(axes: Any, name: str, values: NDArray, legend: Legend) -> None:
    from matplotlib.patches import Patch

    axes.set(xticks=[], yticks=[])
    if legend.answer != "class":
        axes.figure.colorbar(
            axes.imshow(values, **({"vmin": 0, "vmax": 1} if legend.answer == "classes" else {})), shrink=0.7
        )
        axes.set_title(name)
        return
    colours = np.array([*class_colours(len(legend.names)), [0] * 4]) / 255
    axes.imshow(colours.take(values, axis=0, mode="clip"), interpolation="nearest")
    handles = [Patch(color=colours[at], label=legend.names[at]) for at in np.unique(values) if at < len(legend.names)]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
