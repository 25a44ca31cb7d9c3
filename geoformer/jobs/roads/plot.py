"""Pictures of networks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.atomic import StrPath
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.preview import saved_figure, title_of
from data_pipelines.imagery.probability import ProbabilityReader
from data_pipelines.networks.graph import Network
from data_pipelines.networks.spots import Spots
from data_pipelines.networks.tables import RoadNetwork
from geoformer.jobs.roads.apls import SNAP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS, _BACKDROP_PIXELS, _MOST_PIECES = 9, 1500, 200_000
_BLUE, _ORANGE, _GREY = "#0072b2", "#e65c00", "0.6"


def plot_network(network: RoadNetwork, mosaics: Sequence[Mosaic], path: StrPath, overwrite: bool) -> None:
    """The network over each of the first masks."""
    shown, facts = mosaics[:_MOST_PANELS], network.summary()
    columns = math.ceil(math.sqrt(len(shown)))
    rows, grid = math.ceil(len(shown) / columns), shown[0].grid
    shape = grid.height * grid.resolution[1] * rows / (grid.width * grid.resolution[0] * columns)
    with saved_figure(path, (12, 1 + 11 * min(max(shape, 0.3), 1.2)), overwrite) as figure:
        figure.suptitle(f"{facts['length_km']:,.1f} km in {facts['components']:,} connected components", fontsize=15)
        for number, mosaic in enumerate(shown, start=1):
            axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
            _draw_panel(axes, network, mosaic)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)


def _draw_panel(axes: Axes, network: RoadNetwork, mosaic: Mosaic) -> None:
    grid = mosaic.grid
    small = mosaic.coarsened(math.ceil(max(grid.width, grid.height) / _BACKDROP_PIXELS))
    with ProbabilityReader(small) as reader:
        values, valid = reader.stored(small.grid.box)
    across, down = grid.resolution
    shades, extent = np.where(valid, values / (3.0 * values.max() or 1), np.nan), (0, grid.width, grid.height, 0)
    axes.imshow(shades, "Greys", vmin=0, vmax=1, extent=extent, aspect=down / across)

    roads, marked = network.roads, network.nodes[network.nodes["may_be_overpass"]]
    lines, points = (
        _to_pixels((each.to_crs(grid.crs) if grid.crs else each).geometry, mosaic) for each in (roads, marked)
    )
    _draw_lines(axes, lines[~roads["inferred"]], _BLUE, 1.2, "seen")
    _draw_lines(axes, lines[roads["inferred"]], _ORANGE, 2, "inferred")
    axes.plot(*shapely.get_coordinates(points).T, "ko", fillstyle="none", markersize=5, label="may be an overpass")
    axes.set(xlim=(0, grid.width), ylim=(grid.height, 0), facecolor="#fbeaea", title=title_of(mosaic))


def _to_pixels(geometries: NDArray[np.object_], mosaic: Mosaic) -> NDArray[np.object_]:
    return shapely.transform(np.asarray(geometries), lambda xy: np.column_stack(~mosaic.grid.transform @ tuple(xy.T)))


def plot_comparison(truth: Network, candidate: Network, title: str, path: StrPath, overwrite: bool) -> None:
    """Roads of either network that have none of the other within APLS's snapping distance stand out."""
    step = max(SNAP, (truth.lengths.sum() + candidate.lengths.sum()) / _MOST_PIECES)
    with saved_figure(path, (12, 12), overwrite) as figure:
        axes = figure.add_subplot(aspect="equal", xlabel="metres")
        (found, missed), (_, invented) = _split(truth, candidate, step), _split(candidate, truth, step)
        for pieces, colour, name in (
            (found, _GREY, "found"),
            (missed, _BLUE, "missed"),
            (invented, _ORANGE, "invented"),
        ):
            _draw_lines(axes, pieces, colour, 1.6, f"{name}, {shapely.length(pieces).sum() / 1000:,.1f} km")
        axes.autoscale()
        axes.set_title(title, fontsize=15)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _split(network: Network, other: Network, step: float) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """Short pieces of `network`: those near `other`, and the rest."""
    points, owners = shapely.get_coordinates(shapely.segmentize(network.lines, step), return_index=True)
    ends = np.stack([points[:-1], points[1:]], axis=1)[owners[:-1] == owners[1:]]
    pieces, is_near = shapely.linestrings(ends), Spots.nearest(other, shapely.points(ends.mean(axis=1)), SNAP)[1]
    return pieces[is_near], pieces[~is_near]


def _draw_lines(axes: Axes, lines: NDArray[np.object_], colour: str, width: float, label: str) -> None:
    """As one path with breaks, which draws far faster than many."""
    points, owners = shapely.get_coordinates(lines, return_index=True)
    axes.plot(
        *np.insert(points, np.flatnonzero(np.diff(owners)) + 1, np.nan, axis=0).T, c=colour, lw=width, label=label
    )
