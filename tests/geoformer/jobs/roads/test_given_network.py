import geopandas as gpd
import networkx
import numpy as np
import osmnx
import pytest
import shapely

import geoformer
from geoformer import InputError
from tests.rasters import PLACE, UTM, write
from tests.roads import draw


def layer(*lines, **columns):
    """From vertices in pixels."""
    shapes = gpd.GeoSeries([shapely.LineString(line) for line in lines], crs=UTM)
    return gpd.GeoDataFrame(columns, geometry=shapes.affine_transform(PLACE.to_shapely()))


def broken_street(**columns):
    """A main street with a gap, and a side street that stops short of it."""
    return layer([(0, 100), (190, 100)], [(205, 100), (400, 100)], [(300, 300), (300, 103)], **columns)


def has_path(network, start, end):
    nodes = [network.nodes.distance(shapely.Point(PLACE @ place)).idxmin() for place in (start, end)]
    return networkx.has_path(osmnx.graph_from_gdfs(network.nodes, network.edges), *nodes)


def test_gaps_are_closed_and_the_user_s_edges_are_kept():
    given = broken_street(name=["High St", "High St", "Mill Ln"], lanes=[2, 2, 1], HIGHWAY="primary", Length=7.5)
    network = geoformer.roads(network=given)
    roads = network.roads
    own, new = roads[~roads["inferred"]], roads[roads["inferred"]]
    assert network.summary()["components"] == 1 and sorted(new["length"]) == pytest.approx([3, 15], abs=0.1)
    assert own.groupby(["name", "lanes"])["length"].sum().tolist() == pytest.approx([385, 197], abs=0.5)
    assert shapely.hausdorff_distance(own.union_all(), given.union_all()) < 1e-6
    assert (set(own["highway"]), set(own["source_Length"]), set(own["confidence"])) == ({"primary"}, {7.5}, {1})
    assert new["name"].isna().all() and new["confidence"].between(0.5, 1).all()


def test_a_cul_de_sac_far_from_the_next_street_stays_one():
    street = [(0, 100), (200, 100), (400, 100)]
    network = geoformer.roads(network=layer(street, [(0, 280), (400, 280)], [(200, 100), (200, 210)]))
    assert network.summary()["inferred_roads"] == 0


@pytest.mark.parametrize(
    "columns",
    [
        {"oneway": [False, False, True]},
        {"ONEWAY": ["no", None, "Yes"]},
        {"one_way": [0.0, np.nan, 1.0]},
        {"oneway": ["B", "B", "F"]},
        {"Direction": ["0", None, "1"]},
        {"junction": [None, None, "roundabout"]},
    ],
)
def test_one_way_streets_stay_one_way(columns):
    network = geoformer.roads(network=broken_street(**columns))
    assert has_path(network, (300, 300), (0, 100)) and not has_path(network, (0, 100), (300, 300))
    assert has_path(network, (0, 100), (400, 100)) and has_path(network, (400, 100), (0, 100))


def test_a_street_that_runs_against_its_line_and_one_that_cannot_be_understood():
    network = geoformer.roads(network=broken_street(oneway=["no", "no", "-1"]))
    assert has_path(network, (0, 100), (300, 300)) and not has_path(network, (300, 300), (0, 100))
    with pytest.raises(InputError, match="oneway = 'sometimes'"):
        geoformer.roads(network=broken_street(oneway=["no", "no", "sometimes"]))


