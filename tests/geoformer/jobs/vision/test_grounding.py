import json

import geopandas as gpd
import numpy as np
import pytest
from PIL import Image

import geoformer
from data_pipelines.errors import InputError
from data_pipelines.labels.boxes import read_boxes
from tests.rasters import PLACE, SAMPLES, UTM, write
from tests.vision import painted

NAMES = ("forest", "water")


def picture(seed):
    """Two squares of each class on a field, one in each quarter."""
    random, classes, objects = np.random.default_rng(seed), np.zeros((64, 64), int), []
    for (x, y), code in zip([(0, 0), (32, 0), (0, 32), (32, 32)], random.permutation([1, 1, 2, 2]), strict=True):
        left, top = (random.integers(1, 13, 2) + np.array([x, y])).tolist()
        classes[top : top + 18, left : left + 18] = code
        objects.append({"label": NAMES[code - 1], "box": [left, top, left + 18, top + 18]})
    return painted(classes, seed), objects


@pytest.fixture(scope="module")
def trained(tiny_model, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("boxes"), []
    for number in range(40):
        pixels, objects = picture(number)
        Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / f"{number}.png")
        lines.append(json.dumps({"file": f"{number}.png", "objects": objects}))
    (folder / "boxes.jsonl").write_text("\n".join(lines))
    config = {
        "task": "grounding",
        "data": {"boxes": str(folder / "boxes.jsonl")},
        "model": {"backbone": None, "width": 16, "depth": 1, "size": 64, "clip": str(tiny_model)},
        "training": {"epochs": 2, "steps": 120, "batch_size": 2},
    }
    return geoformer.train(config, folder / "model", progress=False), config


def test_generated_sentences_are_learnt(trained, tmp_path):
    scores = geoformer.evaluate(*trained, plot=tmp_path / "boxes.png")
    assert scores["model"]["pr@0.5"] > 0.6 > 0.45 > scores["text-blind"]["pr@0.5"]
    assert geoformer.info(trained[0]).items[0]["data"]["expressions"] == "generated"


def test_boxes_of_a_large_scene_are_in_map_coordinates(cli, trained, tmp_path):
    pixels = painted(np.zeros((200, 300), int))
    pixels[:, 150:168, 230:248] = painted(np.full((18, 18), 2))
    scene, output = write(tmp_path / "scene.tif", pixels), tmp_path / "boxes.geojson"
    status, out, _ = cli(
        "locate", scene, "the leftmost water", "--model", trained[0].path, "-o", output, "-k", 2, "--json"
    )
    assert status == 0 and [box["rank"] for box in json.loads(out)["boxes"]] == [1, 2]
    np.testing.assert_allclose(
        gpd.read_file(output).to_crs(UTM).geometry[0].bounds, [*PLACE @ (230, 168), *PLACE @ (248, 150)], atol=5
    )


def test_zero_shot_finds_the_upper_storage_tanks(tmp_path):
    box = geoformer.locate(str(SAMPLES / "rotterdam_tanks.tif"), "the topmost storage tank", plot=tmp_path / "a.png")
    np.testing.assert_allclose(box[["left", "top", "right", "bottom"]].iloc[0], [478, 232, 568, 278], atol=20)


def test_dior_rsvg_s_layout(tiny_model, tmp_path):
    for name in ("Annotations", "JPEGImages"):
        (tmp_path / name).mkdir()
    for number in range(2):
        pixels, objects = picture(number)
        Image.fromarray(pixels.transpose(1, 2, 0)).save(tmp_path / "JPEGImages" / f"{number}.jpg")
        entries = (
            "<object><name>{label}</name><pose/><bndbox><xmin>{box[0]}</xmin><ymin>{box[1]}</ymin><xmax>{box[2]}</xmax>"
            "<ymax>{box[3]}</ymax></bndbox><description>The {label} at {box[0]}</description></object>".format(**each)
            for each in objects
        )
        (tmp_path / "Annotations" / f"{number}.xml").write_text(
            f"<annotation><filename>{number}.jpg</filename>{''.join(entries)}</annotation>"
        )
    for split, numbers in (("train", "0 1 4 5"), ("val", "2 6"), ("test", "7")):
        (tmp_path / f"{split}.txt").write_text(numbers.replace(" ", "\r\n"))
    found = read_boxes(str(tmp_path))[1]
    assert [[each.split for each in own] for own in found] == [
        ["train", "train", "val"],
        ["train", "train", "val", "test"],
    ]
    assert list(found[1][3].box) == objects[3]["box"]
    model = {"backbone": None, "size": 64, "clip": str(tiny_model)}
    config = {
        "task": "grounding",
        "data": {"boxes": str(tmp_path)},
        "model": model,
        "training": {"epochs": 1, "steps": 2},
    }
    assert "pr@0.5 given (1)" in geoformer.evaluate(geoformer.train(config, tmp_path / "model"), config)["model"]


def test_bad_boxes_are_named_together(tmp_path):
    write(tmp_path / "a.tif", picture(0)[0])
    write(tmp_path / "b.tif", picture(0)[0])
    rows = ["a.tif;ship;30;5;20;25;train", "b.tif;ship;5;5;200;25;val", "gone.tif;ship;5;5;20;25;train"]
    (table := tmp_path / "boxes.csv").write_text("\n".join(["File;Class;xmin;ymin;xmax;ymax;split", *rows]))
    config = {"task": "grounding", "data": {"boxes": str(table)}, "model": {"backbone": None}}
    with pytest.raises(InputError, match=r"a\.tif: a box must be left.*gone\.tif: no such.*b\.tif: a box lies outside"):
        geoformer.train(config, tmp_path / "model")
