import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import ExifTags, Image

import geoformer
from data_pipelines.errors import InputError
from geoformer.jobs.search.wishes import wishes_of
from tests.places import at
from tests.rasters import SAMPLES


def pois(*rows):
    table = pd.DataFrame(rows, columns=["name", "category", "east"])
    return table.assign(lon=at(table["east"], 0)[:, 0], lat=52.5)


TOWN = pois(
    ("=1+1", "cafe", 0),
    ("", "park", 40),
    ("Joe's", "cafe", 2000),
    ("Park Deli", "school", 2040),
    ("Old", "park", 4000),
    ("Bed and Board", "", 6000),
)


@pytest.fixture(scope="module")
def index(tmp_path_factory, tiny_model, tiny_words):
    return geoformer.index(
        None, tmp_path_factory.mktemp("pois") / "index", pois=TOWN, model=tiny_model, text_model=tiny_words
    )


def east(hits):
    return ((hits["lon"] - 13.4) * 67_700).round(-3).tolist()


@pytest.mark.parametrize(
    ("sentence", "wishes"),
    [
        ("A park with cafes near the water.", [("park", True), ("cafes", True), ("water", True)]),
        ("a place with shops, no bars or clubs", [("shops", True), ("bars", False), ("clubs", False)]),
        ("公园附近的咖啡馆", [("公园", True), ("咖啡馆", True)]),
    ],
)
def test_a_sentence_is_several_wishes(sentence, wishes):
    assert [(wish.words, wish.is_wanted) for wish in wishes_of(sentence)] == wishes


def test_every_wish_must_be_met_and_shows_its_evidence(index):
    both = geoformer.search(index, "a park with cafes", all=True)
    assert east(both) == [0] and both["evidence"][0] == "park: park; cafes: =1+1"
    assert east(geoformer.search(index, "parks without a cafe", all=True)) == [4000]
    assert east(geoformer.search(index, "咖啡馆", unlike="a park", all=True)) == [2000]
    assert east(geoformer.search(index, "bed and board", all=True)) == [6000]
    assert east(geoformer.search(index, "cafes", all=True, area=(13.42, 52, 14, 53))) == [2000]
    assert geoformer.search(index, "an airport", area=(13, 52, 14, 53)).empty


def test_text_stays_text(index, cli, tmp_path):
    assert east(geoformer.search(index, "joe's", all=True)) == [2000]
    assert not geoformer.search(index, "x' OR '1'='1 .* (")["match"].any()
    outputs = ("-o", tmp_path / "hits.csv", "--plot", tmp_path / "hits.png", "--heatmap", tmp_path / "heat.tif")
    status, out, _ = cli("search", index.path, "=1+1", "--all", *outputs)
    assert status == 0 and "=1+1: =1+1" in out and pd.read_csv(tmp_path / "hits.csv")["evidence"][0].startswith("'=")
    with rasterio.open(tmp_path / "heat.tif") as heat:
        assert np.nanmax(heat.read()) > 0.5


def test_a_file_replaces_its_own_layer_and_bad_ones_change_nothing(tiny_model, tiny_words, cli, tmp_path):
    command = ("index", "--pois", file := tmp_path / "pois.csv", "-o", tmp_path / "index", "--json")
    TOWN.to_csv(file)
    assert json.loads(cli(*command, "--model", tiny_model, "--text-model", tiny_words)[1])["pois"] == 6
    assert json.loads(cli(*command, "--area", "13.42,52,14,53")[1])["pois"] == 6
    TOWN[:2].to_csv(file)
    assert json.loads(cli(*command)[1])["pois"] == 2
    file.write_text("name,lon,lat\na,30,120\n")
    status, _, error = cli(*command)
    assert status == 1 and "swapped" in error and len(geoformer.search(tmp_path / "index", "cafe", all=True)) == 1


def test_photos_are_placed_by_exif_and_not_embedded_twice(tiny_model, tmp_path, monkeypatch):
    (folder := tmp_path / "photos").mkdir()
    exif, gps = Image.Exif(), ExifTags.GPS
    exif[ExifTags.IFD.GPSInfo] = {
        gps.GPSLatitude: (33, 30, 0),
        gps.GPSLatitudeRef: "S",
        gps.GPSLongitude: (70, 15, 0),
        gps.GPSLongitudeRef: "W",
    }
    Image.new("RGB", (64, 48), "red").save(folder / "a.JPG", exif=exif)
    Image.new("RGB", (64, 48)).save(folder / "indoors.jpg")
    (folder / "broken.jpg").write_text("no")
    assert geoformer.index(None, tmp_path / "index", photos=folder, model=tiny_model).photos == 1
    monkeypatch.setattr("geoformer.jobs.search.encoder.embed_pictures", lambda *_: pytest.fail("embedded twice"))
    assert geoformer.index(None, tmp_path / "index", photos=folder).photos == 1
    hit = geoformer.search(tmp_path / "index", "a street").iloc[0]
    assert (hit["lon"], hit["lat"]) == pytest.approx((-70.25, -33.5), abs=0.002)


def test_pixels_and_pois_answer_together(samples_index, tiny_words, tmp_path):
    """Of two like cafes, the one by the tanks wins, which neither source knows alone."""
    tanks, ship = (geoformer.search(samples_index, query, k=1).iloc[0] for query in ("storage tanks", "a roundabout"))
    cafes = pd.DataFrame(
        {"name": ["A", "B"], "category": "cafe", "lon": [ship.lon, tanks.lon], "lat": [ship.lat, tanks.lat]}
    )
    shutil.copytree(samples_index, index := tmp_path / "index")
    with pytest.raises(InputError, match="swapped"):
        geoformer.index(str(SAMPLES), index, pois=cafes.rename(columns={"lon": "lat", "lat": "lon"}))
    geoformer.index(None, index, pois=cafes, text_model=tiny_words)
    hit = geoformer.search(index, "a cafe near storage tanks", plot=tmp_path / "hits.png").iloc[0]
    assert hit["match"] and hit["evidence"].startswith("cafe: ") and "B; storage tanks: imagery" in hit["evidence"]
    plain, fused = (geoformer.search(each, "a ship at a quay", k=2) for each in (samples_index, index))
    assert fused["lon"].tolist() == plain["lon"].tolist() and fused["score"][0] == pytest.approx(
        plain["score"][0], abs=0.002
    )


def test_the_real_models_find_real_places(data, real_words, tmp_path):
    files = [data / "places" / "pois" / name for name in ("helsinki_centre.osm.pbf", "amap_hengyang_bridges.csv")]
    index = geoformer.index(None, tmp_path / "index", pois=files, photos=data / "places" / "photos")
    assert geoformer.search(index, "a park with cafes near the water")["scene"][0].endswith(".pbf")
    assert "桥" in " ".join(geoformer.search(index, "a bridge", area=(110, 20, 120, 30))["evidence"])
    assert "berlin_01.jpg" in geoformer.search(index, "a cathedral", area=(13, 52, 14, 56))["evidence"][0]


def test_a_layer_of_format_1_still_answers(index, tiny_words, tmp_path):
    shutil.copytree(index, copy := tmp_path / "index", ignore=shutil.ignore_patterns("*.arrow"))
    shutil.copy(Path(__file__).parent / "format1_layer.arrow", copy / "layers")
    found = [geoformer.search(copy, query, all=True, text_model=tiny_words) for query in ("parks", "a cafe")]
    assert [hits["evidence"].tolist() for hits in found] == [["parks: Park"], ["cafe: A"]]
