"""What rasters say about the roads in one frame of ground metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.geodesy import Floats
from data_pipelines.grid import Grid
from data_pipelines.imagery.maps import Codes, Maps, decode, encode
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.probability import ProbabilityReader
from data_pipelines.imagery.strips import keeping_strips
from data_pipelines.networks.graph import Flags, Indices


@dataclass(frozen=True)
class Evidence:
    """`masks` are what the lines were traced in. `imagery` is the finder's maps of roads and junctions."""

    frame: Grid
    masks: Sequence[Maps] = ()
    imagery: Sequence[Maps] = ()

    def sample(self, points: Floats) -> Codes:
        """The mask, the roads in imagery and the junctions in imagery [3, ...] at `points` [..., 2]."""
        flat = points.reshape(-1, 2)
        codes, found = np.zeros((3, len(flat)), np.uint8), {}
        for layers, sources in ((codes[:1], self.masks), (codes[1:], self.imagery)):
            for maps in sources:
                if maps.path not in found:
                    found[maps.path] = maps.sample(flat, self.frame)
                np.maximum(layers, found[maps.path][: len(layers)], out=layers)
        return codes.reshape(3, *points.shape[:-1])

    def covers(self, points: Floats) -> Flags:
        """Which of the points [N, 2] some raster has data at."""
        return self.sample(points).max(axis=0) > 0

    def along(self, lines: NDArray[np.object_]) -> tuple[Codes, Indices]:
        """The mask, or else the imagery, at every pixel's length along the lines, and the line of each value."""
        step = min((min(maps.grid.resolution) for maps in (*self.masks, *self.imagery)), default=np.inf)
        points, owners = shapely.get_coordinates(shapely.segmentize(lines, min(step, 1e9)), return_index=True)
        mask, road, _ = self.sample(points)
        return (mask if self.masks else road), owners

    def means(self, lines: NDArray[np.object_]) -> Floats:
        """Each line's mean probability where there is data, and NaN if there is none."""
        codes, owners = self.along(lines)
        with np.errstate(invalid="ignore"):
            return np.bincount(owners, decode(codes), len(lines)) / np.bincount(owners, codes > 0, len(lines))


def mask_maps(mosaic: Mosaic, path: Path) -> Maps:
    """A mosaic from `open_masks`, stored at `path`."""
    reader = ProbabilityReader(mosaic)
    with keeping_strips():
        maps = Maps.create(path, mosaic.grid, reader.windows(), layers=1)
        for box in maps.windows:
            maps.write(box, encode(*reader.probabilities(box))[None])
    return maps
