"""From a layer of lines to a network."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import Floats
from data_pipelines.networks.draft import Draft
from data_pipelines.networks.graph import Indices, Network, Segments, components
from data_pipelines.networks.spots import Spots
from data_pipelines.vectors import check_vertices, read_features

# In metres: more than coordinates lose to rounding, and less than any real gap.
_SAME_VERTEX, _TOUCHING = 0.02, 0.2
_MOST_KILOMETRES, _MOST_VERTICES = 100_000, 20_000_000
_MOST_PAIRS = 20_000_000  # of vertices in one place, beyond ten for each vertex
_UNBUILT = ("proposed", "construction", "abandoned", "platform")
_NOT_FOR_CARS = ("footway", "path", "steps", "cycleway", "bridleway", "pedestrian", "corridor", "elevator")
_ROAD_TAGS = ["oneway", "bridge", "tunnel", "layer", "junction", "maxspeed", "lanes", "ref", "access", "surface"]


def read_roads(path: StrPath, drivable_only: bool = True) -> gpd.GeoDataFrame:
    """The features of a vector file, the edges of a network file, or the highways of an OSM extract."""
    if Path(path).suffix.lower() == ".graphml" and Path(path).is_file():
        return _read_graphml(path)
    if Path(path).suffix.lower() not in (".osm", ".pbf"):
        return read_features(path, "edges")
    ways = read_features(path, "lines", TAGS_FORMAT="JSON").dropna(subset="highway")
    ways = ways[~ways["highway"].isin((*_UNBUILT, *(_NOT_FOR_CARS if drivable_only else ())))]
    tags = pd.DataFrame(
        [
            each if isinstance(each, dict) else json.loads(each) if isinstance(each, str) else {}
            for each in ways["other_tags"]
        ],
        ways.index,
    )
    return ways[["osm_id", "name", "highway", "geometry"]].join(tags[tags.columns.intersection(_ROAD_TAGS)])


def read_lines(path: StrPath) -> gpd.GeoSeries:
    return read_roads(path).geometry


def check_length(lines: NDArray[np.object_], name: object) -> NDArray[np.object_]:
    """The same lines, which are in metres, unless they are too much to join into a network."""
    check_vertices(lines, name, _MOST_VERTICES)
    if not shapely.length(lines).sum() <= 1000 * _MOST_KILOMETRES:
        raise InputError(f"{name}: is past the limit of {_MOST_KILOMETRES:,} km of lines, or its CRS is wrong")
    # `shared_vertices` lists every pair, and in degrees a whole town is one place.
    crowds = pd.DataFrame(shapely.get_coordinates(lines) // _SAME_VERTEX).value_counts(sort=False).to_numpy()
    if crowds @ crowds / 2 > _MOST_PAIRS + 10 * crowds.sum():
        raise InputError(f"{name}: {crowds.max():,} vertices lie within centimetres; are its coordinates degrees?")
    return lines


def only_lines(geometries: NDArray[np.object_], name: object) -> NDArray[np.object_]:
    """The single flat lines among `geometries`. A layer that has only other kinds is refused."""
    parts = shapely.get_parts(shapely.get_parts(geometries))
    parts = parts[~shapely.is_empty(parts)]
    lines = parts[shapely.get_dimensions(parts) == 1]
    if len(parts) and not len(lines):
        raise InputError(f"{name}: holds {parts[0].geom_type.lower()}s and no lines; give centre lines or a mask")
    return shapely.force_2d(lines)


def clipped(lines: NDArray[np.object_], bounds: ArrayLike) -> NDArray[np.object_]:
    """The parts of the lines within left, top, right and bottom."""
    parts = shapely.get_parts(shapely.clip_by_rect(lines, *np.asarray(bounds)))
    return parts[shapely.length(parts) > 0]


def network_of(lines: NDArray[np.object_]) -> Network:
    """Lines in metres meet where they share a vertex, or where one ends on another.

    Lines that merely cross stay apart, as a bridge does. A line that is there twice, in either direction, counts once.
    """
    points, owners = shapely.get_coordinates(lines, return_index=True)
    same = shared_vertices(points)
    pairs = np.sort(np.c_[same[:-1], same[1:]][owners[:-1] == owners[1:]], axis=1).astype(np.int64)
    pairs = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)
    draft = Draft.of(Segments(points[np.unique(same, return_index=True)[1]], pairs).network())
    touched = with_touches(draft, np.zeros(len(draft.origins), np.int64))
    return (draft if touched is draft else touched.merged()).network


def shared_vertices(points: Floats) -> Indices:
    """Numbers that are equal for points [P, 2] in the same place."""
    return components(len(points), KDTree(points).query_pairs(_SAME_VERTEX, output_type="ndarray"))


def with_touches(draft: Draft, levels: Indices) -> Draft:
    """Each dead end that lies on another line of its level [E], or at any line's end, is moved onto it and joined."""
    network = draft.network
    tips = np.flatnonzero(network.degrees == 1)
    points = shapely.points(network.nodes[tips])
    own = Spots.at_nodes(network).edges[tips]
    tip, edge = network.tree.query(points, "dwithin", _TOUCHING)
    tip, edge = tip[edge != own[tip]], edge[edge != own[tip]]
    offsets = shapely.line_locate_point(network.lines[edge], points[tip])
    lengths = network.lengths[edge]
    offsets = np.where(offsets < _TOUCHING, 0, np.where(offsets > lengths - _TOUCHING, lengths, offsets))
    fits = (levels[edge] == levels[own[tip]]) | (offsets == 0) | (offsets == lengths) | (levels[edge] == 0)
    fits &= network.lengths[own[tip]] > 2 * _TOUCHING
    chosen = np.flatnonzero(fits)[np.unique(tip[fits], return_index=True)[1]]
    if not len(chosen):
        return draft
    draft, targets = draft.cut(Spots(network, edge[chosen], offsets[chosen]))
    return draft.fused(np.c_[tips[tip[chosen]], targets])


def _read_graphml(path: StrPath) -> gpd.GeoDataFrame:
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
    table = pd.DataFrame([fields for _, _, fields in graph.edges(data=True)]).drop(columns="geometry", errors="ignore")
    return gpd.GeoDataFrame(table, geometry=lines, crs=graph.graph.get("crs"))
