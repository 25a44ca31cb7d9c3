import json

import geopandas as gpd
import networkx
import numpy as np
import osmnx
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from scipy import ndimage

import geoformer
from geoformer import InputError
from tests.rasters import PLACE, UTM, write, write_quarters
from tests.roads import TOWN, draw

MASK = draw()
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def roads(tmp_path):
    def run(pixels, transform=PLACE, crs=UTM, profile=None, **options):
        return geoformer.roads(mask=write(tmp_path / "mask.tif", pixels, transform, crs, **profile or {}), **options)

    return run


def in_pixels(network, transform=PLACE):
    return shapely.multilinestrings(network.roads.affine_transform((~transform).to_shapely()).to_numpy())


def test_branches_loops_and_rings_survive_and_lie_on_the_centre_lines(roads):
    network = roads(MASK)
    facts, truth = network.summary(), shapely.union_all(TOWN)
    assert sorted(network.nodes["street_count"]) == [1, 1, 1, 1, 2, 3, 3, 3, 3, 4]
    assert (facts["roads"], facts["components"], facts["inferred_roads"]) == (11, 2, 0)
    assert facts["length_km"] == pytest.approx(truth.length / 1000, rel=0.01)
    assert shapely.hausdorff_distance(in_pixels(network), truth, densify=0.1) < 3
    assert shapely.get_num_coordinates(in_pixels(network)) < 100
    (crossing,) = network.nodes[network.nodes["may_be_overpass"]].geometry
    assert crossing.distance(shapely.Point(PLACE @ (100, 100))) < 2


def test_the_file_contract(roads, tmp_path):
    roads(MASK, output=tmp_path / "roads.gpkg", plot=tmp_path / "roads.png")
    nodes, edges = (gpd.read_file(tmp_path / "roads.gpkg", layer=layer) for layer in ("nodes", "edges"))
    assert " ".join(edges) == "u v key osmid highway oneway reversed length confidence inferred geometry"
    assert nodes.crs == edges.crs == UTM and not edges.duplicated(["u", "v", "key"]).any()
    assert (edges.groupby("osmid")["reversed"].agg(list).map(sorted).map(tuple) == (False, True)).all()
    for side, index in (("u", 0), ("v", -1)):
        places = nodes.set_index("osmid").loc[edges[side], ["x", "y"]]
        np.testing.assert_array_equal(shapely.get_coordinates(shapely.get_point(edges.geometry, index)), places)
    assert np.array(Image.open(tmp_path / "roads.png").convert("L")).std() > 5


@pytest.mark.parametrize("suffix", [".gpkg", ".graphml", ".osm", ".geojson", ".parquet"])
def test_every_format_routes_both_ways_in_osmnx_and_scores_as_the_network_does(roads, tmp_path, suffix):
    network = roads(MASK, output=(path := tmp_path / f"roads{suffix}"))
    if suffix == ".graphml":
        graph = osmnx.load_graphml(path)
    elif suffix == ".osm":
        graph = osmnx.graph_from_xml(path, simplify=False, retain_all=True)
        assert len(graph) == shapely.get_num_coordinates(in_pixels(network)) - 2 * 11 + len(network.nodes)
    else:
        edges = gpd.read_parquet(path) if suffix == ".parquet" else gpd.read_file(path, layer=0)
        nodes = gpd.read_file(path, layer="nodes").set_index("osmid") if suffix == ".gpkg" else network.nodes
        graph = osmnx.graph_from_gdfs(nodes, edges.set_index(["u", "v", "key"]))
    graph = osmnx.add_edge_travel_times(osmnx.add_edge_speeds(graph, fallback=36))
    west, east = network.nodes["x"].idxmin(), network.nodes["x"].idxmax()
    for ends in ((west, east), (east, west)):
        assert networkx.shortest_path_length(graph, *ends, weight="travel_time") == pytest.approx(40, abs=0.5)
    assert geoformer.score("roads", network, path).apls > 0.995


