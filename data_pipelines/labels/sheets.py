"""Labelled scenes cut into sheets on disk, with each small cell of ground given to one split."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError, attempt
from data_pipelines.geodesy import Floats
from data_pipelines.grid import Box, Grid, slices
from data_pipelines.imagery.series import Series
from data_pipelines.labels.layers import UNLABELLED, Codes, MaskLayer, PolygonLayer
from data_pipelines.labels.splits import on_a_plane, split_by_blocks

CELL = 32
_SIDE = 2048
MOST_CLASSES = 254


@dataclass(frozen=True)
class LabelledSeries:
    """Pixels that no layer labels have code 0 within the `complete` polygons, or everywhere if that is True."""

    series: Series
    layers: Sequence[MaskLayer | PolygonLayer]
    complete: PolygonLayer | bool

    def burn(self, box: Box) -> Codes:
        grid = self.series.grid
        codes = np.full((box[3] - box[1], box[2] - box[0]), 0 if self.complete is True else UNLABELLED, np.int32)
        if isinstance(self.complete, PolygonLayer):
            codes = self.complete.burn(grid, box).clip(max=0)
        for layer in self.layers:
            burnt = layer.burn(grid, box)
            np.copyto(codes, burnt, where=burnt != UNLABELLED)
        return codes


@dataclass(frozen=True, eq=False)
class Sheet:
    """Pixels [dates, bands, H, W] and codes [H, W] in files. `cells` [rows, columns] names each cell's split."""

    path: Path
    grid: Grid
    years: list[float] | None
    codes: tuple[int, ...]
    cells: NDArray[np.str_]

    @property
    def pixels(self) -> NDArray:
        return np.load(self.path, mmap_mode="r")

    def labels(self, split: str, codes: Sequence[int], box: Box | None = None) -> NDArray[np.int64]:
        """Each pixel's position in the sorted `codes`; or -1 if it has none, or is in another split."""
        rows, columns = slices(box or self.grid.box, self.grid.box)
        stored = np.load(self.path.with_suffix(".codes.npy"), mmap_mode="r")[rows, columns]
        places = np.searchsorted(codes, stored).clip(max=len(codes) - 1)
        cells = np.ix_(*(np.arange(each.start, each.stop) // CELL for each in (rows, columns)))
        return np.where((np.take(codes, places) == stored) & (self.cells == split)[cells], places, -1)

    def amounts(self, split: str, codes: Sequence[int]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """The row and column [N, 2] of the split's cells that have labels, and their pixels [N, classes] by class."""
        labels, (_, across) = self.labels(split, codes), self.cells.shape
        cells = np.arange(len(labels))[:, None] // CELL * across + np.arange(labels.shape[1]) // CELL
        counts = np.bincount((cells * len(codes) + labels)[labels >= 0], minlength=self.cells.size * len(codes))
        counts = counts.reshape(*self.cells.shape, -1)
        return np.argwhere(counts.any(axis=2)), counts[counts.any(axis=2)]


def cut_sheets(scenes: Iterable[LabelledSeries], split: str, folder: Path, problems: list[object]) -> list[Sheet]:
    """Those that have labels over data, with all their cells in `split`."""
    sheets: list[Sheet] = []

    def cut(labelled: LabelledSeries) -> None:
        series = labelled.series
        for box in series.grid.even_windows(_SIDE, CELL):
            if ((codes := labelled.burn(box)) == UNLABELLED).all():
                continue
            pixels, valid = series.read(box)
            codes[~valid] = UNLABELLED
            if len(present := np.unique(codes[valid & (codes != UNLABELLED)]).tolist()) > MOST_CLASSES:
                raise InputError(f"{labelled.layers[0].name}: has more than {MOST_CLASSES} classes")
            if present:
                np.save(path := folder / f"{split}-{len(sheets)}.npy", pixels)
                np.save(path.with_suffix(".codes.npy"), codes)
                cells = np.full(-(-np.array(codes.shape) // CELL), split, "U5")
                sheets.append(Sheet(path, series.grid.cropped(box), series.years, tuple(present), cells))

    for labelled in scenes:
        attempt(problems, cut, labelled)
    return sheets


def divide_sheets(
    sheets: Sequence[Sheet], codes: Mapping[int, str], splits: tuple[str, ...], block: float | None
) -> list[Sheet]:
    """The training sheets, with their cells shared among `splits` in blocks."""
    found = [sheet.amounts("train", list(codes)) for sheet in sheets]
    pixels = [(cells[:, ::-1] + 0.5) * CELL for cells, _ in found]
    lon, lat = np.hstack([_lonlat(sheet.grid, each) for sheet, each in zip(sheets, pixels, strict=True)])
    owners = np.repeat(range(len(sheets)), list(map(len, pixels)))
    size = sheets[0].grid.pixel_size
    points = on_a_plane(lon, lat, owners, np.vstack(pixels) * size)
    chosen = split_by_blocks(points, np.vstack([amounts for _, amounts in found]), splits, CELL * size, block)
    divided = [replace(sheet, cells=sheet.cells.copy()) for sheet in sheets]
    for at, (sheet, (cells, _)) in enumerate(zip(divided, found, strict=True)):
        sheet.cells[tuple(cells.T)] = chosen[owners == at]
    return divided


def _lonlat(grid: Grid, pixels: Floats) -> Floats:
    return np.array(grid.lonlat(*pixels.T)) if grid.crs else np.full(pixels.T.shape, np.nan)
