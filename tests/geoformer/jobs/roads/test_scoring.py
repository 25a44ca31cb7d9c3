import json
from dataclasses import astuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoformer
from data_pipelines.networks.lines import check_length, network_of
from geoformer import InputError
from geoformer.jobs.roads import apls
from tests.rasters import PLACE, UTM, write
from tests.roads import TOWN, draw

TRUTH = gpd.GeoSeries([shapely.union_all(TOWN, grid_size=0.01)], crs=UTM).affine_transform(PLACE.to_shapely())
BROKEN = TRUTH.difference(shapely.Point(PLACE @ (150, 100)).buffer(10)).translate(1, 1)


def lines(*texts):
    return gpd.GeoSeries.from_wkt([f"LINESTRING ({text})" for text in texts])


def test_a_network_matches_itself():
    assert astuple(geoformer.score("roads", TRUTH, TRUTH))[:6] == pytest.approx([1] * 6, abs=1e-3)


def test_apls_worked_by_hand():
    """Of the three paths between 0, 50 and 100 m, a gap at 70 m leaves one. Every path of the candidate is true."""
    scores = geoformer.score("roads", lines("0 0, 100 0"), lines("0 0, 65 0", "75 0, 100 0"), planar=True)
    assert astuple(scores)[:3] == pytest.approx((0.5, 1 / 3, 1))


def test_apls_from_a_sample_of_starts_is_near_that_from_all(monkeypatch):
    random = np.random.default_rng(0)
    nodes = np.stack(np.mgrid[:30, :30], axis=-1) * 30.0
    ends = np.concatenate(
        [np.stack([each[:-1], each[1:]], axis=2).reshape(-1, 2, 2) for each in (nodes, nodes[..., ::-1])]
    )
    whole, thinned = (network_of(shapely.linestrings(each)) for each in (ends, ends[random.random(len(ends)) > 0.35]))
    exact = apls.path_similarity(whole, thinned)
    monkeypatch.setattr(apls, "_MOST_SEARCHED", 0)
    assert 0.3 < exact < 0.8 and 0 < abs(apls.path_similarity(whole, thinned) - exact) < 0.01


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=32 +units=ft"])
def test_the_same_pair_scores_the_same_in_degrees_feet_or_metres(crs):
    expected = astuple(geoformer.score("roads", TRUTH, BROKEN))
    assert 0.3 < expected[0] < 0.9
    for pair in ((TRUTH.to_crs(crs), BROKEN.to_crs(crs)), (TRUTH, BROKEN.to_crs(crs))):
        assert astuple(geoformer.score("roads", *pair)) == pytest.approx(expected, abs=1e-3)


def test_a_mask_against_lines_through_the_command(tmp_path, cli):
    TRUTH.to_crs(4326).force_3d().to_file(truth := tmp_path / "truth.shp")
    mask = write(tmp_path / "mask.tif", draw())
    status, out, _ = cli("score", "roads", truth, mask, "--json", "--plot", tmp_path / "errors.png")
    assert status == 0 and (tmp_path / "errors.png").exists()
    assert min(json.loads(out)[name] for name in ("apls", "topo_precision", "topo_recall", "topo_f1")) > 0.9


def test_inputs_that_cannot_be_scored(tmp_path):
    (tmp_path / "metres.geojson").write_text(lines("0 0, 500 500").to_json())
    for truth, cause in (
        (tmp_path / "metres.geojson", r"metres\.geojson: .*--planar"),
        (lines("0 0, 5 5"), "--planar"),
        (TRUTH.buffer(3), "polygons and no lines"),
        (tmp_path / "missing.gpkg", "no such file"),
    ):
        with pytest.raises(InputError, match=cause):
            geoformer.score("roads", truth, TRUTH)


def test_agreement_with_the_reference_programs(data):
    folder = data / "roads" / "graph_pairs"
    for known in pd.read_csv(folder / "reference_scores.csv").dropna(subset=["apls", "topo_recall"]).itertuples():
        pair = (folder / f"{known.pair}_{side}.geojson" for side in ("truth", "proposal"))
        scores = geoformer.score("roads", *pair, planar=True, radius=known.topo_radius_m)
        assert scores.apls == pytest.approx(known.apls, abs=0.01)
        assert scores.topo_precision == pytest.approx(known.topo_precision, abs=0.02)
        # That network is so small that a single sample is 0.02 of its recall.
        slack = 0.04 if known.pair == "vegas_img99_osm" else 0.02
        assert scores.topo_recall == pytest.approx(known.topo_recall, abs=slack)


@pytest.mark.parametrize(
    ("metres", "copies", "cause"), [(1, 2001, "vertices are past the limit"), (0.01, 1, "are its coordinates degrees")]
)
def test_lines_that_are_too_much_to_join_are_refused(metres, copies, cause):
    layer = gpd.GeoSeries([shapely.LineString(np.linspace((0, 0), (metres, 0), 10_000))] * copies)
    with pytest.raises(InputError, match=cause):
        check_length(layer.to_numpy(), "a.gpkg")