@pytest.mark.parametrize(
    ("street", "bridge", "columns"),
    [
        ([[(0, 100), (400, 100)]], [(200, 0), (200, 300)], {}),
        ([[(0, 100), (200, 100), (400, 100)]], [(200, 0), (200, 100), (200, 300)], {"bridge": [None, "yes"]}),
        ([[(0, 100), (200, 100), (400, 100)]], [(200, 0), (200, 100), (200, 300)], {"layer": [0, 1]}),
        ([[(0, 100), (400, 100)]], [(200, 103), (200, 300)], {"bridge": [False, True]}),
        ([[(0, 100), (195, 100)], [(205, 100), (400, 100)]], [(200, 0), (200, 300)], {"bridge": [0, 0, 1]}),
    ],
    ids=["crossing", "shared vertex", "by layer", "ending beside it", "a gap beneath"],
)
def test_a_bridge_is_not_joined_to_the_street_below(street, bridge, columns):
    network = geoformer.roads(network=layer(*street, bridge, **columns))
    assert has_path(network, (0, 100), (400, 100)) and not has_path(network, (0, 100), (200, 300))


@pytest.mark.parametrize("suffix", [".gpkg", ".graphml", ".osm", ".geojson", ".parquet"])
def test_lists_and_odd_text_export_and_the_result_can_be_given_again(tmp_path, suffix):
    given = broken_street(
        name=[["A", "B"], "<b> & \x07", None], highway=[["primary", "trunk"], "primary", "service"], oneway=[0, 0, 1]
    )
    first = geoformer.roads(network=given, output=(path := tmp_path / f"roads{suffix}"))
    again = geoformer.roads(network=path)
    assert ("A;B" if suffix == ".osm" else '["A", "B"]') in set(again.roads["name"].map(str)) or suffix == ".geojson"
    assert again.summary()["length_km"] == pytest.approx(first.summary()["length_km"], abs=1e-3)
    assert (len(again.edges), again.roads["oneway"].sum()) == (len(first.edges), 1)
    if suffix == ".graphml":
        assert ["A", "B"] in [name for *_, name in osmnx.load_graphml(path).edges(data="name")]


def test_with_a_raster_edges_are_matched_new_or_not_seen(tmp_path, cli):
    seen = [shapely.LineString(line) for line in ([(0, 100), (400, 100)], [(100, 100), (100, 300)])]
    given = layer([(0, 103), (400, 103)], [(300, 103), (300, 280)], [(0, 900), (400, 900)], name=["a", "b", "c"])
    given.to_crs(4326).to_file(lines := tmp_path / "lines.geojson")
    mask, output = write(tmp_path / "mask.tif", draw(seen)), tmp_path / "roads.gpkg"
    status, out, _ = cli("roads", "--mask", mask, "--network", lines, "-o", output, "--plot", tmp_path / "roads.png")
    assert status == 0 and "0.40 km matched, 0.20 km new, 0.18 km not seen" in out and "2 connected" in out
    edges = gpd.read_file(output, layer="edges").fillna({"name": "", "status": ""})
    assert edges.crs == UTM
    assert dict(edges[["name", "status"]].to_numpy()) == {"a": "matched", "b": "not seen", "c": "", "": "new"}


def test_layers_that_cannot_be_used(tmp_path):
    with pytest.raises(InputError, match="no CRS"):
        geoformer.roads(network=broken_street().set_crs(None, allow_override=True))
    assert geoformer.roads(network=broken_street().set_crs(None, allow_override=True), crs=UTM).edges.crs == UTM
    with pytest.raises(InputError, match="polygons"):
        geoformer.roads(network=broken_street().buffer(1))
    with pytest.raises(InputError, match="no such file"):
        geoformer.roads(network=tmp_path / "none.gpkg")


def test_a_real_city_keeps_its_length_and_one_way_streets(data):
    given = gpd.read_file(data / "roads" / "networks" / "cambridge_centerlines.geojson")
    roads = geoformer.roads(network=given).roads
    own, lengths = roads[~roads["inferred"]], given.to_crs(26986).length
    assert own["length"].sum() == pytest.approx(lengths.sum(), rel=1e-3) and len(roads) - len(own) < 0.03 * len(own)
    assert own["length"][own["oneway"]].sum() == pytest.approx(
        lengths[given["Direction"].isin(["1", "-1"])].sum(), rel=1e-3
    )
