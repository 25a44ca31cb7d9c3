"""Small pictures of imagery, as the models see it."""

import math
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from data_pipelines.atomic import StrPath
from data_pipelines.figures import saved_figure
from data_pipelines.grid import Box
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.stretch import Stretch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 12


def preview(mosaic: Mosaic, box: Box, side: int, stretch: Stretch | None = None) -> NDArray[np.uint8]:
    """RGBA [H, W, 4] of `box`, averaged down to at most `side` pixels. The stretch is measured unless given."""
    grid = mosaic.grid.cropped(box)
    small = Mosaic(mosaic.scenes, grid.coarsened(math.ceil(max(grid.width, grid.height) / side)))
    reader = MosaicReader(small)
    picture, valid = reader.picture(small.grid.box, stretch or reader.measure_stretch())
    return np.dstack([*picture, valid * np.uint8(255)])


def draw_window(axes: Axes, mosaic: Mosaic, box: Box, side: int, stretch: Stretch | None = None) -> None:
    """Show `box` on axes in the mosaic's pixel coordinates, true to shape on the ground."""
    across, down = mosaic.grid.resolution
    axes.imshow(preview(mosaic, box, side, stretch), extent=(box[0], box[2], box[3], box[1]), aspect=down / across)
    axes.set(xlim=(box[0], box[2]), ylim=(box[3], box[1]), xticks=[], yticks=[], facecolor="0.92")


def title_of(mosaic: Mosaic) -> str:
    """Its first file and its ground size."""
    others = f" and {len(mosaic.scenes) - 1} more" if len(mosaic.scenes) > 1 else ""
    across, down = np.multiply(mosaic.grid.resolution, (mosaic.grid.width, mosaic.grid.height)) / 1000
    return f"{PurePosixPath(mosaic.scenes[0].name).name}{others}, {across:.1f} x {down:.1f} km"


def plot_mosaics(mosaics: Sequence[Mosaic], path: StrPath, overwrite: bool = False) -> None:
    """One panel for each of the first mosaics. Missing data is pale grey."""
    shown = mosaics[:_MOST_PANELS]
    columns = math.ceil(math.sqrt(len(shown)))
    rows = math.ceil(len(shown) / columns)
    with saved_figure(path, (12, 9 * rows / columns), overwrite) as figure:
        for number, mosaic in enumerate(shown, start=1):
            axes = figure.add_subplot(rows, columns, number)
            draw_window(axes, mosaic, mosaic.grid.box, 1600 // columns)
            axes.set_title(title_of(mosaic), fontsize=10 - columns)
