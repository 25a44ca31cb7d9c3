import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from tests.rasters import write
from tests.vision import TINY, at, fields, painted

CONFIGS = sorted(Path(__file__).parents[4].glob("configs/vision/*.yaml"))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Made-up data, laid out as the shipped configs expect."""
    root, rows = tmp_path_factory.mktemp("data"), []
    for number, split in enumerate(["train", "train", "val", "test"] * 2):
        pixels, mask = painted(fields(number, 48, 8)), (fields(number, 48, 8) == 2)[None].astype(np.uint8)
        for name, layer in (("image", pixels), ("label", mask)):
            write(root / f"roads/massachusetts/{split}/{number}_{name}.tif", layer, at(100 * number))
        for name, layer in (("A", pixels[::-1]), ("B", pixels), ("label", 255 * mask)):
            save(root / f"imagery/levir_cd/{name}/{split}_{number}.png", layer)
        file, label = str(root / f"imagery/levir_cd/B/{split}_{number}.png"), ("Forest", "River")[number // 4]
        objects = [{"label": label, "box": [8, 8, 30, 24]}]
        rows.append({"file": file, "split": split, "label": label, "captions": [label], "objects": objects})
    lines = "\n".join(map(json.dumps, rows))
    csv = "file,label,split\n" + "\n".join("{file},{label},{split}".format(**row) for row in rows)
    for name, text in (
        ("ucm_captions/captions.jsonl", lines),
        ("nwpu_vhr10/boxes.jsonl", lines),
        ("eurosat_rgb/labels.csv", csv),
    ):
        (root / "imagery" / name).parent.mkdir()
        (root / "imagery" / name).write_text(text)
    return root


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_every_shipped_config_trains_and_is_scored(cli, folder, tiny_model, tmp_path, monkeypatch, config):
    monkeypatch.setenv("GEOFORMER_DATA", str(folder))
    task = yaml.safe_load(config.read_text())["task"]
    small = ["training.epochs=1", "training.steps=2", "training.batch_size=2"]
    small += [f"model.clip={tiny_model}"] if task in ("alignment", "zero_shot", "grounding") else ["model.depth=1"]
    small += [f"model.{key}={json.dumps(value)}" for key, value in (TINY | {"size": 48}).items() if task == "grounding"]
    assert cli("train", config, "-o", tmp_path / "model", *small)[0] == 0
    status, out, _ = cli("evaluate", tmp_path / "model", config, "--json")
    assert status == 0 and len(scores := json.loads(out)) > 1 and np.isfinite(list(scores["model"].values())).all()
    assert task in cli("info", tmp_path / "model")[1]
