import json
import shutil
import subprocess
import sys
import time
from functools import partial

import geopandas as gpd
import lancedb
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import geoformer
from data_pipelines.geodesy import WGS84, transformer
from data_pipelines.index_store import IndexStore, is_index, matrix
from geoformer import InputError
from tests.rasters import PLACE, UTM, texture, write, write_quarters

RGB = texture(400, 400)
BESIDE, FAR = PLACE @ Affine.translation(400, 0), PLACE @ Affine.translation(5000, 0)


@pytest.fixture
def index(tiny_model, tmp_path):
    def run(scenes, name="a.index", **options):
        return geoformer.index(scenes, tmp_path / name, **{"model": tiny_model, "tile": [50, 100]} | options)

    return run


def contents(index):
    """Every tile's place, size and search vector, in a fixed order."""
    tiles = IndexStore.open(index).tiles(["lon", "lat", "size", "vector"])
    places = tiles.drop_columns("vector").to_pandas().round({"lon": 7, "lat": 7, "size": 0}).to_numpy()
    return np.c_[places * 1e4, matrix(tiles["vector"])][np.lexsort(places.T)]


assert_same = partial(np.testing.assert_allclose, rtol=0, atol=5e-3)


def test_a_scene_cut_in_four_gives_the_same_tiles(tmp_path, index):
    whole = index(write(tmp_path / "whole.tif", RGB), "whole.index")
    assert_same(contents(index(write_quarters(tmp_path / "parts", RGB))), contents(whole))


def test_only_new_and_changed_scenes_are_embedded(tmp_path, index):
    first, second = write(tmp_path / "in" / "a.tif", RGB), tmp_path / "in" / "b.tif"
    alone = index(first).embedded
    assert (index(first).embedded, index(first).unchanged) == (0, 1)
    write(second, RGB[:, :200, :200], FAR)
    added = index(first.parent)
    assert (added.scenes, added.unchanged, added.tiles) == (1, 1, alone + added.embedded)
    write(second, RGB[:, 200:, 250:], FAR)
    changed = index(second)
    assert 0 < changed.embedded < added.embedded
    assert_same(contents(changed), contents(index(first.parent, "fresh.index")))


def test_a_new_neighbour_reuses_the_tiles_that_it_does_not_touch(tmp_path, index):
    alone = index(write(tmp_path / "in" / "a.tif", RGB)).tiles
    write(tmp_path / "in" / "b.tif", texture(400, 400, seed=1), BESIDE)
    both = index(tmp_path / "in")
    assert both.embedded < both.tiles - 0.8 * alone
    assert_same(contents(both), contents(index(tmp_path / "in", "fresh.index")))


def test_other_settings_replace_a_scenes_tiles(tmp_path, index):
    index(scene := write(tmp_path / "a.tif", RGB))
    assert geoformer.info(index(scene, tile=80).path).items[0]["tile metres"] == [80]


def test_a_killed_run_leaves_a_searchable_index_and_resumes(tmp_path, index, tiny_model):
    scene, path = write(tmp_path / "a.tif", np.tile(RGB, (1, 5, 5))), tmp_path / "a.index"
    arguments = ["index", scene, "-o", path, "--model", tiny_model, "--tile", "32"]
    with subprocess.Popen([sys.executable, "-m", "geoformer", *map(str, arguments)]) as process:
        while process.poll() is None and not (is_index(path) and len(IndexStore.open(path))):
            time.sleep(0.01)
        process.kill()
    partial_tiles = len(IndexStore.open(path))
    assert len(geoformer.search(path, "a field")) == 10
    resumed = index(scene, tile=32)
    assert 0 < resumed.embedded == resumed.tiles - partial_tiles
    assert_same(contents(resumed), contents(index(scene, "fresh.index", tile=32)))


def test_areas_add_up_to_the_whole(tmp_path, index):
    scene = write(tmp_path / "a.tif", RGB)
    corner = gpd.GeoSeries([shapely.box(*PLACE @ (0, 0), *PLACE @ (60, 60))], crs=UTM)
    part, whole = index(scene, area=corner), index(scene)
    assert 0 < part.tiles < whole.tiles / 4
    assert whole.embedded == whole.tiles - part.tiles
    assert_same(contents(whole), contents(index(scene, "fresh.index")))
    with pytest.raises(InputError, match="no scene lies in the area"):
        index(scene, "none.index", area="0,0,1,1")


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (PLACE @ Affine.rotation(35), UTM),
        (PLACE @ Affine.scale(1, -1), UTM),
        (Affine(1e-5, 0, 179.998, 0, -1e-5, -16.8), "EPSG:4326"),
        (Affine(1, 0, 819_500, 0, -1, 8_140_300), "EPSG:32760"),
        (Affine(3, 0, 990_000, 0, -3, 210_000), "EPSG:2263"),
    ],
    ids=["rotated", "south-up", "antimeridian in degrees", "antimeridian in UTM", "feet"],
)
def test_a_red_square_is_found_where_it_lies(tmp_path, index, transform, crs):
    pixels, red = RGB.copy(), np.full((64, 64, 3), (230, 30, 30), np.uint8)
    pixels[:, 40:130, 270:360] = red[0, 0, :, None, None]
    stored = index(write(tmp_path / "a.tif", pixels, transform, crs))
    hits = geoformer.search(stored, like=red, k=60, plot=tmp_path / "a.png", heatmap=tmp_path / "heat.tif")
    column, row = ~transform @ transformer(WGS84, crs).transform(hits["lon"][0] % 360, hits["lat"][0])
    assert (column, row) == pytest.approx((315, 85), abs=45)
    assert hits.is_valid.all() and (hits["lon"].abs() <= 180).all() and shapely.area(hits.geometry).max() < 1e-5
    with rasterio.open(tmp_path / "heat.tif") as heat:
        assert next(heat.sample([transform @ (315, 85)]))[0] > np.nanpercentile(heat.read(), 95)


