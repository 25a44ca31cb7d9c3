import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from data_pipelines.errors import InputError
from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder
from geoformer.jobs.vision.networks import load_any
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.words import load_words

CLASSIFIER = Path(__file__).parents[1] / "jobs/vision/format1_models/classification"


def changed(model, tmp_path, **architecture):
    path = shutil.copytree(ModelFolder.open(model).path, tmp_path / "model") / "model.json"
    card = json.loads(path.read_text())
    card["architecture"] |= architecture
    path.write_text(json.dumps(card))
    return ModelFolder.open(path.parent)


@pytest.mark.parametrize("backbone", ["local-dir:backbone", "resnet18.a/../b"])
def test_a_backbone_comes_from_timms_own_table(tmp_path, backbone):
    with pytest.raises(InputError, match=r"timm model|no source prefix"):
        load_any(changed(CLASSIFIER, tmp_path / "a", backbone=backbone))
    with pytest.raises(InputError, match=r"timm model|no source prefix"):
        load_network(changed("road-finder", tmp_path / "b", backbone=backbone), FinderConfig, RoadFinder)


@pytest.mark.parametrize(
    "sizes",
    [
        {"blocks": [{"expansion": 10**7}]},
        {"blocks": [{"feed_forward": "experts", "experts": 10**5, "expansion": 1000}]},
        {"blocks": [{"mixer": "window", "position": "relative", "window": 5000, "heads": 1}]},
    ],
)
def test_a_card_far_larger_than_its_weights_is_refused_before_it_is_built(tmp_path, sizes):
    with pytest.raises(InputError, match=r"far larger than weights\.safetensors"):
        load_any(changed(CLASSIFIER, tmp_path, **sizes))


@pytest.mark.parametrize("table", [torch.zeros(100), torch.zeros(2, 8)])
def test_a_text_model_needs_a_row_for_each_piece(tmp_path, tiny_words, table):
    shutil.copy(tiny_words / "tokenizer.json", tmp_path)
    save_file({"embeddings": table}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="a row for each"):
        load_words(tmp_path)
