import json
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import yaml

import geoformer
from data_pipelines.errors import InputError
from geoformer.jobs.vision.classification.examples import ChipExamples
from tests.rasters import texture, write
from tests.vision import COLOURS, QUICK, TINY, at, fields, painted, read, write_chips, write_multispectral


def config(chips, task="classification", model=(), **data):
    return {"task": task, "data": {"chips": str(chips), **data}, "model": TINY | dict(model), "training": QUICK}


@pytest.fixture(scope="module")
def chips(tmp_path_factory):
    write_chips(folder := tmp_path_factory.mktemp("chips"))
    return folder


@pytest.fixture(scope="module")
def model(chips, tmp_path_factory):
    return geoformer.train(config(chips, resolution=1), tmp_path_factory.mktemp("model") / "model", progress=False)


def test_from_class_folders_to_scores_and_a_table(cli, chips, model, tmp_path):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config(chips)))
    status, out, _ = cli("evaluate", model.path, path, "--json", "--plot", tmp_path / "confusion.png")
    scores = json.loads(out)
    assert status == 0 and scores["model"]["accuracy"] == scores["model"]["f1 water"] == 1
    assert scores["commonest"]["accuracy"] == pytest.approx(1 / 3) and (tmp_path / "confusion.png").exists()
    assert cli("predict", model.path, chips, "-o", tmp_path / "out.csv", "--plot", tmp_path / "chips.png")[0] == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert len(table) == 36 and (table["label"] == table["scene"].str.split("/").str[-2]).all()


def test_a_scene_of_finer_pixels_becomes_a_map_on_its_own_grid(model, tmp_path):
    classes = fields(0, 192, 32)
    pixels = painted(classes)
    pixels[:, :32, :64] = 0
    scene = write(tmp_path / "scene.tif", pixels, at(0) @ rasterio.Affine.scale(0.5), nodata=0)
    result = geoformer.predict(model, scene, tmp_path / "map.tif", plot=tmp_path / "map.png")
    with rasterio.open(result) as made, rasterio.open(scene) as given:
        assert (made.crs, made.transform, made.shape) == (given.crs, given.transform, given.shape)
        assert made.tags(1) == {f"CLASS_{code}": name for code, name in enumerate(COLOURS)}
        assert made.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (made.read(1) == np.where(pixels[0] > 0, classes, made.nodata)).all()
    assert len(geoformer.predict(model, scene, tmp_path / "tiles.gpkg").table) == 34
    with pytest.raises(InputError, match="already exists"):
        geoformer.predict(model, scene, tmp_path / "map.tif")


@pytest.mark.parametrize("tuning", ["probe", "lora"])
def test_a_pretrained_backbone(chips, tmp_path, tuning):
    settings = config(chips) | {"model": {"depth": 2, "tuning": tuning}, "training": {"epochs": 1, "steps": 10}}
    model = geoformer.train(settings, tmp_path / "model", progress=False)
    assert geoformer.evaluate(model, settings)["model"]["accuracy"] == 1


def test_multi_label_and_regression_from_a_spreadsheet(chips, tmp_path):
    facts = {"crop": ("land|green", "12,5"), "forest": ("Green|land|trees", "30,0"), "water": ("", "0,5")}
    lines = [f"{file};{';'.join(facts[file.parent.name])}" for file in chips.glob("*/*.png")]
    (table := tmp_path / "labels.csv").write_text("\n".join(["Survey", "", "File;Labels;Tons", *lines]))
    for task, target, measure in (("multi_label", "labels", "mean_ap"), ("regression", "tons", "r2 tons")):
        model = geoformer.train(settings := config(table, task, target=target), tmp_path / task, progress=False)
        scores, baseline = geoformer.evaluate(model, settings, plot=tmp_path / f"{task}.png").values()
        assert scores[measure] > 0.95 > 0.85 > baseline[measure]
    found = [
        geoformer.predict(tmp_path / task, chips / "forest/0.png", tmp_path / f"{task}.csv").table
        for task in ("multi_label", "regression")
    ]
    assert found[0]["label"][0].lower() == "green;land;trees" and found[1]["tons"][0] == pytest.approx(30, abs=3)


