"""Probability maps of a whole mosaic, kept in a scratch file so that any part is quick to read again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_pipelines.geodesy import Floats, is_geographic, transformer, wrap
from data_pipelines.grid import Box, Grid, slices

Codes = NDArray[np.uint8]
"""0 is no data, and 1 to 255 are the probabilities from 0 to 1."""

_POINTS_AT_ONCE = 200_000


def encode(probabilities: NDArray[np.float32], valid: NDArray[np.bool_]) -> Codes:
    return (np.ceil(probabilities * 254 + 0.99).astype(np.uint8)) * valid


def decode(codes: Codes) -> NDArray[np.float32]:
    """No data gives 0."""
    return (np.maximum(codes, 1) - 1) * np.float32(1 / 254)


@dataclass(frozen=True)
class Maps:
    """Codes [layers, H, W] on `grid`, with data in `windows`. The file is mapped for one call at a time, so that
    pages that were read once do not stay in the process's memory."""

    path: Path
    grid: Grid
    windows: Sequence[Box]

    @classmethod
    def create(cls, path: Path, grid: Grid, windows: Sequence[Box], layers: int) -> Maps:
        """A file that is there is kept."""
        with path.open("ab") as file:
            file.truncate(layers * grid.height * grid.width)
        return cls(path, grid, windows)

    def write(self, box: Box, codes: Codes) -> None:
        # Not through a mapping, where a full disk would kill the process with no message.
        with self.path.open("r+b") as file:
            for layer, rows in enumerate(codes):
                for row, values in enumerate(rows, start=layer * self.grid.height + box[1]):
                    file.seek(row * self.grid.width + box[0])
                    file.write(values.tobytes())

    def read(self, box: Box, step: int = 1) -> Codes:
        """The first layer."""
        return np.array(self._mapped()[0][slices(box, self.grid.box)][::step, ::step])

    def sample(self, points: Floats, frame: Grid) -> Codes:
        """[layers, N] at points [N, 2] in ground metres from the corner of `frame`."""
        parts = np.array_split(points, 1 + len(points) // _POINTS_AT_ONCE)
        return np.hstack([self._sample(part, frame) for part in parts])

    def _sample(self, points: Floats, frame: Grid) -> Codes:
        grid, (x, y) = self.grid, points.T
        across, down = frame.resolution
        if frame.crs == grid.crs:
            columns, rows = ~grid.transform @ frame.transform @ (x / across, y / down)
        else:
            x, y = transformer(frame.crs, grid.crs).transform(*frame.transform @ (x / across, y / down))
            x = wrap(x, around=grid.transform.c) if is_geographic(grid.crs) else x
            columns, rows = ~grid.transform @ (x, y)
        inside = (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
        cells = np.where(inside, np.floor(rows) * grid.width + np.floor(columns), 0).astype(np.int64)
        return self._mapped().reshape(-1, grid.width * grid.height).take(cells, axis=1) * inside

    def _mapped(self) -> Codes:
        return np.asarray(np.memmap(self.path, np.uint8, "r")).reshape(-1, self.grid.height, self.grid.width)
