"""A user's line layer as a network that keeps its rows."""

import logging
from dataclasses import dataclass
from os import PathLike

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from data_pipelines.area import Area
from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.grid import Grid
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks import attributes
from data_pipelines.networks.draft import Draft
from data_pipelines.networks.graph import Indices, Segments
from data_pipelines.networks.layers import frame_around
from data_pipelines.networks.lines import check_length, only_lines, read_roads, shared_vertices, with_touches
from data_pipelines.networks.tables import RoadNetwork

type Lines = StrPath | gpd.GeoDataFrame | gpd.GeoSeries | RoadNetwork

# The result has its own columns of the first kind, and a GeoPackage of the second.
_OURS, _RESERVED = ("u", "v", "key", "osmid", "reversed", "length", "status"), ("fid", "geom")
_SHARED = ("highway", "confidence", "inferred")


@dataclass(frozen=True, eq=False)
class GivenNetwork:
    """`draft` is in ground metres on `frame`. Its origins are rows of `table` and of `levels`."""

    draft: Draft
    frame: Grid
    table: pd.DataFrame
    levels: Indices


def read_network(source: Lines, options: ReadOptions, crs: str | None, area: Area | None) -> GivenNetwork:
    """In `crs`, if that is not None. The empty CRS is that of a raster with no place on the Earth."""
    name = source if isinstance(source, str | PathLike) else "the network"
    features = _placed(_single_lines(source, name), name, options, crs)
    if area and features.crs:
        features = features[area.intersects(features.geometry.to_crs(WGS84).to_numpy())]
    if features.empty:
        raise InputError(f"{name}: holds no lines{' in the area' if area else ''}")
    frame = frame_around(features.geometry, name)
    directions = attributes.directions(features, name)
    levels = attributes.levels(features)
    lines = check_length(frame.to_metres(features.geometry.to_numpy()), name)
    lines = np.where(directions < 0, shapely.reverse(lines), lines)
    rows = _each_road_once(features, lines, directions)
    table = _kept_columns(pd.DataFrame(features.drop(columns=features.geometry.name))).assign(oneway=directions != 0)
    return GivenNetwork(_noded(lines[rows], rows, levels), frame, table.reset_index(drop=True), levels)


def _single_lines(source: Lines, name: object) -> gpd.GeoDataFrame:
    if isinstance(source, RoadNetwork):
        features = source.roads
    elif isinstance(source, gpd.GeoSeries):
        features = gpd.GeoDataFrame(geometry=source)
    else:
        features = source if isinstance(source, gpd.GeoDataFrame) else read_roads(source, drivable_only=False)
    only_lines(features.geometry.to_numpy(), name)
    if others := int((~(shapely.length(features.geometry.to_numpy()) > 0)).sum()):
        logging.getLogger(__name__).warning("%s: left out %d features that hold no readable line", name, others)
    features = features.explode(ignore_index=True).explode(ignore_index=True)
    lines = features.geometry.to_numpy()
    is_line = (shapely.get_dimensions(lines) == 1) & (shapely.length(lines) > 0)
    return features[is_line].set_geometry(features.geometry[is_line].force_2d())


def _placed(features: gpd.GeoDataFrame, name: object, options: ReadOptions, crs: str | None) -> gpd.GeoDataFrame:
    own = features.crs
    # GDAL takes a GeoJSON file that names no CRS for WGS 84, whatever its coordinates.
    is_placed = own and (own.is_projected or (own.is_geographic and not (abs(features.total_bounds) > 360).any()))
    if crs == "" or (not is_placed and not options.crs and options.resolution and crs is None):
        return features.set_crs(None, allow_override=True)
    if not is_placed and not options.crs:
        raise InputError(f"{name}: has no CRS; pass --crs EPSG:CODE, or --resolution 1 if it is in plain metres")
    try:
        features = features if is_placed else features.set_crs(options.crs, allow_override=True)
    except RuntimeError as error:
        raise InputError(f"--crs {options.crs}: not a known CRS") from error
    return features.to_crs(crs) if crs else features


def _each_road_once(features: gpd.GeoDataFrame, lines: NDArray[np.object_], directions: Indices) -> Indices:
    """The rows without those that only repeat a two-way road backwards, as OSMnx's tables do."""
    rounded = shapely.set_precision(lines, 1e-3, mode="pointwise")
    keys = pd.DataFrame({"line": shapely.to_wkb(shapely.normalize(rounded)), "course": shapely.to_wkb(rounded)})
    order = (
        np.argsort(features["reversed"].astype(str).to_numpy() == "True", kind="stable")
        if "reversed" in features
        else np.arange(len(lines))
    )
    keys = keys.iloc[order][directions[order] == 0]
    is_way_back = keys["course"] != keys.groupby("line")["course"].transform("first")
    return np.setdiff1d(np.arange(len(lines)), keys.index[is_way_back])


def _kept_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A column whose name the result needs is renamed, and one that only described the old graph is dropped."""
    is_graph = {"u", "v", "key"} <= set(table) or "reversed" in table
    stale = ["u", "v", "key", "reversed", "length", "u_may_be_overpass"] if is_graph else []
    table, names = table.drop(columns=[*stale, "oneway"], errors="ignore"), list[str]()
    for column in table:
        name = str(column).lower() if str(column).lower() == "highway" else str(column)
        is_ours = name in _SHARED and (name == "highway" or is_graph)
        taken = {*_OURS, *_RESERVED, *(() if is_ours else _SHARED), "oneway", "geometry", *map(str.lower, names)}
        while name.lower() in taken:
            name = f"source_{name}"
        names.append(name)
    # Whole numbers and flags stay so when new roads add empty cells.
    nullable = {
        name: "boolean" if kind.kind == "b" else "Int64"
        for name, kind in zip(names, table.dtypes, strict=True)
        if kind.kind in "bi"
    }
    return table.set_axis(names, axis=1).astype(nullable)


def _noded(lines: NDArray[np.object_], rows: Indices, levels: Indices) -> Draft:
    """Lines meet as in `network_of`, except where one passes through a shared vertex on another level."""
    points, owners = shapely.get_coordinates(lines, return_index=True)
    same = shared_vertices(points)
    is_step = (owners[:-1] == owners[1:]) & (same[:-1] != same[1:])
    steps = np.flatnonzero(is_step)[:, None] + np.arange(2)
    storeys, storey = np.unique(np.c_[same, levels[rows[owners]]], axis=0, return_inverse=True)
    passes = np.bincount(storey[steps].ravel(), minlength=len(storeys)) >= 2
    is_apart = passes & (np.bincount(storeys[:, 0], passes)[storeys[:, 0]] >= 2) & (storeys[:, 1] != 0)
    vertices = np.where(is_apart[storey], len(points) + storey, same)
    _, firsts, vertices = np.unique(vertices, return_index=True, return_inverse=True)
    is_end = np.diff(owners, prepend=-1).astype(bool) | np.diff(owners, append=-1).astype(bool)
    segments = Segments(points[firsts], vertices[steps])
    network = segments.network(extra_nodes=vertices[is_end & (segments.degrees[vertices] > 0)])
    origins = np.empty(len(network.lines), np.int64)
    origins[network.edge_of] = rows[owners[steps[:, 0]]]
    return with_touches(Draft.of(network, origins), levels[origins])
