"""From a layer of lines to a network."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.networks.graph import Network, Segments, components
from data_pipelines.vectors import read_features

# In metres: more than coordinates lose to rounding, and less than any real gap.
_SAME_VERTEX, _TOUCHING = 0.02, 0.2


def read_lines(path: StrPath) -> gpd.GeoSeries:
    """The lines of a vector file, the edges of a network file, or the highways of an OSM extract."""
    if Path(path).suffix.lower() == ".graphml" and Path(path).is_file():
        return _read_graphml(path)
    if Path(path).suffix.lower() in (".osm", ".pbf"):
        return read_features(path, "lines").dropna(subset="highway").geometry
    return read_features(path, "edges").geometry


def only_lines(geometries: NDArray[np.object_], name: object) -> NDArray[np.object_]:
    """The single flat lines among `geometries`. A layer that has only other kinds is refused."""
    parts = shapely.get_parts(shapely.get_parts(geometries))
    parts = parts[~shapely.is_empty(parts)]
    lines = parts[shapely.get_dimensions(parts) == 1]
    if len(parts) and not len(lines):
        raise InputError(f"{name}: holds {parts[0].geom_type.lower()}s and no lines; give centre lines or a mask")
    return shapely.force_2d(lines)


def network_of(lines: NDArray[np.object_]) -> Network:
    """Lines in metres meet where they share a vertex, or where one ends on another.

    Lines that merely cross stay apart, as a bridge does. A line that is there twice, in either direction, counts once.
    """
    points, owners = shapely.get_coordinates(lines, return_index=True)
    same = components(len(points), KDTree(points).query_pairs(_SAME_VERTEX, output_type="ndarray"))
    pairs = np.sort(np.c_[same[:-1], same[1:]][owners[:-1] == owners[1:]], axis=1).astype(np.int64)
    pairs = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)
    return _with_touches(Segments(points[np.unique(same, return_index=True)[1]], pairs)).network()


def _with_touches(segments: Segments) -> Segments:
    """Each segment on which another line ends is led through that end."""
    points, pairs = segments.points, segments.pairs
    tips, links = np.flatnonzero(segments.degrees == 1), shapely.linestrings(points[pairs])
    tip, link = shapely.STRtree(links).query(shapely.points(points[tips]), "dwithin", _TOUCHING)
    tip = tips[tip]
    own = pairs[np.isin(pairs, tips).any(axis=1)]
    neighbour = np.full(len(points), -1)
    neighbour[own] = own[:, ::-1]
    is_other = (pairs[link] != neighbour[tip, None]).all(axis=1) & (pairs[link] != tip[:, None]).all(axis=1)
    tip, link = tip[is_other], link[is_other]
    once = np.unique(tip, return_index=True)[1]
    tip, link = tip[once], link[once]

    along = shapely.line_locate_point(links[link], shapely.points(points[tip]), normalized=True)
    every = np.arange(len(pairs))
    owners, vertices = np.r_[every, link, every], np.r_[pairs[:, 0], tip, pairs[:, 1]]
    order = np.lexsort((np.r_[np.full(len(pairs), -1), along, np.full(len(pairs), 2)], owners))
    owners, vertices = owners[order], vertices[order]
    split = np.c_[vertices[:-1], vertices[1:]][owners[:-1] == owners[1:]]
    return Segments(points, np.unique(np.sort(split, axis=1), axis=0))


def _read_graphml(path: StrPath) -> gpd.GeoSeries:
    import networkx  # slow to import

    try:
        graph = networkx.read_graphml(path)
        places = {node: (float(fields["x"]), float(fields["y"])) for node, fields in graph.nodes(data=True)}
    except (SyntaxError, KeyError, ValueError, networkx.NetworkXError) as error:
        raise InputError(f"{path}: not GraphML with an x and y for each node ({error})") from error
    lines = [
        shapely.from_wkt(text) if text else shapely.LineString([places[u], places[v]])
        for u, v, text in graph.edges(data="geometry")
    ]
    return gpd.GeoSeries(lines, crs=graph.graph.get("crs"))
