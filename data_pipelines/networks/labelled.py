"""Imagery paired with its roads, which may come as masks or as lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.grid import Grid
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.pairing import pair_by_name
from data_pipelines.imagery.scene import Scene
from data_pipelines.networks.layers import RoadLayer
from data_pipelines.networks.lines import clipped


@dataclass(frozen=True)
class Labelled:
    """One scene's road `lines`, and the polygon where they are `known`, in ground metres from its grid's corner."""

    mosaic: Mosaic
    lines: NDArray[np.object_]
    known: shapely.Geometry


def pair_labels(scenes: Sequence[Scene], layers: Sequence[RoadLayer]) -> Iterator[Labelled]:
    """By name if each scene has one layer named like it, and else by place. Scenes with no labels are refused."""
    partners = pair_by_name([scene.name for scene in scenes], [layer.name for layer in layers])
    for at, scene in enumerate(scenes):
        mosaic = Mosaic.of([scene])
        grid, own = mosaic.grid, [layers[partners[at]]] if partners else layers
        if not partners and not (grid.crs and all(layer.lines.crs for layer in layers)):
            raise InputError(f"{scene.name}: without a CRS, each image needs one label file that is named like it")
        frame = shapely.box(0, 0, *np.multiply(grid.resolution, (grid.width, grid.height)))
        placed = [_placed(layer, grid, frame) for layer in own]
        if (known := shapely.union_all([shape for _, shape in placed]) & frame).area == 0:
            raise InputError(f"{scene.name}: no labels cover it")
        yield Labelled(mosaic, clipped(np.concatenate([lines for lines, _ in placed]), frame.bounds), known)


def _placed(layer: RoadLayer, grid: Grid, frame: shapely.Polygon) -> tuple[NDArray[np.object_], shapely.Geometry]:
    """The layer's lines near `frame` and its extent, on the grid. Lines alone hold for the box around them."""
    mask, lines = layer.grid, layer.lines
    if mask and not (mask.crs and grid.crs):
        if (mask.width, mask.height) != (grid.width, grid.height):
            raise InputError(f"{layer.name}: without a CRS, a mask must have as many pixels as its image")
        stretch = partial(np.multiply, np.divide(grid.resolution, mask.resolution))
        return shapely.transform(mask.to_metres(lines.to_numpy()), stretch), frame
    if grid.crs and not lines.crs:
        raise InputError(f"{layer.name}: has no CRS; save it again with one")

    def moved(shapes: gpd.GeoSeries) -> NDArray[np.object_]:
        return grid.to_metres((shapes.to_crs(grid.crs) if grid.crs else shapes).to_numpy())

    outline = gpd.GeoSeries([grid.outline], crs=grid.crs).to_crs(lines.crs).iloc[0] if grid.crs else grid.outline
    near = moved(lines.iloc[lines.sindex.query(outline)])
    if mask:
        return near, moved(gpd.GeoSeries([mask.outline], crs=mask.crs))[0].buffer(0.5)
    return near, frame if lines.empty or shapely.box(*lines.total_bounds).intersects(outline) else shapely.Polygon()
