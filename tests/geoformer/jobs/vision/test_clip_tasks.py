import json
import shutil

import geopandas as gpd
import numpy as np
import pytest
import torch

import geoformer
from data_pipelines.errors import InputError
from geoformer.jobs.vision.alignment import model as alignment
from geoformer.jobs.vision.alignment.evaluating import build, recalls
from geoformer.jobs.vision.zero_shot.model import offsets_for
from geoformer.runtime.clip_files import find_clip
from geoformer.runtime.clip_towers import load_image_tower, load_text_tower
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from tests.rasters import write
from tests.vision import COLOURS, at, fields, painted, read, write_chips


def test_offsets_give_the_expected_shares():
    logits, shares = torch.randn(500, 3) * 3 + torch.tensor([40.0, 0, -9]), torch.tensor([0.1, 0.3, 0.6])
    torch.testing.assert_close(
        (logits + offsets_for(logits, shares)).softmax(dim=1).mean(dim=0), shares, atol=1e-3, rtol=0
    )


def test_a_zero_shot_map_of_a_scene(tiny_model, tmp_path):
    truth = fields(0, 192, 16)
    scene, shares = write(tmp_path / "scene.tif", painted(truth)), np.bincount(truth.ravel()) / truth.size
    write_chips(tmp_path / "chips")
    config = {
        "task": "zero_shot",
        "data": {"images": str(scene), "tile": 16, "chips": str(tmp_path / "chips")},
        "model": {
            "clip": str(tiny_model),
            "classes": list(COLOURS),
            "shares": dict(zip(COLOURS, shares.tolist(), strict=True)),
        },
    }
    model = geoformer.train(config, tmp_path / "model")
    result = geoformer.predict(model, scene, tmp_path / "map.tif")
    # An untrained CLIP knows no name, but the shares must still part the three colours.
    assert len({*zip(truth.ravel(), read(result).ravel(), strict=True)}) == len(result.shares) == 3
    scores = geoformer.evaluate(model, config, plot=tmp_path / "confusion.png")
    assert scores["linear probe"]["accuracy"] == 1 and scores.keys() >= {"raw", "corrected", "shuffled"}
    with pytest.raises(InputError, match="shares needs a number above 0 for each"):
        geoformer.train(config, tmp_path / "other", overrides={"model.shares": {"crop": 1}})


def test_recall_counts_only_an_image_s_own_copy_of_a_text():
    scores = recalls(np.kron(np.eye(2), np.ones((10, 1))), np.kron(np.eye(2), np.ones((10, 1))))
    assert [scores[name] for name in ("text@1", "image@1", "image@5", "text@10")] == pytest.approx([0.1, 0.1, 0.5, 1])


def random_batch(count):
    torch.manual_seed(0)
    tokens = {"images": torch.randn(count, 17, 64), "texts": torch.randn(count, 6, 16), "ends": torch.full((count,), 5)}
    return tokens | {"places": torch.rand(count, 4) + 1, "pairs": torch.eye(count)}


def test_a_batch_in_chunks_has_the_gradients_of_the_whole(tiny_model, monkeypatch):
    model, gradients = build(alignment.AlignerConfig(str(tiny_model), context=("place",))), []
    for chunk in (256, 3):
        monkeypatch.setattr(alignment, "_CHUNK", chunk)
        gradients.append(torch.autograd.grad(model.losses(random_batch(8))["loss"], list(model.parameters())))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def aligned(tiny_model, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("captions"), []
    for number in range(30):
        label = list(COLOURS)[number % 3]
        write(folder / f"{number}.tif", painted(np.full((32, 32), number % 3), number), at(1000 * number))
        lines.append(json.dumps({"file": f"{number}.tif", "captions": [label, f"plenty of {label}"], "kind": label}))
    (folder / "captions.jsonl").write_text("\n".join(lines))
    config = {
        "task": "alignment",
        "data": {"chips": str(folder / "captions.jsonl"), "attributes": "kind"},
        "model": {"clip": str(tiny_model), "context": ["place", "resolution"], "sharpness": 4, "image_blocks": 2},
        "training": {"epochs": 2, "steps": 40, "batch_size": 12, "learning_rate": 3e-3},
    }
    return geoformer.train(config, folder / "model", progress=False), config


def test_an_aligned_model_is_one_for_index(aligned, tiny_model, tmp_path):
    model, config = aligned
    scores = geoformer.evaluate(model, config, split="train", plot=tmp_path / "hits.png")
    assert scores["model"]["image@10"] > 0.9 > 0.6 > scores["chance"]["image@10"]
    truth = np.repeat([0, 1, 2], 64)[None].repeat(192, 0)
    scene = write(tmp_path / "scene.tif", painted(truth), at(0))
    index = geoformer.index(scene, tmp_path / "index", tile=16, overlap=0, model=model.path).path
    geoformer.export(index, tmp_path / "tiles.parquet")
    tiles = gpd.read_parquet(tmp_path / "tiles.parquet").to_crs(32632)
    columns, rows = np.array(~at(0) @ (tiles.centroid.x, tiles.centroid.y), int).clip(0, 191)
    texts = load_text_tower(find_clip(str(model.path)))(list(COLOURS)).features[0].numpy()
    assert np.mean((np.stack(tiles["embedding"]) @ texts.T).argmax(axis=1) == truth[rows, columns]) > 0.9
    assert len(geoformer.search(index, "water", k=1)) == 1
    with pytest.raises(InputError, match="was made with the model"):
        geoformer.index(scene, index, model=tiny_model)
    moved = shutil.copytree(model.path, tmp_path / "moved")
    assert find_clip(str(moved)).fingerprint == find_clip(str(model.path)).fingerprint


@torch.no_grad()
def test_the_tuned_blocks_stand_in_clip_as_they_were_trained(aligned, tiny_model):
    model = load_network(ModelFolder.open(aligned[0]), alignment.AlignerConfig, build)
    pixels, unknown = torch.from_numpy(painted(fields(0, 32, 8)))[None], torch.full((1, 4), torch.nan)
    base, tuned = (find_clip(str(each)) for each in (tiny_model, aligned[0].path))
    before, after = (load_image_tower(each, torch.device("cpu"), "fp32") for each in (base, tuned))
    torch.testing.assert_close(
        model.images(before.tower.before(2, pixels), unknown), after(pixels).features[0], atol=1e-5, rtol=0
    )
    texts = model.texts(*load_text_tower(base).before(1, ["water", "a wide forest"]))
    assert (texts * load_text_tower(tuned)(["water", "a wide forest"]).features[0]).sum(dim=1).min() > 0.999