def test_margins_never_become_tiles_and_the_edges_are_covered(tmp_path, index):
    pixels = RGB.copy()
    pixels[:, :, :150] = 255
    geoformer.export(index(write(tmp_path / "a.tif", pixels)), tmp_path / "tiles.parquet")
    tiles = gpd.read_parquet(tmp_path / "tiles.parquet").to_crs(UTM)
    assert tiles.centroid.x.min() > PLACE.c + 150
    assert tiles.union_all().buffer(0.01).contains(shapely.box(*PLACE @ (150, 0), *PLACE @ (400, 400)))
    assert np.linalg.norm(np.stack(tiles["embedding"]), axis=1) == pytest.approx(1, abs=1e-2)


def test_a_scene_smaller_than_a_tile_is_padded(tmp_path, index):
    hits = geoformer.search(index(write(tmp_path / "a.tif", RGB[:, :20, :30]), tile=None), "a field")
    assert hits.to_crs(UTM).area.tolist() == [pytest.approx(600, abs=1)]


def test_bad_scenes_are_reported_and_the_rest_indexed(tmp_path, cli, caplog, tiny_model):
    write(tmp_path / "in" / "good.tif", RGB)
    write(tmp_path / "in" / "blank.tif", 0 * RGB, FAR)
    (tmp_path / "in" / "text.tif").write_text("not an image")
    damaged = write(tmp_path / "in" / "damaged.tif", RGB, BESIDE, compress="deflate")
    content = bytearray(damaged.read_bytes())
    content[100_000:120_000] = bytes(20_000)
    damaged.write_bytes(content)

    status, out, _ = cli("index", tmp_path / "in", "-o", tmp_path / "a.index", "--model", tiny_model, "--json")

    failures = sorted(line.removeprefix(f"{tmp_path}/in/") for line in json.loads(out)["failures"])
    assert [line.split(":")[0] for line in failures] == ["blank.tif", "damaged.tif", "text.tif"]
    assert (status, len(caplog.records)) == (1, 3)
    assert set(geoformer.search(tmp_path / "a.index", "a field")["scene"]) == {str(tmp_path / "in" / "good.tif")}


def test_a_failed_run_leaves_no_new_index_and_keeps_the_old_one(tmp_path, index):
    blank = write(tmp_path / "blank.tif", 0 * RGB)
    with pytest.raises(InputError, match=r"blank\.tif: is all nodata"):
        index(blank)
    assert not (tmp_path / "a.index").exists()
    before = contents(index(write(tmp_path / "a.tif", RGB)))
    with pytest.raises(InputError):
        index(blank, overwrite=True)
    assert_same(contents(tmp_path / "a.index"), before)
    replaced = index(write(tmp_path / "b.tif", RGB, FAR), overwrite=True)
    assert list(IndexStore.open(replaced).scenes()) == [str(tmp_path / "b.tif")]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.index", "a.tif", "b.tif", "blank.tif"]


def test_a_folder_of_other_files_is_never_taken_for_an_index(tmp_path, index):
    scene = write(tmp_path / "in" / "a.tif", RGB)
    for header in ("", '{"pages": []}'):
        if header:
            (tmp_path / "in" / "index.json").write_text(header)
        with pytest.raises(InputError, match="not an index"):
            index(scene, "in", overwrite=True)
    assert scene.exists()


def test_another_model_and_a_second_writer_are_refused(tmp_path, index, make_model):
    stored = index(scene := write(tmp_path / "a.tif", RGB))
    other = make_model(1)
    for attempt in (
        partial(index, scene, model=other),
        partial(geoformer.search, stored, "a field", model=other),
        partial(geoformer.search, stored, like=(7.963, 46.317), model=other),
    ):
        with pytest.raises(InputError, match="is another"):
            attempt()
    with IndexStore.open(stored).writing(), pytest.raises(InputError, match="another run is writing"):
        index(scene)


@pytest.mark.parametrize(
    "options", [{"overlap": 1}, {"tile": -5}, {"tile": 3}, {"tile": [20, 900]}, {"device": "gpu"}, {"sensor": "spot"}]
)
def test_bad_options(tmp_path, index, options):
    with pytest.raises(InputError, match=next(iter(options))):
        index(write(tmp_path / "a.tif", RGB), **options)
    assert not (tmp_path / "a.index").exists()


def test_a_long_run_merges_its_files_as_it_goes(tmp_path, index, monkeypatch):
    for name, value in (("_MOST_FRAGMENTS", 1), ("_COMMITS_BETWEEN_MERGES", 3)):
        monkeypatch.setattr(f"data_pipelines.index_store.{name}", value)
    monkeypatch.setattr(IndexStore, "tidy", lambda store: None)
    monkeypatch.setattr("geoformer.jobs.search.writer._TILES_PER_COMMIT", 1)
    scenes = [
        write(tmp_path / f"{at}.tif", RGB[:, :100, :100], PLACE @ Affine.translation(999 * at, 0)) for at in range(7)
    ]
    report = index(scenes)
    assert report.tiles == report.embedded and len(list(report.path.glob("tiles.lance/data/*"))) == 2


def test_an_index_cannot_name_a_model_for_lancedb_to_load(tmp_path, index):
    stored = shutil.copytree(index(write(tmp_path / "a.tif", RGB)).path, tmp_path / "copy")
    schema = lancedb.connect(stored).open_table("tiles").schema.with_metadata({"embedding_functions": "[]"})
    lancedb.connect(stored).create_table("tiles", schema=schema, mode="overwrite")
    with pytest.raises(InputError, match="a model of its own"):
        IndexStore.open(stored)
