"""Road layouts with no imagery, cut into squares."""

from collections.abc import Iterator, Sequence

import geopandas as gpd
import numpy as np
import shapely

from data_pipelines.area import Area
from data_pipelines.geodesy import WGS84
from data_pipelines.grid import Grid
from data_pipelines.imagery.files import is_image
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks.graph import Network
from data_pipelines.networks.layers import frame_around, list_layer_files, read_layers
from data_pipelines.networks.lines import clipped, network_of

_SIDE, _LEAST_ROAD = 1600, 500  # metres


def squares(
    sources: Sequence[str], exclude: Sequence[str], options: ReadOptions
) -> Iterator[tuple[Network, tuple[float, float]]]:
    """Each square's network in metres from its corner, and its width and height.

    Squares that touch the rasters or polygons in `exclude` are left out.
    """
    barred = [area for path in list_layer_files(exclude) for area in _areas(path, options)]
    for layer in read_layers(sources, options):
        if layer.lines.empty:
            continue
        grid = (layer.grid or frame_around(layer.lines, layer.name)).resampled(1)
        lines = grid.to_metres(layer.lines.to_numpy())
        tree = shapely.STRtree(lines)
        for box in grid.even_windows(_SIDE):
            bounds = np.multiply(box, grid.resolution * 2)
            inside = clipped(lines[tree.query(shapely.box(*bounds))], bounds)
            if shapely.length(inside).sum() > _LEAST_ROAD and not _is_barred(grid, box, barred):
                moved = shapely.transform(inside, lambda xy, corner=bounds[:2]: xy - corner)
                yield network_of(moved), tuple(bounds[2:] - bounds[:2])


def _is_barred(grid: Grid, box: tuple[int, int, int, int], barred: Sequence[Area]) -> bool:
    if not grid.crs or not barred:
        return False
    # Drawn in a little, so that the sheet next to an excluded one stays.
    footprint = grid.footprints([np.add(box, (10, 10, -10, -10))])
    return any(area.intersects(footprint)[0] for area in barred)


def _areas(path: str, options: ReadOptions) -> list[Area]:
    if not is_image(path):
        return [Area.parse(path)]
    scenes, failures = open_scenes(path, options)
    if failures:
        raise failures[0]
    grids = [scene.grid for scene in scenes if scene.grid.crs]
    return [Area.parse(gpd.GeoSeries(grid.footprints([grid.box]), crs=WGS84)) for grid in grids]
