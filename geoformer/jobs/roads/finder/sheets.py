"""Labelled scenes cut into sheets on disk, from which crops are quick to take whatever the scenes' format."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from data_pipelines.atomic import staged
from data_pipelines.grid import Box
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.strips import keeping_strips
from data_pipelines.networks.labelled import Labelled
from data_pipelines.networks.lines import network_of
from geoformer.jobs.roads.scenes import resampled

VALID, ROAD, CENTRE, JUNCTION, KNOWN = range(3, 8)
"""A sheet is uint8 [H, W, 8]: red, green, blue, and these layers of 0 or 1."""

_SIDE = 1536
_ROAD_PIXELS, _CENTRE_PIXELS, _JUNCTION_PIXELS = 3.5, 1.5, 6.0


def cached_sheets(scenes: Iterable[Labelled], resolution: float, folder: Path) -> list[Path]:
    """Roads are drawn at one width from their centre lines, so masks and lines teach the same thing."""
    if not folder.exists():
        with staged(folder) as draft:
            draft.mkdir()
            for number, sheet in enumerate(sheet for scene in scenes for sheet in _sheets(scene, resolution)):
                np.save(draft / f"{number:06}.npy", sheet)
    return sorted(folder.iterdir())


def _sheets(scene: Labelled, resolution: float) -> Iterable[NDArray[np.uint8]]:
    mosaic, network = resampled(scene.mosaic, resolution), network_of(scene.lines)
    grid = mosaic.grid
    shapes = [
        shapely.buffer(network.lines, _ROAD_PIXELS * resolution, quad_segs=3),
        shapely.buffer(network.lines, _CENTRE_PIXELS * resolution, quad_segs=1),
        shapely.buffer(shapely.points(network.nodes[network.degrees > 2]), _JUNCTION_PIXELS * resolution, quad_segs=3),
        np.array([scene.known]),
    ]
    trees = [shapely.STRtree(each) for each in shapes]

    def drawn(tree: shapely.STRtree, box: Box) -> NDArray[np.uint8]:
        near = tree.geometries[tree.query(shapely.box(*np.multiply(box, grid.resolution * 2)))]
        to_metres = Affine.scale(*grid.resolution) @ Affine.translation(*box[:2])
        return rasterize(near, (box[3] - box[1], box[2] - box[0]), transform=to_metres, dtype="uint8")

    reader = MosaicReader(mosaic)
    stretch = reader.measure_stretch()
    with keeping_strips():
        for box in grid.even_windows(_SIDE):
            picture, valid = reader.picture(box, stretch)
            *targets, known = (drawn(tree, box) for tree in trees)
            if (known := known & valid).any():
                yield np.dstack([*picture, valid, *targets, known])
