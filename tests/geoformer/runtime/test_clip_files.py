import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import open_clip
import pytest
import torch

from data_pipelines.errors import InputError
from geoformer.runtime.clip_configs import read_clip_config
from geoformer.runtime.clip_files import find_clip
from geoformer.runtime.clip_towers import load_text_tower
from geoformer.runtime.model_files import Card
from geoformer.tokenizers.defaults import DEFAULT_MODEL
from tests.rasters import SAMPLES


@pytest.mark.parametrize("name", ["ViT-B-32", "ViT-B/32", "ViT-B-32:openai", "ViT-B-32-quickgelu"])
def test_openai_weights_always_get_quickgelu(name):
    assert find_clip(name) == find_clip(DEFAULT_MODEL)


def test_the_fingerprint_follows_the_weights_and_not_their_path(tmp_path, tiny_model, make_model):
    copy = shutil.copytree(tiny_model, tmp_path / "copy")
    prints = [find_clip(str(each)).fingerprint for each in (tiny_model, copy / "open_clip_model.safetensors")]
    assert prints[0] == prints[1] != find_clip(str(make_model(1))).fingerprint
    default = find_clip(DEFAULT_MODEL)
    assert find_clip(f"ViT-B-32-quickgelu:{default.weights}").fingerprint == default.fingerprint


def test_a_checkpoint_that_holds_code_is_refused_and_not_run(tmp_path, tiny_model):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    shutil.copy(tiny_model / "open_clip_config.json", tmp_path)
    torch.save({"state_dict": Toucher()}, tmp_path / "weights.pt")
    with pytest.raises(InputError, match="code is never loaded"):
        load_text_tower(find_clip(str(tmp_path)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("section", "settings", "cause"),
    [
        ("vision_cfg", {"timm_model_name": "local-dir:backbone"}, "timm_model_name points"),
        ("vision_cfg", {"timm_model_kwargs": {"checkpoint_path": "other.pt"}}, "checkpoint_path points"),
        ("text_cfg", {"hf_model_name": "tower"}, "hf_model_name points"),
        ("text_cfg", {"hf_model_config": {"_attn_implementation": "some/kernel"}}, "_attn_implementation points"),
        ("text_cfg", {"tokenizer_kwargs": {"trust_remote_code": True}}, "its own code"),
    ],
)
def test_a_configuration_that_names_code_or_other_files_is_refused(tmp_path, tiny_model, section, settings, cause):
    path = shutil.copytree(tiny_model, tmp_path / "model") / "open_clip_config.json"
    config = json.loads(path.read_text())
    config["model_cfg"][section] |= settings
    path.write_text(json.dumps(config))
    with pytest.raises(InputError, match=cause):
        find_clip(str(path.parent))


def test_a_tokenizer_with_its_own_code_is_refused(tmp_path, tiny_model):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "tokenizer_config.json").write_text('{"auto_map": {"AutoTokenizer": ["own.Tokenizer", null]}}')
    with pytest.raises(InputError, match="its own code"):
        find_clip(str(folder))


def test_every_image_model_of_open_clip_may_be_saved_as_a_folder(tmp_path):
    for config in map(open_clip.get_model_config, open_clip.list_models()):
        if "vision_cfg" in config:
            (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
            assert read_clip_config(tmp_path)["model_cfg"] == config


def test_models_that_were_tuned_from_each_other(tmp_path):
    for name, base in ("ab", "ba"):
        (tmp_path / name).mkdir()
        Card("alignment", {"clip": str(tmp_path / base)}).write(tmp_path / name)
    with pytest.raises(InputError, match="replaced the model that it was tuned from"):
        find_clip(str(tmp_path / "a"))


@pytest.mark.parametrize(("name", "cause"), [("ViT-Z-9", "not an OpenCLIP model"), ("ViT-B-32:nope", "one of openai")])
def test_unknown_models(name, cause):
    with pytest.raises(InputError, match=cause):
        find_clip(name)


def test_a_failed_download_is_one_line_and_leaves_no_index(tmp_path, served):
    empty_hub = os.environ | {"HF_ENDPOINT": served, "HF_HUB_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "geoformer", "index", str(SAMPLES), "-o", str(tmp_path / "a.index")]
    result = subprocess.run(command, env=empty_hub, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "the model download failed" in result.stderr
    assert not (tmp_path / "a.index").exists()
