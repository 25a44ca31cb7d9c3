"""Search with the default model, on the bundled scenes."""

import json
import shutil
import zipfile
from itertools import combinations
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image

import geoformer
from data_pipelines.index_store import IndexStore
from geoformer import InputError, search
from geoformer.jobs.search.places import Search
from geoformer.jobs.search.scoring import Query
from geoformer.jobs.search.terms import make_terms
from tests.rasters import PLACE, SAMPLES, read_picture, texture, write

ROUNDABOUT, TANKS = shapely.Point(4.35551, 51.87029), shapely.Point(4.35535, 51.89455)


def names(hits):
    return [Path(scene).stem.removeprefix("rotterdam_") for scene in hits["scene"]]


@pytest.mark.parametrize(("query", "place"), [("a roundabout", ROUNDABOUT), ("storage tanks", TANKS)])
def test_a_sentence_finds_its_place(samples_index, query, place):
    best = search(samples_index, query).iloc[0]
    assert best.match and best.geometry.contains(place)


@pytest.mark.parametrize("query", ["a glacier", "an airport"])
def test_what_is_not_there_is_no_match(samples_index, tmp_path, query):
    assert not search(samples_index, query, plot=tmp_path / "hits.png")["match"].any()
    assert search(samples_index, query, all=True, output=tmp_path / "hits.gpkg").empty


def test_a_query_is_only_text(samples_index, tmp_path):
    assert len(search(samples_index, "'; DROP TABLE tiles; -- {} $x^$", plot=tmp_path / "hits.png")) == 10


def test_hits_are_ranked_and_do_not_repeat_a_place(samples_index):
    hits = search(samples_index, "a road junction", k=12)
    assert hits["rank"].tolist() == list(range(1, 13)) and hits["score"].is_monotonic_decreasing
    assert all((a & b).area < 0.11 * min(a.area, b.area) for a, b in combinations(hits.geometry, 2))
    assert (
        search(samples_index, "a road junction", all=True)["lon"].tolist() == hits["lon"][hits["match"]].tolist() != []
    )


def test_examples_as_a_place_a_file_and_an_array(samples_index, tmp_path):
    crop = read_picture(str(SAMPLES / "rotterdam_tanks.tif"))[0][:, -224:, -224:].transpose(1, 2, 0)
    Image.fromarray(crop).save(tmp_path / "tanks.png")
    for example in ("4.35535, 51.89455", (TANKS.x, TANKS.y), tmp_path / "tanks.png", crop):
        best = search(samples_index, like=example).iloc[0]
        assert best.match and best.geometry.contains(TANKS)
    with pytest.raises(InputError, match="right order"):
        search(samples_index, like=(TANKS.y, TANKS.x))


def test_sums_and_differences_steer_the_search(samples_index):
    assert names(search(samples_index, "buildings", like=TANKS, k=1)) == ["tanks"]
    assert names(search(samples_index, "buildings", like="a park with trees", k=1)) == ["park"]
    assert search(samples_index, "a road junction").geometry[0].contains(ROUNDABOUT)
    assert not search(samples_index, "a road junction", unlike=ROUNDABOUT).geometry[0].contains(ROUNDABOUT)


def test_area_and_date_filters(tmp_path, tiny_model, samples_index):
    assert set(names(search(samples_index, "a roundabout", area="4.38,51.9,4.4,51.91"))) == {"dock"}
    with pytest.raises(InputError, match="none of its scenes has a date"):
        search(samples_index, "a ship", date="2020")
    scenes = [write(tmp_path / f"it's {day}.tif", texture()) for day in ("2019-12-31", "2020-01-01")]
    stored = geoformer.index(scenes, tmp_path / "a.index", model=tiny_model)
    for period, dates in (("2020", {"2020-01-01"}), ("..2019-12", {"2019-12-31"}), ("2021..", set())):
        assert set(search(stored, "a field", date=period)["date"]) == dates


def test_outputs(samples_index, tmp_path):
    files = {"output": tmp_path / "hits.geojson", "heatmap": tmp_path / "heat.tif", "plot": tmp_path / "hits.png"}
    hits = search(samples_index, "a roundabout", area="4.35,51.86,4.36,51.88", **files)
    written = gpd.read_file(files["output"])
    assert all(written[name].tolist() == hits[name].tolist() for name in ("rank", "score", "lon", "lat", "scene"))
    assert np.array(Image.open(files["plot"]).convert("L")).std() > 50
    with rasterio.open(files["heatmap"]) as heat, rasterio.open(SAMPLES / "rotterdam_park.tif") as scene:
        assert (heat.crs, heat.shape, heat.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (scene.crs, scene.shape, "COG")
        assert heat.transform.almost_equals(scene.transform)
        hottest = shapely.Point(heat.xy(*np.unravel_index(np.nanargmax(heat.read(1)), heat.shape)))
        assert gpd.GeoSeries([ROUNDABOUT], crs=4326).to_crs(heat.crs).distance(hottest)[0] < 100
    with pytest.raises(InputError, match="--overwrite"):
        search(samples_index, "a ship", output=files["output"])


@pytest.mark.parametrize(("text", "cause"), [(None, "empty"), (" ?", "empty"), ("a big ship " * 30, "too long")])
def test_bad_queries(samples_index, text, cause):
    with pytest.raises(InputError, match=cause):
        search(samples_index, text)


def test_newer_and_damaged_indexes(samples_index, tmp_path):
    header = shutil.copytree(samples_index, tmp_path / "a.index") / "index.json"
    fields = json.loads(header.read_text())
    header.write_text(json.dumps(fields | {"format": 99}))
    with pytest.raises(InputError, match="newer GeoFormer"):
        search(header.parent, "a ship")
    header.write_text(json.dumps(fields))
    shutil.rmtree(header.parent / "tiles.lance")
    with pytest.raises(InputError, match="damaged"):
        search(header.parent, "a ship")


def test_an_index_stored_in_format_1_still_opens(tmp_path):
    """The archive is never rebuilt: it stands for what users have stored."""
    zipfile.ZipFile(Path(__file__).with_name("format1_index.zip")).extractall(stored := tmp_path / "old.index")
    best = search(stored, "storage tanks", date="2019", plot=tmp_path / "hits.png").iloc[0]
    assert best.geometry.contains(TANKS)
    before = geoformer.export(stored, tmp_path / "tiles.parquet")
    added = geoformer.index(str(SAMPLES / "rotterdam_park.tif"), stored)
    assert added.tiles == before + added.embedded
    assert search(stored, "a roundabout").geometry[0].contains(ROUNDABOUT)


def test_approximate_search_agrees_with_a_scan(tmp_path, tiny_model):
    scene = write(tmp_path / "a.tif", texture(1500, 1500), PLACE @ Affine.scale(2))
    store = IndexStore.open(geoformer.index(scene, tmp_path / "a.index", model=tiny_model, tile=32))
    assert len(store) > 30_000 and not store.needs_training
    for example in ("a field", shapely.Point(7.97, 46.31)):
        run = Search(store, Query(make_terms(store, [example], None)))
        # LanceDB's quantiser takes no seed, and the recall of a few hits varies from one index to the next.
        assert np.isin(run.best(100)["lon"], run.exact(100)["lon"]).mean() >= 0.9
