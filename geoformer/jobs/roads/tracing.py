"""The network in one mosaic of probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.area import Area
from data_pipelines.geodesy import Floats
from data_pipelines.grid import Box, Grid
from data_pipelines.imagery.probability import ProbabilityReader
from data_pipelines.networks.graph import Flags, Indices, Network, Segments, components
from data_pipelines.networks.skeleton import trace
from geoformer.jobs.roads.cone import cone_links, uncrossed

_SIMPLIFY_PIXELS = 0.6
_SPECK_WIDTHS = 3  # a piece that is joined to nothing and shorter than this many widths is noise
_CROSSING_WIDTHS = 1.5  # thinning splits a slanted crossing into two junctions up to this far apart


@dataclass(frozen=True)
class Traced:
    """`roads` in the mosaic's CRS with `confidence` and `inferred`, their `ends` [E, 2], and a mark for each node."""

    roads: gpd.GeoDataFrame
    ends: Indices
    is_crossing: Flags


def trace_roads(
    reader: ProbabilityReader,
    threshold: float,
    gap: float,
    area: Area | None = None,
    advance: Callable[[int], None] = lambda done: None,
) -> Traced:
    """Centre lines of what is over `threshold`, with gaps of up to `gap` metres closed. `advance` counts windows."""
    grid = reader.mosaic.grid

    def windows() -> Iterator[Box]:
        for box in reader.windows():
            if area is None or area.intersects(grid.footprints([box]))[0]:
                yield box
            advance(1)

    skeleton = trace(partial(reader.above, threshold=threshold), grid, windows())
    seen = skeleton.segments
    if area:
        inside = area.contains(*grid.lonlat(*(seen.points / grid.resolution).T))
        seen = seen.only(inside[seen.pairs[:, 0]] & inside[seen.pairs[:, 1]])
    links = _bridges(seen, reader, gap, skeleton.width) if gap else seen.pairs[:0]

    segments = Segments(seen.points, np.concatenate([seen.pairs, links]))
    kept = ~_specks(segments, _SPECK_WIDTHS * skeleton.width)
    is_link = (np.arange(len(kept)) >= len(seen.pairs))[kept]
    segments = segments.only(kept)
    network = segments.network(extra_nodes=segments.pairs[is_link])
    lines = shapely.simplify(network.lines, _SIMPLIFY_PIXELS * grid.pixel_size)
    values, owners = _along(lines, reader)
    columns = {
        "confidence": np.bincount(owners, np.nan_to_num(values)) / np.bincount(owners),
        "inferred": np.isin(np.arange(len(lines)), network.edge_of[is_link]),
    }
    roads = gpd.GeoDataFrame(columns, geometry=_placed(lines, grid), crs=grid.crs or None)
    return Traced(roads, network.ends, _crossings(network, _CROSSING_WIDTHS * skeleton.width))


def _bridges(seen: Segments, reader: ProbabilityReader, gap: float, width: float) -> Indices:
    """The links that the cone rule asks for, less those that would run through missing data."""
    network = seen.network()
    links = cone_links(seen, network, gap, look_back=max(2 * width, 8 * reader.mosaic.grid.pixel_size))
    values, owners = _along(shapely.linestrings(seen.points[links]), reader)
    return uncrossed(seen, network, np.delete(links, owners[np.isnan(values)], axis=0))


def _along(lines: NDArray[np.object_], reader: ProbabilityReader) -> tuple[Floats, Indices]:
    """The probability at every pixel's length along the lines, and the line that each value is from."""
    grid = reader.mosaic.grid
    points, owners = shapely.get_coordinates(shapely.segmentize(lines, min(grid.resolution)), return_index=True)
    return reader.sample(points / grid.resolution), owners


def _specks(segments: Segments, shortest: float) -> Flags:
    pieces = components(len(segments.points), segments.pairs)[segments.pairs[:, 0]]
    lengths = np.linalg.norm(np.subtract(*segments.points[segments.pairs.T]), axis=1)
    return np.bincount(pieces, lengths)[pieces] < shortest


def _crossings(network: Network, longest_link: float) -> Flags:
    marked = network.degrees > 3
    marked[network.ends[(network.degrees[network.ends] > 2).all(axis=1) & (network.lengths < longest_link)]] = True
    return marked


def _placed(lines: NDArray[np.object_], grid: Grid) -> NDArray[np.object_]:
    return shapely.transform(lines, lambda xy: np.column_stack(grid.transform @ tuple((xy / grid.resolution).T)))
