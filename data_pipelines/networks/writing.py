"""A routable network in each of its file formats."""

import warnings
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import shapely

from data_pipelines.atomic import StrPath, atomic_output
from data_pipelines.geodesy import wrap
from data_pipelines.networks.tables import RoadNetwork
from data_pipelines.vectors import PARQUET_SUFFIXES, write_features

LONLAT_SUFFIXES = (".geojson", ".graphml", ".osm")
SUFFIXES = (".gpkg", *PARQUET_SUFFIXES, *LONLAT_SUFFIXES)
_MOST_NODES_IN_WAY = 2000  # OpenStreetMap's limit


def write_network(network: RoadNetwork, path: StrPath, overwrite: bool = False) -> None:
    """Write the format that the suffix names."""
    with atomic_output(path, overwrite, SUFFIXES) as draft:
        suffix = draft.suffix.lower()
        write = {".gpkg": _geopackage, ".graphml": _graphml, ".osm": _osm_xml}.get(suffix, _edges_only)
        write(network.in_lonlat() if suffix in LONLAT_SUFFIXES else network, draft)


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
    edges = network.edges.to_wkt(rounding_precision=-1).astype(str).to_dict("index")
    graph.add_edges_from((*key, fields) for key, fields in edges.items())
    networkx.write_graphml(graph, path)


def _osm_xml(network: RoadNetwork, path: Path) -> None:
    """Every vertex is a node. The ids are not OpenStreetMap's, so the file tells editors never to upload it."""
    new_ids, way_ids, ways = count(int(max(network.nodes.index, default=0)) + 1), count(1), []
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
        for road in network.roads.itertuples():
            members = [road.Index[0]]
            for lon, lat in shapely.get_coordinates(road.geometry)[1:-1]:
                members.append(next(new_ids))
                put("node", members[-1], {}, [], lat=lat, lon=float(wrap(lon)))
            tags = {"highway": road.highway, "oneway": "no", "confidence": f"{road.confidence:.3f}"}
            ways.append(([*members, road.Index[1]], tags | ({"inferred": "yes"} if road.inferred else {})))
        for members, tags in ways:
            for start in range(0, len(members) - 1, _MOST_NODES_IN_WAY - 1):
                put("way", next(way_ids), tags, members[start : start + _MOST_NODES_IN_WAY])
        print("</osm>", file=file)
