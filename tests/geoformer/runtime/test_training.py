import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import torch
from affine import Affine
from safetensors.torch import load_file

import geoformer
from geoformer import InputError
from tests.rasters import PLACE, UTM, texture, write
from tests.roads import TOWN, draw

CONFIGS = sorted(Path(__file__).parents[3].glob("configs/roads/*.yaml"))
QUICK = ["training.epochs=2", "--training.steps=2", "--training.batch_size", "2"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Made-up data, laid out as the shipped configs expect."""
    root = tmp_path_factory.mktemp("data")
    tiles, mask = root / "roads" / "massachusetts", draw()
    for number, split in enumerate(("train", "train", "val", "test", "labels_only")):
        place = PLACE @ Affine.translation(1000 * number, 0)
        write(tiles / split / f"{number}_label.tif", mask, place)
        if split != "labels_only":
            write(tiles / split / f"{number}_image.tif", texture(300, 400, seed=number) // 2 + mask * 120, place)
            write(tiles / split / f"{number}_unet.tif", mask * texture(300, 400, 1, number) // 2 + mask * 90, place)
    (root / "roads" / "networks").mkdir()
    town().to_crs(4326).to_file(root / "roads" / "networks" / "town.geojson")
    return root


def town():
    return gpd.GeoSeries(TOWN, crs=UTM).affine_transform(PLACE.to_shapely())


def topology_config(folder, **training):
    data = {"layouts": str(folder / "roads" / "networks"), "layout_rounds": 8}
    return {"task": "road_topology", "data": data, "model": {"width": 16}, "training": {"batch_size": 16} | training}


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_every_config_trains_and_evaluates_through_the_cli(config, folder, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("GEOFORMER_DATA", str(folder))
    status, out, error = cli("train", config, "-o", model := tmp_path / "model", *QUICK, "--json")
    assert (status, error.count("epoch")) == (0, 2) and json.loads(out)["best_epoch"] in (1, 2)
    assert {path.name for path in tmp_path.rglob("*")} == {"model", "model.json", "weights.safetensors", "curves.png"}
    assert str(folder) not in (model / "model.json").read_text() and "OpenStreetMap" in cli("info", model)[1]
    status, out, _ = cli("evaluate", model, config, "--plot", tmp_path / "errors.png")
    assert status == 0 and "cone rule" in out and "apls" in out and (tmp_path / "errors.png").exists()
    assert cli("roads", folder / "roads" / "massachusetts" / "test" / "3_image.tif", "--model", model)[0] == 0
    assert "--overwrite" in cli("train", config, "-o", model)[2]


@pytest.mark.parametrize("labels", ["lines.gpkg", "extract.osm"])
def test_the_finder_learns_from_vector_labels(folder, tmp_path, labels):
    image = folder / "roads" / "massachusetts" / "train" / "0_image.tif"
    geoformer.roads(network=town(), gap=0, output=tmp_path / labels)
    data = {"train": {"images": image, "labels": tmp_path / labels}}
    config = {"task": "road_finder", "data": data, "training": {"epochs": 1, "steps": 12, "batch_size": 2}}
    model = geoformer.train(config, tmp_path / "model", start="road-finder", progress=False)
    assert model.scores["train_dice"] > 0.5
    assert geoformer.score("roads", town(), geoformer.roads(image, model=model)).apls_truth_onto_candidate > 0.9


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_has_the_range_of_fp32(folder, tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    formats = set()

    def note_format(layer, inputs, output):
        if isinstance(layer, torch.nn.Linear):
            formats.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note_format):
        geoformer.train(topology_config(folder, epochs=1, steps=2), tmp_path / "model", device=device, progress=False)
    assert formats and formats <= {torch.bfloat16, torch.float32}


def test_reading_ahead_as_for_a_gpu_changes_no_weight(folder, tmp_path, monkeypatch):
    config = topology_config(folder, epochs=2, steps=4)
    plain = geoformer.train(config, tmp_path / "plain", device="cpu", progress=False)
    monkeypatch.setattr("geoformer.runtime.fitting._BUSY_IN_A_STEP", ())
    ahead = geoformer.train(config, tmp_path / "ahead", device="cpu", progress=False)
    torch.testing.assert_close(*(load_file(each.path / "weights.safetensors") for each in (ahead, plain)))


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(folder, tmp_path, cli):
    (config := tmp_path / "config.yaml").write_text(json.dumps(topology_config(folder, epochs=8, steps=12)))
    command = ["train", config, "-o", tmp_path / "resumed", "--device", "cpu"]
    with subprocess.Popen([sys.executable, "-m", "geoformer", *command]) as process:
        while process.poll() is None and not any(tmp_path.glob("resumed.*/*/last.ckpt")):
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "resumed").exists()
    assert "other settings" in cli(*command, "training.seed=1")[2]
    status, _, error = cli(*command)
    assert status == 0 and "epoch 1/" not in error and "epoch 8/8" in error
    whole = geoformer.train(config, tmp_path / "whole", device="cpu", progress=False)
    torch.testing.assert_close(*(load_file(tmp_path / name / "weights.safetensors") for name in ("resumed", "whole")))
    history = json.loads((whole.path / "model.json").read_text())["history"]
    assert history[-1]["train_loss"] < 0.7 * history[0]["train_loss"]
    assert whole.best_epoch == 1 + np.argmin([means["val_loss"] for means in history])


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task=os.system", "task must be one of"),
        ("training.epoch=3", "training.epoch: is not a setting"),
        ("training.epochs=0", "greater than 0"),
        ("model.blocks=[{mixer: magic}]", "'self', 'cross'"),
        ("model.width=30", "must divide"),
        ("data.layouts=[]", "needs data.layouts"),
        ("data.layouts=nowhere/*.tif", "nowhere"),
        ("task=!!python/object/apply:os.getcwd []", "not readable YAML"),
        ("epochs", "KEY=VALUE"),
    ],
)
def test_a_bad_config_is_one_line_and_leaves_nothing(folder, tmp_path, override, cause):
    with pytest.raises(InputError, match=cause):
        geoformer.train(topology_config(folder), tmp_path / "model", overrides=[override])
    assert not any(tmp_path.iterdir())


def test_labels_elsewhere_and_a_folder_of_other_files_are_refused(folder, tmp_path):
    tiles = folder / "roads" / "massachusetts"
    data = {"train": {"images": tiles / "train" / "*_image.tif", "labels": tiles / "val" / "*_label.tif"}}
    with pytest.raises(InputError, match="no labels cover it"):
        geoformer.train({"task": "road_finder", "data": data}, tmp_path / "model", start="road-finder")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other than a model"):
        geoformer.train(topology_config(folder), tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "newer GeoFormer"),
        ({"architecture": {"width": 32}}, "damaged"),
        ({"architecture": {"class_path": "os.system"}}, "not a setting"),
        ({"task": "weather"}, "not one for roads"),
    ],
)
def test_a_model_that_cannot_be_used(tmp_path, change, cause):
    model = shutil.copytree(Path(__file__).with_name("format1_model"), tmp_path / "model")
    (model / "model.json").write_text(json.dumps(json.loads((model / "model.json").read_text()) | change))
    with pytest.raises(InputError, match=cause):
        geoformer.roads(network=town(), model=model)


def test_a_model_of_format_1_still_closes_a_gap():
    """The folder is as users have stored it, and is never rebuilt."""
    street = gpd.GeoSeries.from_wkt(["LINESTRING (0 0, 100 0)", "LINESTRING (110 0, 200 0)"])
    network = geoformer.roads(network=street, resolution=1, model=Path(__file__).with_name("format1_model"))
    assert network.summary()["inferred_km"] == pytest.approx(0.01)
