"""Training in two processes, beside the same arithmetic done by hand in one."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import geoformer
from geoformer.jobs.weather.task import TASK
from geoformer.runtime.configs import RawConfig
from geoformer.runtime.fitting import Fit
from geoformer.runtime.team import Team
from tests.weather import config_for, waves

CPU, STEPS = torch.device("cpu"), 6


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Its chains make batches unlike in length, and its validation has an odd number of them."""
    waves(100).to_netcdf(path := tmp_path_factory.mktemp("weather") / "waves.nc")
    config = config_for(path, steps=STEPS, chain=2, chain_share=1, train="..2020-01-15", val="2020-01-16..2020-01-21")
    config["training"]["batch_size"] = 6
    return config


@pytest.fixture(scope="module")
def expected(config, tmp_path_factory):
    """The weights and losses from the batches of one process, averaged in twos."""
    settings, folder = TASK.settings(RawConfig.read(config)), tmp_path_factory.mktemp("by_hand")
    torch.manual_seed(0)
    network = TASK.build(settings.model, False), TASK.build(settings.model, True)
    examples = TASK.examples(replace(settings, model=network[1].config), folder, False)
    network, losses = examples.tailored(network[1]).train(), []
    fit = Fit(network, examples, replace(settings.training, steps=STEPS // 2), folder, Team(CPU), False)
    optimizer, rate = fit.configure_optimizers().values()
    for step, rank in product(range(STEPS // 2), range(2)):
        random = np.random.default_rng([0, 0, 2 * step + rank])
        batch = examples.batch(6, random, CPU, step / (STEPS // 2))
        torch.manual_seed(int(random.integers(2**32)))
        losses.append(network.losses(batch)["loss"])
        (losses[-1] / 2).backward()
        if rank:
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step(), rate["scheduler"].step(), optimizer.zero_grad()
    checks = [network.eval().losses(batch)["loss"].item() for batch in examples.validation()]
    assert len(checks) % 2
    return dict(network.named_parameters()), {
        "train_loss": torch.stack(losses).mean().item(),
        "val_loss": np.mean(checks),
    }


@pytest.mark.parametrize(("device", "sharded"), list(product(["cpu", "cuda"], [False, True])))
def test_each_batch_and_each_loss_counts_once(config, expected, tmp_path, monkeypatch, device, sharded):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("there are not two GPUs")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")  # for training in float32
    options = {"device": device, "devices": 2, "overrides": {"training.sharded": sharded}}
    model, (weights, losses) = geoformer.train(config, tmp_path / "model", **options), expected
    assert [path.name for path in tmp_path.iterdir()] == ["model"] and not torch.distributed.is_initialized()
    assert json.loads((model.path / "model.json").read_text())["training"]["processes"] == 2
    assert model.scores == pytest.approx(losses, rel=1e-4 if device == "cpu" else 0.02)
    stored = load_file(model.path / "weights.safetensors")
    errors = torch.cat([(stored[name] - each).flatten() for name, each in weights.items()])
    assert errors.abs().mean() < (1e-5 if device == "cpu" else 3e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("sharded", [False, True])
def test_a_team_of_one_gpu_learns_as_that_gpu_alone_does(config, tmp_path, monkeypatch, sharded):
    """It goes through NCCL, and DDP or FSDP, as a larger team would."""
    overrides = {"training.sharded": sharded, "training.epochs": 2, "model.checkpointing": True}
    alone = geoformer.train(config, tmp_path / "alone", overrides=overrides)
    place = {
        "GEOFORMER_MEETING": (tmp_path / "meeting").as_uri(),
        "NCCL_SOCKET_IFNAME": "lo",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    for name, value in (place | {"RANK": "0", "WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"}).items():
        monkeypatch.setenv(name, value)
    assert geoformer.train(config, tmp_path / "team", overrides=overrides).scores == pytest.approx(
        alone.scores, rel=0.01
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"devices": 0}, "from 1 to"),
        ({"overrides": ["task=road_topology", "data={}", "model={}", "training.sharded=true"]}, "for weather"),
    ],
)
def test_what_cannot_be_shared_is_refused(config, tmp_path, options, cause):
    with pytest.raises(geoformer.InputError, match=cause):
        geoformer.train(config, tmp_path / "model", **options)