def test_predict_matches_bands_and_scale_or_refuses(tmp_path):
    for number in range(24):
        pixels, label = painted(np.full((16, 16), number % 3), number), list(COLOURS)[number % 3]
        write_multispectral(tmp_path / "chips" / label / f"{number}.tif", pixels, place=at(50 * number))
    model, pixels = (
        geoformer.train(config(tmp_path / "chips"), tmp_path / "model", progress=False),
        painted(fields(1, 64, 16)),
    )
    same = write_multispectral(tmp_path / "same.tif", pixels)
    other = write_multispectral(tmp_path / "other.tif", pixels, ("nir", "red", "green", "blue"), 30e-4, dtype="float32")
    first, second = (
        read(geoformer.predict(model, each, f"{each}.map.tif", probabilities=True)) for each in (same, other)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert (first.argmax(axis=0) == fields(1, 64, 16)).all()
    for scene, cause in [
        (write_multispectral(tmp_path / "a.tif", pixels, ("blue", "green", "red")), "3 bands .* where 4 are needed"),
        (write(tmp_path / "b.tif", read(same)), "--bands or --sensor can name them"),
        (write(tmp_path / "c.tif", pixels), "holds uint8"),
        (write_multispectral(tmp_path / "d.tif", pixels, gain=0.2, dtype="float32"), "its values are about"),
        (write_multispectral(tmp_path / "e.tif", pixels, place=at(0) @ rasterio.Affine.scale(10)), "too coarse"),
    ]:
        with pytest.raises(InputError, match=cause):
            geoformer.predict(model, scene, tmp_path / "map.tif")
    assert not list(tmp_path.glob("map*"))


def test_all_that_is_wrong_is_said_at_once(cli, chips, tmp_path):
    shutil.copytree(chips, tmp_path, dirs_exist_ok=True)
    (tmp_path / "crop/0.png").write_bytes((chips / "crop/0.png").read_bytes()[:300])
    write(tmp_path / "four.tif", texture(16, 16, 4), colours=["red", "green", "blue", "undefined"])
    lines = [f"{file.relative_to(tmp_path)},{file.parent.name},train" for file in tmp_path.glob("*/*.png")]
    lines += ["gone.png,crop,train", "four.tif,crop,train", "water/1.png,water,val", "crop/1.png,,train"]
    shutil.copy(tmp_path / "crop/2.png", tmp_path / "snow.png")
    (tmp_path / "labels.csv").write_text("\n".join(["file,label,split", *lines, "snow.png,snow,val"]))
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config(tmp_path / "labels.csv")))
    status, _, error = cli("train", path, "-o", tmp_path / "model")
    assert status == 1 and error.count("\n") == 1 and not list(tmp_path.glob("model*"))
    for cause in (
        "0.png: the file is truncated",
        "gone.png: no such file",
        "four.tif: has 4 bands",
        "examples of snow",
        "two splits",
    ):
        assert cause in error
    error = cli("train", path, "-o", tmp_path / "model", "training.epoch=1", "model.tunning=lora", "data.size=3")[2]
    assert all(f"did you mean {key}?" in error for key in ("training.epochs", "model.tuning", "model.size"))


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_epoch(chips, tmp_path, monkeypatch):
    batch, calls = ChipExamples.batch, []

    def spoiled(*arguments):
        calls.append(made := batch(*arguments))
        return made | {"targets": made["targets"] * (np.nan if len(calls) == 35 else 1)}

    monkeypatch.setattr(ChipExamples, "batch", spoiled)
    with pytest.raises(InputError, match=r"diverged in epoch 2.*model\.last-good"):
        geoformer.train(config(chips), tmp_path / "model", progress=False)
    assert len(calls) == 35 and not (tmp_path / "model").exists()
    assert geoformer.evaluate(tmp_path / "model.last-good", config(chips))["model"]["accuracy"] == 1


@pytest.mark.parametrize(
    "model",
    [{"objective": "masked"}, {"objective": "causal"}, {"blocks": [{"mixer": "window", "feed_forward": "experts"}]}],
    ids=str,
)
def test_pretraining_on_a_scene_and_going_on_from_it(chips, tmp_path, model):
    scene = write(tmp_path / "scene.tif", painted(np.arange(384) // 2 % 2 * fields(0, 384, 48).clip(min=1)))
    settings = config(chips, "pretraining", model, images=str(scene), tile=24)
    pretrained = geoformer.train(settings, tmp_path / "pretrained", progress=False)
    scores = geoformer.evaluate(pretrained, settings, plot=tmp_path / "guesses.png")
    errors = geoformer.evaluate(pretrained, settings, overrides={"data.chips": ""})
    assert errors["model"]["patch_error"] < 0.6 * errors["random weights"]["patch_error"]
    assert scores["model"]["probe_accuracy"] > scores["commonest"]["probe_accuracy"]
    probe = config(chips) | {"model": {"tuning": "probe"}}
    tuned = geoformer.train(probe, tmp_path / "tuned", start=pretrained, progress=False)
    assert geoformer.evaluate(tuned, probe)["model"]["accuracy"] == 1
    assert geoformer.info(tuned).items[0]["architecture"]["width"] == 16
