"""A model's answers over a scene, drawn onto the scene's own pixels."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import torch
from numpy.typing import NDArray
from rasterio.features import geometry_mask
from torch import Tensor

from data_pipelines.area import Area
from data_pipelines.cog import NO_CLASS
from data_pipelines.grid import Box, Grid
from data_pipelines.imagery.series import Series

type Run = Callable[[Sequence[Any]], list[Path]]
"""Has a model `work` on jobs, wherever that is, and gives the file with each result."""

_PIECE = 1024


@dataclass(frozen=True)
class Legend:
    """What a model answers: one of the classes `names`, any of them, or a number for each. Maps hold `codes`."""

    answer: Literal["class", "classes", "numbers"]
    names: Sequence[str]
    codes: Sequence[int] = ()

    @property
    def classes(self) -> dict[int, str]:
        """The training masks' codes if they fit a byte beside nodata, and else a count from 0."""
        fits = self.codes and max(self.codes) < NO_CLASS
        return dict(zip(self.codes if fits else range(len(self.names)), self.names, strict=True))

    def said(self, values: NDArray) -> str:
        """One chip's answer in words."""
        if self.answer == "numbers":
            return ", ".join(f"{value:.3g}" for value in values)
        is_said = values == values.max() if self.answer == "class" else values > 0.5
        return ", ".join(np.compress(is_said, self.names)) or "none"


@dataclass(frozen=True)
class Surface:
    """`read` gives [names, H, W] in a box of `grid`, which covers the ground of `series`.

    If `is_smooth`, those are weights that are interpolated and divided by their sum; else they are the answers for
    tiles, with NaN for none.
    """

    series: Series
    grid: Grid
    read: Callable[[Box], Tensor]
    is_smooth: bool

    def pieces(self, classes: Sequence[int] | None, area: Area | None) -> Iterator[tuple[Box, NDArray]]:
        """The likeliest of the codes `classes` [1, H, W], or else all the values, on the series's grid."""
        own = self.series.grid
        shape = area and gpd.GeoSeries([area.shape], crs=area.crs).segmentize(area.shape.length / 1000).to_crs(own.crs)
        for box in own.even_windows(_PIECE, 256):
            values = self._piece(box, classes).numpy()
            if shape is not None:
                outside = geometry_mask(shape, values.shape[1:], own.cropped(box).transform)
                values[:, outside] = NO_CLASS if classes else np.nan
            yield box, values

    def _piece(self, box: Box, classes: Sequence[int] | None) -> Tensor:
        own = self.series.grid
        across, down = (
            ((torch.arange(first, last, dtype=torch.float64) + 0.5) * side / whole - 0.5).clamp(0, side - 1)
            for first, last, side, whole in (
                (*box[::2], self.grid.width, own.width),
                (*box[1::2], self.grid.height, own.height),
            )
        )
        left, top = int(across[0]), int(down[0])
        values = self.read((left, top, math.ceil(across[-1]) + 1, math.ceil(down[-1]) + 1))
        if not self.is_smooth:
            return _answers(values, classes)[:, down.round().long() - top][:, :, across.round().long() - left]
        if self.grid != own:
            values = _between(_between(values, 1, down - top), 2, across - left)
        return _answers(values / values.sum(dim=0), classes)


def _between(values: Tensor, axis: int, places: Tensor) -> Tensor:
    low, high = (values.index_select(axis, each.long()) for each in (places.floor(), places.ceil()))
    return low.lerp(high, places.frac().float().view(-1, *[1] * (2 - axis)))


def _answers(values: Tensor, classes: Sequence[int] | None) -> Tensor:
    if not classes:
        return values
    best, which = values.max(dim=0, keepdim=True)
    return torch.tensor(classes, dtype=torch.uint8)[which].masked_fill_(best.isnan(), NO_CLASS)
