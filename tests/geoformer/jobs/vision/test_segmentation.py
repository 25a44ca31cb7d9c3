import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

import geoformer
from data_pipelines.errors import InputError
from geoformer.jobs.vision.segmentation import mapping
from geoformer.jobs.vision.segmentation.preparing import prepare
from geoformer.jobs.vision.segmentation.settings import SceneData, Split
from geoformer.runtime import workers
from tests.rasters import PLACE, UTM, write, write_quarters
from tests.vision import COLOURS, QUICK, TINY, at, fields, painted, read, write_parcels


def config(train, **data):
    return {"task": "segmentation", "data": {"train": train, **data}, "model": TINY | {"size": 48}, "training": QUICK}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A scene with half of its parcels labelled, in another CRS."""
    folder = tmp_path_factory.mktemp("scene")
    parcels = write_parcels(folder / "parcels.geojson", fields(0), keep=lambda number: number % 2)
    return {"images": str(write(folder / "scene.tif", painted(fields(0)))), "labels": str(parcels)}


@pytest.fixture(scope="module")
def model(labelled, tmp_path_factory):
    return geoformer.train(config(labelled), tmp_path_factory.mktemp("model") / "model", progress=False)


def test_from_polygons_to_scores_a_map_and_polygons(labelled, model, tmp_path):
    scores = geoformer.evaluate(model, config(labelled), plot=tmp_path / "errors.png")
    assert scores["model"]["mean_iou"] > 0.85 > 0.4 > scores["commonest"]["mean_iou"]
    truth = fields(1, 312)
    whole = geoformer.predict(model, write(tmp_path / "new.tif", painted(truth)), tmp_path / "map.tif")
    assert np.mean(read(whole)[0] == truth + 1) > 0.9
    parts = geoformer.predict(model, write_quarters(tmp_path / "parts", painted(truth)), tmp_path / "parts.tif")
    assert (read(parts) == read(whole)).all()
    polygons = gpd.read_file(geoformer.predict(model, tmp_path / "new.tif", tmp_path / "map.gpkg").path)
    areas = polygons.dissolve("label").area / 312**2
    assert polygons.crs == UTM and areas.to_dict() == pytest.approx(whole.shares) and len(areas) == 3


def test_no_seam_shows_where_groups_of_windows_meet(model, tmp_path, monkeypatch):
    scene = write(tmp_path / "scene.tif", painted(fields(2, 312))[:, :250])
    grouped = read(geoformer.predict(model, scene, tmp_path / "a.tif", probabilities=True))
    monkeypatch.setattr(mapping, "_GROUP", 100)
    np.testing.assert_allclose(
        grouped, read(geoformer.predict(model, scene, tmp_path / "b.tif", probabilities=True)), atol=2e-3
    )
    np.testing.assert_allclose(grouped.sum(axis=0), 1, atol=1e-5)


def test_nodata_an_area_and_other_pixel_sizes(model, tmp_path):
    truth = fields(3, 96).repeat(2, 0).repeat(2, 1)
    pixels = painted(truth)
    pixels[:, :40] = 0
    scene = write(tmp_path / "fine.tif", pixels, PLACE @ rasterio.Affine.scale(0.5), nodata=0)
    area = gpd.GeoSeries([shapely.box(*PLACE @ (0, 96), *PLACE @ (48, 0))], crs=UTM)
    (found,) = read(geoformer.predict(model, scene, tmp_path / "map.tif", area=area))
    assert (found[:38] == 255).all() and (found[:, 96:] == 255).all()
    assert np.mean(found[40:, :96] == truth[40:, :96] + 1) > 0.85


@pytest.mark.parametrize(("moved", "worked"), [(False, 5), (True, 7)])
def test_a_stopped_run_goes_on_unless_its_numbers_would_differ(model, labelled, tmp_path, monkeypatch, moved, worked):
    work, jobs = mapping.PixelModel.work, []

    def stopped(self, job):
        jobs.append(job)
        if len(jobs) == 3:
            raise KeyboardInterrupt
        return work(self, job)

    unbroken = geoformer.predict(model, labelled["images"], tmp_path / "unbroken.tif")
    monkeypatch.setattr(mapping.PixelModel, "work", stopped)
    with pytest.raises(KeyboardInterrupt):
        geoformer.predict(model, labelled["images"], tmp_path / "map.tif")
    assert not (tmp_path / "map.tif").exists()
    if moved:
        monkeypatch.setattr(workers, "arithmetic", lambda *_: "fp16 on cuda")
    assert (read(geoformer.predict(model, labelled["images"], tmp_path / "map.tif")) == read(unbroken)).all()
    assert len(jobs) == worked


def test_only_labelled_pixels_count_unless_an_area_is_complete(labelled, tmp_path):
    area = tmp_path / "area.gpkg"
    gpd.GeoSeries([shapely.box(*PLACE @ (0, 48), *PLACE @ (192, 0))], crs=UTM).to_file(area)

    def pixels(**data):
        prepared = prepare(
            SceneData(Split([labelled["images"]], [], [labelled["labels"]]), **data), ["train"], tmp_path
        )
        (sheet,), codes = prepared.sheets, list(prepared.classes)
        by_split = np.array([sheet.labels(split, codes) for split in ("train", "val", "test")])
        assert (by_split >= 0).sum(axis=0).max() == 1 and (by_split >= 0).any(axis=(1, 2)).all()
        return list(prepared.classes.values()), int((by_split >= 0).sum())

    assert pixels() == (list(COLOURS), 192**2 // 2)
    assert pixels(area=str(area)) == (["background", *COLOURS], 192**2 // 2 + 48 * 96)
    assert pixels(area="all", classes=["water"]) == (["background", "water"], 192**2)


def test_masks_keep_their_codes_whatever_their_grid(labelled, tmp_path):
    codes = np.array([10, 20, 80], np.uint8)[fields(0)]
    codes[:24] = 99
    mask = write(tmp_path / "mask.tif", codes[None, ::2, ::2], PLACE @ rasterio.Affine.scale(2))
    settings = config(labelled | {"labels": str(mask)}, ignore=99, classes=list(COLOURS))
    model = geoformer.train(settings, tmp_path / "model", progress=False)
    assert np.mean(read(geoformer.predict(model, labelled["images"], tmp_path / "map.tif"))[0, 24:] == codes[24:]) > 0.9


def test_two_years_of_one_place_keep_their_own_masks(tmp_path):
    for year in (0, 1):
        write(tmp_path / f"image_{year}.tif", painted(fields(year)))
        write(tmp_path / f"mask_{year}.tif", fields(year).astype(np.uint8)[None])
    split = Split([str(tmp_path / "image_*")], [], [str(tmp_path / "mask_*")])
    sheets = prepare(SceneData(split, split), ["train"], tmp_path).sheets
    assert [(sheet.labels("train", [0, 1, 2]) == fields(year)).all() for year, sheet in enumerate(sheets)] == [True] * 2


def test_change_between_two_dates(cli, tmp_path):
    for number in range(6):
        before, after = fields(number, 96), fields(number + 10, 96)
        layers = {
            "a": painted(before),
            "b": painted(after),
            "mask": np.uint8(255) * ((after == 2) & (before != 2))[None],
        }
        for name, pixels in layers.items():
            (tmp_path / name).mkdir(exist_ok=True)
            Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(tmp_path / name / f"{number}.png")
    settings = config({"dates": [str(tmp_path / name) for name in "ab"], "labels": str(tmp_path / "mask")})
    model = geoformer.train(settings, tmp_path / "model", overrides=["training.steps=50"], progress=False)
    assert geoformer.evaluate(model, settings, plot=tmp_path / "errors.png")["model"]["iou 255"] > 0.7
    assert cli("predict", model.path, tmp_path / "a", tmp_path / "b", "-o", tmp_path / "maps")[0] == 0
    assert np.mean(read(tmp_path / "maps/5.tif") == (layers["mask"] > 0)) > 0.9
    assert "takes 2 dates" in cli("predict", model.path, tmp_path / "a", "-o", tmp_path / "other")[2]


def test_dated_scenes_are_paired_by_place_and_must_be_in_order(labelled, tmp_path):
    dates = [str(write(tmp_path / f"{day}.tif", painted(fields(0)))) for day in ("2020-06-01", "2023-06-01")]
    settings, few = config({"dates": dates, "labels": labelled["labels"]}), ["training.steps=2"]
    model = geoformer.train(settings, tmp_path / "model", overrides=few, progress=False)
    assert read(geoformer.predict(model, dates, tmp_path / "map.tif")).shape == (1, 192, 192)
    for scenes, cause in ((dates[::-1], "give the earliest first"), ([dates[0], labelled["images"]], "image's date")):
        with pytest.raises(InputError, match=cause):
            geoformer.predict(model, scenes, tmp_path / "other.tif")


def test_labels_that_miss_the_scene_and_classes_with_no_examples(labelled, tmp_path):
    elsewhere = write(tmp_path / "elsewhere.tif", painted(fields(0)), at(5000))
    (damaged := tmp_path / "damaged.tif").write_bytes(elsewhere.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"damaged\.tif.*parcels\.geojson: lies outside the images"):
        geoformer.train(config(labelled | {"images": [str(elsewhere), str(damaged)]}), tmp_path / "model")
    with pytest.raises(InputError, match="no examples of snow"):
        geoformer.train(config(labelled, classes=["crop", "snow"]), tmp_path / "model")
    assert not list(tmp_path.glob("model*"))
