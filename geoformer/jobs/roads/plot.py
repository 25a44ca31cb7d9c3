"""Pictures of networks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.atomic import StrPath
from data_pipelines.figures import saved_figure
from data_pipelines.grid import Grid
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.preview import preview, title_of
from data_pipelines.imagery.probability import MASK, ProbabilityReader
from data_pipelines.imagery.reader import colour_of
from data_pipelines.networks.graph import Network
from data_pipelines.networks.spots import Spots
from data_pipelines.networks.tables import MATCHED, NEW, NOT_SEEN, RoadNetwork
from geoformer.jobs.roads.apls import SNAP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS, _BACKDROP_PIXELS, _MOST_PIECES = 9, 1500, 200_000
_BLUE, _ORANGE, _GREY = "#0072b2", "#e65c00", "0.6"
_COLOURS = {"road": _BLUE, MATCHED: _BLUE, NOT_SEEN: "#b8228f", NEW: "#009e60", "off the imagery": _GREY}
_COLOURS["inferred"] = _ORANGE


def plot_network(network: RoadNetwork, backdrops: Sequence[Mosaic | Grid], path: StrPath, overwrite: bool) -> None:
    """The network over each of the first images or masks, or else on a bare grid."""
    shown, facts = backdrops[:_MOST_PANELS], network.summary()
    columns = math.ceil(math.sqrt(len(shown)))
    rows = math.ceil(len(shown) / columns)
    grid = shown[0] if isinstance(shown[0], Grid) else shown[0].grid
    shape = grid.height * grid.resolution[1] * rows / (grid.width * grid.resolution[0] * columns)
    with saved_figure(path, (12, 1 + 11 * min(max(shape, 0.3), 1.2)), overwrite) as figure:
        figure.suptitle(f"{facts['length_km']:,.1f} km; connected components: {facts['components']:,}", fontsize=15)
        for number, backdrop in enumerate(shown, start=1):
            axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
            _draw_roads(axes, network, backdrop if isinstance(backdrop, Grid) else _draw_backdrop(axes, backdrop))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)


def _draw_backdrop(axes: Axes, mosaic: Mosaic) -> Grid:
    """In pale shades, so that the lines stand out."""
    grid = mosaic.grid
    extent = (0, grid.width, grid.height, 0)
    if colour_of(mosaic.scenes[0]).description == MASK:
        small = mosaic.coarsened(math.ceil(max(grid.width, grid.height) / _BACKDROP_PIXELS))
        values, valid = ProbabilityReader(small).stored(small.grid.box)
        axes.imshow(np.where(valid, values / (3.0 * values.max() or 1), np.nan), "Greys", vmin=0, vmax=1, extent=extent)
    else:
        picture = preview(mosaic, grid.box, _BACKDROP_PIXELS)
        picture[..., :3] = picture[..., :3] * 0.65 + 89
        axes.imshow(picture, extent=extent)
    axes.set(facecolor="#fbeaea", title=title_of(mosaic))
    return grid


def _draw_roads(axes: Axes, network: RoadNetwork, grid: Grid) -> None:
    roads, marked = network.roads, network.nodes[network.nodes["may_be_overpass"]]
    lines, points = (
        grid.to_metres((each.to_crs(grid.crs) if grid.crs else each).geometry.to_numpy()) for each in (roads, marked)
    )
    lines, points = (shapely.transform(each, lambda xy: xy / grid.resolution) for each in (lines, points))
    kinds = roads["status"].fillna("off the imagery") if "status" in roads else "road"
    kinds = np.where(roads["inferred"], "inferred", kinds)
    for kind, colour in _COLOURS.items():
        if (kinds == kind).any():
            _draw_lines(axes, lines[kinds == kind], colour, 2 if kind == "inferred" else 1.3, kind)
    axes.plot(*shapely.get_coordinates(points).T, "ko", fillstyle="none", markersize=5, label="may be an overpass")
    axes.set(xlim=(0, grid.width), ylim=(grid.height, 0), aspect=grid.resolution[1] / grid.resolution[0])


def plot_comparison(truth: Network, candidate: Network, title: str, path: StrPath, overwrite: bool) -> None:
    with saved_figure(path, (12, 12), overwrite) as figure:
        draw_comparison(figure.add_subplot(xlabel="metres"), truth, candidate, title)


def draw_comparison(axes: Axes, truth: Network, candidate: Network, title: str) -> None:
    """Roads of either network that have none of the other within APLS's snapping distance stand out."""
    step = max(SNAP, (truth.lengths.sum() + candidate.lengths.sum()) / _MOST_PIECES)
    (found, missed), (_, invented) = _split(truth, candidate, step), _split(candidate, truth, step)
    for pieces, colour, name in ((found, _GREY, "found"), (missed, _BLUE, "missed"), (invented, _ORANGE, "invented")):
        _draw_lines(axes, pieces, colour, 1.6, f"{name}, {shapely.length(pieces).sum() / 1000:,.1f} km")
    axes.set(aspect="equal", title=title)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.05), ncols=3, frameon=False)


def _split(network: Network, other: Network, step: float) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """Short pieces of `network`: those near `other`, and the rest."""
    points, owners = shapely.get_coordinates(shapely.segmentize(network.lines, step), return_index=True)
    ends = np.stack([points[:-1], points[1:]], axis=1)[owners[:-1] == owners[1:]]
    pieces = shapely.linestrings(ends)
    is_near = Spots.nearest(other, shapely.points(ends.mean(axis=1)), SNAP)[1]
    return pieces[is_near], pieces[~is_near]


def _draw_lines(axes: Axes, lines: NDArray[np.object_], colour: str, width: float, label: str) -> None:
    """As one path with breaks, which draws far faster than many."""
    points, owners = shapely.get_coordinates(lines, return_index=True)
    axes.plot(
        *np.insert(points, np.flatnonzero(np.diff(owners)) + 1, np.nan, axis=0).T, c=colour, lw=width, label=label
    )
