"""Scenes from GEOFORMER_DATA."""

import geopandas as gpd
import pytest

import geoformer


@pytest.mark.parametrize(
    ("source", "bands", "query", "centre"),
    [
        ("places/scenes/la_punt_xyz", None, "a village", (9.92, 46.58)),
        ("places/scenes/las_vegas_rgb_epsg4326.tif", None, "a car park", (-115.17, 36.24)),
        ("places/scenes/elkton_landsat8", None, "a small town", (-78.64, 38.39)),
        ("places/scenes/boadella_sentinel2_12band.tif", None, "a reservoir", (2.82, 42.35)),
        ("places/scenes/pucallpa_landsat_2020.tif", "swir1,nir,red,green", "a meandering river", (-74.44, -8.44)),
        ("places/new_york/harbour_rgb_epsg4326.tif", None, "a harbour", (-74.0, 40.72)),
        ("places/new_york/landsat5", None, "a city", (-73.97, 40.7)),
        ("imagery/eurosat_ms/Forest_1.tif", None, "a forest", (9.47, 50.26)),
    ],
)
def test_each_kind_of_scene_is_indexed_and_found(data, tmp_path, source, bands, query, centre):
    report = geoformer.index(data / source, tmp_path / "a.index", bands=bands, overlap=0)
    best = geoformer.search(report, query, plot=tmp_path / "hits.png").iloc[0]
    assert not report.failures
    assert (best.lon, best.lat) == pytest.approx(centre, abs=0.3)
    assert best.score > geoformer.search(report, "a tennis court")["score"][0]


def test_scenes_in_several_crss_share_an_index(data, tmp_path):
    report = geoformer.index(data / "imagery" / "eurosat_ms", tmp_path / "a.index")
    assert report.scenes == 6
    assert all("Forest" in scene for scene in geoformer.search(report, "a forest", k=3)["scene"])


def test_brig_has_an_athletics_track_and_no_airport(data, tmp_path):
    scenes = data / "places" / "scenes"
    report = geoformer.index(scenes / "brig_aerial_rgb.tif", tmp_path / "brig.index")
    track = gpd.read_file(scenes / "brig_landmarks.geojson").set_index("label").geometry["athletics track"]
    best = geoformer.search(report, "an athletics track").iloc[0]
    assert best.match and best.geometry.contains(track)
    assert not geoformer.search(report, "an airport")["match"].any()
