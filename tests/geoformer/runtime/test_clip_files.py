import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from data_pipelines.errors import InputError
from geoformer.runtime.clip_files import DEFAULT_MODEL, find_clip
from geoformer.runtime.clip_towers import load_text_tower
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
