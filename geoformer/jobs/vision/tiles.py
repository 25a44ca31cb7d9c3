"""Running a chip model over chips, and over scenes that are cut into tiles of a chip's size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_pipelines.area import Area
from data_pipelines.grid import Box, Grid, slices
from data_pipelines.imagery.series import Series
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.inputs import Matched
from geoformer.jobs.vision.places import places_table
from geoformer.jobs.vision.surfaces import Legend, Run, Surface

type Block = tuple[Series, bool]
"""A few tiles, in the model's pixels; and whether they are one whole chip."""

_BLOCK, _LEAST_BATCH = 6, 24  # tiles a side that are read at once, and tiles that are worth a call
_LEAST_VALID = 0.5


@dataclass(frozen=True)
class TileModel:
    """`answers` maps chips [B, bands, side, side] to [B, names]."""

    imagery: Imagery
    legend: Legend
    side: int
    answers: Callable[[Tensor], Tensor]
    device: torch.device

    def work(self, job: Sequence[Block]) -> NDArray:
        """The answers [tiles, names], which are NaN for a tile with too little data."""
        chips, shares = map(np.concatenate, zip(*(self._read(*block) for block in job), strict=True))
        found = np.full((len(chips), len(self.legend.names)), np.nan, np.float32)
        if (usable := shares >= _LEAST_VALID).any():
            found[usable] = self.answers(torch.from_numpy(chips[usable]).to(self.device)).cpu().numpy()
        return found

    def surfaces(self, scenes: Sequence[Matched], area: Area | None, run: Run) -> list[Surface]:
        grids = [self._tile_grid(each.for_model.grid) for each in scenes]
        blocks = [(at, box) for at, grid in enumerate(grids) for box in grid.even_windows(_BLOCK)]
        if area:
            blocks = [(at, box) for at, box in blocks if area.intersects(grids[at].footprints([box]))[0]]
        jobs = list(_batches(blocks))
        paths = run([[self._block(scenes[at].given, grids[at], box) for at, box in job] for job in jobs])
        values = [torch.full((len(self.legend.names), grid.height, grid.width), torch.nan) for grid in grids]
        for job, path in zip(jobs, paths, strict=True):
            for (at, box), rows in zip(
                job, torch.from_numpy(np.load(path)).split([_count(box) for _, box in job]), strict=True
            ):
                values[at][:, *slices(box, grids[at].box)] = rows.T.unflatten(1, (box[3] - box[1], -1))
        return [
            Surface(scene.given, grid, lambda box, each=each, grid=grid: each[:, *slices(box, grid.box)], False)  # type: ignore[misc]
            for scene, grid, each in zip(scenes, grids, values, strict=True)
        ]

    def _tile_grid(self, grid: Grid) -> Grid:
        """One pixel for each tile. Tiles divide the scene evenly, so that none is cut short."""
        is_one_chip = max(grid.width, grid.height) <= 2 * self.imagery.chip and not grid.crs
        return (
            grid.resized(1, 1)
            if is_one_chip
            else grid.resized(*(max(1, round(side / self.imagery.chip)) for side in (grid.width, grid.height)))
        )

    def _block(self, series: Series, tiles: Grid, box: Box) -> Block:
        ground = tiles.cropped(box)
        grid = ground.resized(ground.width * self.side, ground.height * self.side)
        left, top, right, bottom = series.grid.box_of(ground)  # rounded, and so widened
        return series.near((left - 1, top - 1, right + 1, bottom + 1)).on(grid), _count(tiles.box) == 1

    def _read(self, series: Series, is_chip: bool) -> tuple[NDArray, NDArray]:
        """The chips of a block, and the share of each that has data."""
        columns, rows = series.grid.width // self.side, series.grid.height // self.side
        pixels, valid = series.read(series.grid.box, with_margins=is_chip)
        chips = pixels[0].reshape(-1, rows, self.side, columns, self.side).transpose(1, 3, 0, 2, 4)
        return chips.reshape(rows * columns, *chips.shape[2:]), valid.reshape(rows, self.side, columns, -1).mean(
            axis=(1, 3)
        ).ravel()


def tiles_table(surfaces: Sequence[Surface], legend: Legend, area: Area | None) -> gpd.GeoDataFrame:
    """A row for each tile that has an answer."""
    found, places = [], []
    for surface in surfaces:
        values, own = surface.read(surface.grid.box).numpy(), surface.series.grid
        rows, columns = np.nonzero(~np.isnan(values[0]))
        scale = np.tile([own.width / surface.grid.width, own.height / surface.grid.height], 2)
        found.append(values[:, rows, columns].T)
        places.append((surface.series, np.c_[columns, rows, columns + 1, rows + 1] * scale))
    answers, names = np.concatenate(found), np.array(legend.names)
    if legend.answer == "class":
        table = pd.DataFrame({"label": names[answers.argmax(axis=1)], "score": answers.max(axis=1)})
    else:
        table = pd.DataFrame(answers, columns=names)
        if legend.answer == "classes":
            table = table.add_prefix("score ")
            table.insert(0, "label", [";".join(names[row > 0.5]) for row in answers])
    result = places_table(table, places)
    return result[area.intersects(result.geometry.to_numpy())] if area else result


def _count(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def _batches(blocks: Sequence[tuple[int, Box]]) -> Iterator[list[tuple[int, Box]]]:
    batch: list[tuple[int, Box]] = []
    for block in blocks:
        batch.append(block)
        if sum(_count(box) for _, box in batch) >= _LEAST_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
