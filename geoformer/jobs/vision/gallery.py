"""Small pictures of any bands, with captions."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.imagery.stacks import RGB
from geoformer.jobs.vision.encoder import Imagery


def picture_of(pixels: NDArray, imagery: Imagery) -> NDArray:
    """[H, W, 3] to show of physical values [bands, H, W]: true colour, or else the first bands."""
    bands = imagery.bands or RGB
    shown = [bands.index(name) for name in RGB] if {*RGB} <= {*bands} else [0, 1, 2] if len(bands) > 2 else [0] * 3
    values = np.moveaxis(pixels[shown], 0, -1).astype(np.float32)
    if imagery.is_picture:
        return (values / 255).clip(0, 1)
    mean, spread = (np.take(each, shown) for each in (imagery.mean, imagery.spread))
    return np.nan_to_num(0.45 + (values - mean) / (5 * spread)).clip(0, 1)


def draw_gallery(
    figure: Any, pictures: Sequence[NDArray], captions: Sequence[str], title: str, columns: int = 6
) -> list[Any]:
    """Gives each picture's axes."""
    figure.suptitle(title)
    panels = []
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True), start=1):
        panels.append(axes := figure.add_subplot(math.ceil(len(pictures) / columns), columns, number))
        axes.imshow(picture)
        axes.set_title("\n".join(textwrap.fill(line, 170 // columns) for line in caption.splitlines()), size=9)
        axes.set_axis_off()
    return panels


def draw_box(axes: Any, box: Sequence[float], colour: str, label: str = "") -> None:
    """Left, top, right and bottom in the pixels of the picture on `axes`."""
    left, top, right, bottom = np.subtract(box, 0.5)
    axes.plot(
        [left, right, right, left, left], [top, top, bottom, bottom, top], color=colour, scalex=False, scaley=False
    )
    axes.annotate(label, (left, top), (0, 3), textcoords="offset points", color=colour, weight="bold")