def test_a_two_pixel_link_between_junctions_survives(roads):
    pixels = np.zeros((1, 80, 80), np.uint8)
    pixels[0, 40, :], pixels[0, :40, 39], pixels[0, 40:, 41] = 1, 1, 1
    network = roads(pixels)
    assert sorted(network.nodes["street_count"]) == [1, 1, 1, 1, 3, 3]
    assert network.roads["length"].min() == pytest.approx(2, abs=0.01)


def test_a_transposed_mask_gives_the_transposed_graph(roads):
    straight, transposed = roads(MASK), roads(MASK.transpose(0, 2, 1))
    swapped = shapely.transform(in_pixels(transposed), lambda xy: xy[:, ::-1])
    assert sorted(straight.nodes["street_count"]) == sorted(transposed.nodes["street_count"])
    assert shapely.hausdorff_distance(in_pixels(straight), swapped, densify=0.1) < 2


@pytest.mark.parametrize(
    ("pixels", "profile"),
    [
        (MASK * 255, {}),
        (MASK * 100, {}),
        (MASK, {"nodata": 0}),
        (MASK, {"nbits": 1}),
        (MASK.repeat(3, axis=0) * 255, {}),
        (np.concatenate([MASK * 200, 0 * MASK, 0 * MASK]), {}),
        (MASK * np.float32(0.8) + np.float32(0.1), {}),
        (MASK.repeat(3, axis=0).astype(np.float32), {}),
        (MASK * np.uint16(60_000) + np.uint16(900), {}),
    ],
)
def test_however_a_mask_is_stored_it_gives_the_same_graph(roads, pixels, profile):
    assert in_pixels(roads(pixels, profile=profile)) == in_pixels(roads(MASK))


def test_windows_and_adjacent_files_leave_no_seam(roads, tmp_path):
    whole = in_pixels(roads(MASK))
    across_windows = Affine(1, 0, 2048 * 205 - 102, 0, -1, 2048 * 2505 + 98)
    write_quarters(tmp_path / "parts", MASK, across_windows, row=101, column=200)
    assert in_pixels(geoformer.roads(mask=tmp_path / "parts"), across_windows).equals_exact(whole, 0.01)


def test_a_faint_stretch_is_followed_round_its_bend_and_a_faint_spur_is_dropped(roads):
    bend = shapely.LineString([(0, 100), (150, 100), (170, 130), (200, 130), (220, 100), (400, 100)])
    chances = draw([bend]) * np.float32(0.95)
    chances[0, :, 155:215] *= 0.35
    chances = np.maximum(chances, draw([shapely.LineString([(60, 100), (64, 135)])], width=5) * np.float32(0.2))
    network = roads(ndimage.gaussian_filter(chances, (0, 1.5, 1.5)))
    assert network.roads["inferred"].sum() == 1 and shapely.hausdorff_distance(in_pixels(network), bend) < 4


def test_the_cone_rule_closes_a_gap_too(roads):
    pixels = MASK.copy()
    pixels[0, 130:160, 90:110] = 0
    assert roads(pixels, topology="cone").summary()["inferred_km"] == pytest.approx(0.036, abs=0.004)


def test_a_gap_is_closed_and_marked_but_not_through_nodata(roads):
    pixels = MASK.copy()
    pixels[0, 130:160, 90:110] = 0
    network = roads(pixels)
    (link,) = network.roads[network.roads["inferred"]].itertuples()
    assert link.geometry.distance(shapely.Point(PLACE @ (100, 145))) < 2
    assert 0.5 < link.confidence < network.roads[~network.roads["inferred"]]["confidence"].min()
    assert (network.summary()["components"], roads(pixels, gap=0).summary()["components"]) == (2, 3)
    pixels[0, 130:160] = 255
    assert roads(pixels, profile={"nodata": 255}).summary()["components"] == 3


