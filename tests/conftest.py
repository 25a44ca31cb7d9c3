import json
import os
import subprocess
import sys
from pathlib import Path

import open_clip
import pytest
import torch
from hypothesis import settings
from safetensors.torch import save_file

import geoformer
from geoformer.cli.main import main
from geoformer.runtime.hub import download
from geoformer.runtime.words import DEFAULT_WORDS
from tests.places import write_word_model
from tests.rasters import SAMPLES

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, for the tests that need it."""
    folder = Path(os.environ.get("GEOFORMER_DATA", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("GEOFORMER_DATA is not a folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Makes the folder of a real but tiny and untrained OpenCLIP model."""

    def make(seed):
        folder = tmp_path_factory.mktemp("model")
        config = {
            "embed_dim": 32,
            "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 64, "head_width": 32, "layers": 2},
            "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
        }
        torch.manual_seed(seed)
        save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
        (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_model(make_model):
    return make_model(0)


@pytest.fixture(scope="session")
def tiny_words(tmp_path_factory):
    return write_word_model(tmp_path_factory.mktemp("words"))


@pytest.fixture(scope="session")
def real_words():
    """For tests of the default text model, which not every mirror of the hub has."""
    try:
        for file in ("tokenizer.json", "model.safetensors"):
            download(DEFAULT_WORDS, (file,))
    except geoformer.InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def samples_index(tmp_path_factory):
    """The bundled scenes under the default model."""
    return geoformer.index(str(SAMPLES), tmp_path_factory.mktemp("samples") / "samples.index").path


@pytest.fixture
def cli(capsys):
    """Runs a command, and gives its exit status, stdout and stderr."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def served(tmp_path):
    """The address at which `tmp_path` is served on loopback, with range requests.

    From another process, because GDAL holds Python's lock while it opens a URL.
    """
    program = (
        "from http.server import ThreadingHTTPServer; from RangeHTTPServer import RangeRequestHandler;"
        "server = ThreadingHTTPServer(('127.0.0.1', 0), RangeRequestHandler);"
        "print(server.server_port, flush=True); server.serve_forever()"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()
