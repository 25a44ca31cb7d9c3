"""A routable network in each of its file formats."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pandas.api.types import infer_dtype

from data_pipelines.atomic import StrPath, atomic_output
from data_pipelines.geodesy import wrap
from data_pipelines.networks.tables import RoadNetwork
from data_pipelines.vectors import PARQUET_SUFFIXES, write_features

LONLAT_SUFFIXES = (".geojson", ".graphml", ".osm")
SUFFIXES = (".gpkg", *PARQUET_SUFFIXES, *LONLAT_SUFFIXES)
_MOST_NODES_IN_WAY = 2000  # OpenStreetMap's limit
_OSM_FLAGS = {"True": "yes", "False": "no"}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_network(network: RoadNetwork, path: StrPath, overwrite: bool = False) -> None:
    """Write the format that the suffix names."""
    with atomic_output(path, overwrite, SUFFIXES) as draft:
        suffix = draft.suffix.lower()
        write = {".gpkg": _geopackage, ".graphml": _graphml, ".osm": _osm_xml}.get(suffix, _edges_only)
        network = network.in_lonlat() if suffix in LONLAT_SUFFIXES else network
        write(replace(network, edges=_flat(network.edges, _as_tag if suffix == ".osm" else _as_json)), draft)


def _flat(edges: gpd.GeoDataFrame, as_text: Callable[[Any], str]) -> gpd.GeoDataFrame:
    """No format holds lists among single values, as OSMnx makes them, so such a column becomes text."""

    def text(cell: Any) -> str:
        cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
        return as_text(cell) if isinstance(cell, list | tuple | set | dict) else str(cell)

    mixed = [
        name
        for name in edges
        if edges[name].dtype == object and infer_dtype(edges[name]).startswith(("mixed", "unknown"))
    ]
    return edges.assign(**{name: edges[name].map(text, na_action="ignore") for name in mixed})


def _as_json(values: Any) -> str:
    return json.dumps(list(values) if isinstance(values, set) else values, ensure_ascii=False, default=str)


def _as_tag(values: Any) -> str:
    return ";".join(map(str, values))


def _xml_rows(table: pd.DataFrame) -> Iterator[tuple[Any, dict[str, str]]]:
    """Each row's label, and its filled cells as text that XML can hold."""
    for label, cells in table.astype(str).to_dict("index").items():
        yield label, {name: _NOT_XML.sub(" ", cell) for name, cell in cells.items() if isinstance(cell, str)}


def _geopackage(network: RoadNetwork, path: Path) -> None:
    for layer, table, kind in (("edges", network.edges, "LineString"), ("nodes", network.nodes, "Point")):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            table.reset_index().to_file(path, layer=layer, driver="GPKG", geometry_type=kind)


def _edges_only(network: RoadNetwork, path: Path) -> None:
    """These formats hold one table. Every node starts some row, so that row carries its mark."""
    edges = network.edges.reset_index()
    write_features(edges.assign(u_may_be_overpass=edges["u"].map(network.nodes["may_be_overpass"]).astype(bool)), path)


def _graphml(network: RoadNetwork, path: Path) -> None:
    """Every value is text, as OSMnx writes and expects it."""
    import networkx  # slow to import

    graph = networkx.MultiDiGraph(crs="epsg:4326", simplified="True")
    graph.add_nodes_from(network.nodes.drop(columns="geometry").astype(str).to_dict("index").items())
    graph.add_edges_from((*key, fields) for key, fields in _xml_rows(network.edges.to_wkt(rounding_precision=-1)))
    networkx.write_graphml(graph, path)


def _osm_xml(network: RoadNetwork, path: Path) -> None:
    """Every vertex is a node. The ids are not OpenStreetMap's, so the file tells editors never to upload it."""
    new_ids = count(int(max(network.nodes.index, default=0)) + 1)
    way_ids = count(1)
    ways = []
    with path.open("w", encoding="utf-8") as file:

        def put(kind: str, number: int, tags: dict[str, str], members: list[int], **place: float) -> None:
            element = Element(kind, {key: f"{value:.7f}" for key, value in place.items()}, id=str(number), version="1")
            for member in members:
                SubElement(element, "nd", ref=str(member))
            for key, value in tags.items():
                SubElement(element, "tag", k=key, v=value)
            print(tostring(element, encoding="unicode"), file=file)

        print('<?xml version="1.0" encoding="UTF-8"?>', file=file)
        print('<osm version="0.6" generator="GeoFormer" upload="never">', file=file)
        for node in network.nodes.itertuples():
            marks = {"may_be_overpass": "yes"} if node.may_be_overpass else {}
            put("node", node.Index, marks, [], lat=node.y, lon=float(wrap(node.x)))
        roads = network.roads.round({"confidence": 3})
        rows = _xml_rows(roads.drop(columns=["osmid", "reversed", "length", "geometry"]))
        for ((u, v, _), cells), line in zip(rows, roads.geometry, strict=True):
            members = [u]
            for lon, lat in shapely.get_coordinates(line)[1:-1]:
                members.append(next(new_ids))
                put("node", members[-1], {}, [], lat=lat, lon=float(wrap(lon)))
            ways.append(([*members, v], {name: _OSM_FLAGS.get(cell, cell) for name, cell in cells.items()}))
        for members, tags in ways:
            for start in range(0, len(members) - 1, _MOST_NODES_IN_WAY - 1):
                put("way", next(way_ids), tags, members[start : start + _MOST_NODES_IN_WAY])
        print("</osm>", file=file)