@pytest.mark.parametrize("suffix", [".gpkg", ".graphml", ".osm", ".geojson", ".parquet"])
def test_no_roads_is_a_valid_empty_network_that_scores_zero(roads, tmp_path, suffix):
    town = roads(MASK)
    empty = roads(0 * MASK, output=(path := tmp_path / f"roads{suffix}"), plot=tmp_path / "roads.png")
    assert set(empty.summary().values()) == {0}
    for pair in ((town, path), (path, town), (path, empty)):
        scores = geoformer.score("roads", *pair)
        assert (scores.apls, scores.topo_precision, scores.topo_recall, scores.topo_f1) == (0, 0, 0, 0)


def test_lengths_are_ground_metres_in_any_crs(roads):
    street = draw(TOWN[:1])
    for transform, crs, metres in (
        (Affine(1e-5, 0, 10, 0, -1e-5, 60), "EPSG:4326", 223),
        (Affine(1e-5, 0, 179.998, 0, -1e-5, 0), "EPSG:4326", 444),
        (Affine(3, 0, 990_000, 0, -3, 210_000), "EPSG:2263", 365),
    ):
        network = roads(street, transform, crs)
        assert network.edges.crs == crs and network.roads["length"].tolist() == [pytest.approx(metres, abs=1)]


def test_a_mask_with_no_crs_needs_a_resolution_and_has_no_longitudes(tmp_path, cli):
    Image.fromarray(draw(TOWN[:1])[0] * 255).save(mask := tmp_path / "mask.png")
    status, _, error = cli("roads", "--mask", mask)
    assert status == 1 and "--resolution" in error
    status, out, _ = cli("roads", "--mask", mask, "--resolution", 2, "-o", tmp_path / "roads.gpkg", "--json")
    assert (status, json.loads(out)["components"]) == (0, 1)
    assert gpd.read_file(tmp_path / "roads.gpkg", layer="edges").total_bounds == pytest.approx(
        (0, 400, 800, 400), abs=2
    )
    with pytest.raises(InputError, match="no longitudes"):
        geoformer.roads(mask=mask, resolution=2, output=tmp_path / "roads.geojson")


def test_a_real_river_runs_in_one_piece_across_its_scene(roads, data):
    with rasterio.open(data / "places" / "scenes" / "pucallpa_landsat_2020.tif") as scene:
        swir, _, _, green = scene.read()
    network = roads(ndimage.median_filter(green > swir, 3)[None].astype(np.uint8), scene.transform, scene.crs)
    graph = osmnx.graph_from_gdfs(network.nodes, network.edges)
    river = network.nodes.loc[list(max(networkx.weakly_connected_components(graph), key=len))]
    assert np.ptp(river["y"]) > 0.95 * (scene.bounds.top - scene.bounds.bottom)
    assert 100 < network.summary()["largest_component_km"] < 160


def test_an_area_and_masks_in_two_crss(tmp_path, roads):
    corner = gpd.GeoSeries([shapely.box(*PLACE @ (0, 0), *PLACE @ (150, 150))], crs=UTM)
    assert roads(MASK, area=corner).summary()["length_km"] == pytest.approx(0.3, abs=0.005)
    write(tmp_path / "other.tif", MASK, PLACE, "EPSG:32633")
    (tmp_path / "text.tif").write_text("no image")
    both = geoformer.roads(mask=tmp_path, plot=tmp_path / "out" / "roads.png")
    assert (both.summary()["components"], len(both.failures)) == (4, 1)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (MASK * np.float32(9) - 4, "no probabilities"),
        (MASK + draw(TOWN[:1]) * 2, "map of classes"),
        (MASK.repeat(2, axis=0), "one band or three"),
        (MASK * np.float32("nan"), "all nodata"),
    ],
)
def test_what_is_no_mask_is_refused(roads, pixels, cause):
    with pytest.raises(InputError, match=cause):
        roads(pixels)
