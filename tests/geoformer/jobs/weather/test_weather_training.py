import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from safetensors.torch import load_file

import geoformer
from geoformer import InputError
from geoformer.jobs.weather.examples import WeatherExamples
from geoformer.jobs.weather.task import TASK
from geoformer.runtime.configs import RawConfig
from tests.weather import STORM, config_for, waves

CONFIGS = sorted(Path(__file__).parents[4].glob("configs/weather/*.yaml"))


def stand_in(config):
    """Made-up data with the variables, levels and dates that a shipped config names."""
    data = TASK.settings(RawConfig.read(config)).data
    hours = 24 if config.stem == "north_atlantic" else 6
    firsts = [(getattr(data, split).split("..")[0] + "-01-01")[:10] for split in ("train", "val", "test")]
    dataset = xr.concat([waves(12, first, hours) for first in firsts], "time")
    wave = (dataset.msl - 101_000) / 1500
    if data.levels:
        level = xr.DataArray(data.levels, coords={"level": data.levels})
        fields = {
            "z": 72_570 * np.log(1013 / level) + wave,
            "q": 1e-6 * level + 1e-5 * wave,
            "t": 250 + 0 * level + wave,
        }
        fields |= {
            "u": 0 * level + wave,
            "v": 0 * level - wave,
            "msl": dataset.msl,
            "u10": wave,
            "v10": wave,
            "t2m": 280 + wave,
        }
        dataset = xr.Dataset({name: each.drop_attrs() for name, each in fields.items()})
    masks = dict.fromkeys(["orog", "lsm", "soil_type"], abs(wave.isel(time=0, drop=True)).drop_attrs())
    return dataset.assign(masks | {"vo": 1e-5 * wave.drop_attrs()})


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_every_config_trains_evaluates_and_forecasts_through_the_cli(config, tmp_path, cli):
    files = STORM if config.stem == "storm" else tmp_path / "series.nc"
    if files != STORM:
        stand_in(config).to_netcdf(files)
    words = [
        f"data.files={files}",
        "data.static_files=[]",
        "model.widths=[24,24]",
        "training.epochs=1",
        "training.steps=2",
    ]
    status, _, error = cli("train", config, "-o", model := tmp_path / "model", *words)
    assert status == 0, error
    assert os.fspath(tmp_path) not in (model / "model.json").read_text() and "points" in cli("info", model)[1]
    status, out, _ = cli("evaluate", model, config, *words, "--plot", tmp_path / "scores.png")
    assert status == 0 and "persistence" in out and "climatology" in out and (tmp_path / "scores.png").exists()
    assert cli("forecast", files, "--model", model, "--lead", "1d", "--any-season")[0] == 0


def test_it_learns_and_a_second_run_goes_on_from_it(model, series, tmp_path):
    scores = geoformer.evaluate(model, config_for(series))
    for field in ("msl 6 h", "msl 24 h", "z 700 hPa 24 h"):
        assert scores["forecast"][field] < 0.4 * min(scores["persistence"][field], scores["climatology"][field])
    waves(start="2020-07-01").to_netcdf(summer := tmp_path / "summer.nc")
    tuned = geoformer.train(config_for(summer), tmp_path / "tuned", start=model, progress=False).path
    assert len(json.loads((tuned / "model.json").read_text())["architecture"]["domain"]["seasons"]) == 2
    torch.testing.assert_close(*(load_file(each / "weights.safetensors")["spreads"] for each in (model, tuned)))


def test_no_example_crosses_a_gap_or_split_and_statistics_are_the_training_period_s(tmp_path):
    dataset = waves().drop_isel(time=[17, 18])
    is_later = dataset.time >= np.datetime64("2020-01-11")
    dataset.assign(msl=(dataset.msl + 5000 * is_later).assign_attrs(units="Pa")).to_netcdf(tmp_path / "gappy.nc")
    config = config_for(
        tmp_path / "gappy.nc", train="..2020-01-10", val="2020-01-11..", symmetries=["reverse"], chain_share=1
    )
    examples = WeatherExamples(TASK.settings(RawConfig.read(config)), tmp_path, progress=False)
    batches = [
        examples.batch(32, np.random.default_rng(seed), torch.device("cpu"), 0.5 + seed / 99) for seed in range(12)
    ]
    used = np.concatenate([each["times"].flatten() for each in batches]).astype("M8[h]")
    assert set(used) == set(dataset.time[~is_later].values.astype("M8[h]"))
    assert {each["times"].shape[1] for each in batches} == {2, 4}
    number = [each.name for each in examples.config.domain.maps].index("msl")
    np.testing.assert_allclose(
        examples.buffers["mean"][1, number], dataset.msl[~is_later].groupby("time.hour").mean()[1]
    )


def test_rain_comes_only_out_and_sea_temperature_only_in(tmp_path):
    hourly = waves(200, hours=1)
    hourly.assign(tp=(hourly.q.sel(level=850, drop=True) * 1000).assign_attrs(units="mm")).to_netcdf(
        tmp_path / "hourly.nc"
    )
    config = config_for(tmp_path / "hourly.nc", variables=["msl"], inputs=["sst"], outputs=["total_precipitation"])
    model = geoformer.train(config, tmp_path / "model", overrides={"model.steps": [6]}, progress=False)
    forecast = geoformer.forecast(hourly[["msl", "sst"]], model=model, init="2020-01-02", lead=12)
    assert set(forecast) == {"msl", "tp"} and forecast.tp.attrs == {"units": "mm", "accumulation_period": "6h"}
    assert forecast.tp.min() >= 0
    assert float(forecast.tp.mean()) == pytest.approx(6000 * float(hourly.q.sel(level=850).mean()), rel=0.3)
    assert set(geoformer.score("forecast", tmp_path / "hourly.nc", forecast).table["variable"]) == {"msl", "tp"}


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"data.variables": ["msl", "t2m", "z"], "data.levels": [300, 500]}, "lacks t2m; z at 300 hPa"),
        ({"data.train": 2020, "data.test": "2020-01-14.."}, "overlap"),
        ({"data.train": 1999}, "not in the files"),
        ({"model.steps": [5]}, "no step of 5 h"),
        ({"model.steps": [6, 8]}, "multiple of the shortest"),
        ({"data.weights": {"mls": 2}}, "mls is not among"),
    ],
)
def test_a_bad_config_leaves_nothing(series, tmp_path, overrides, cause):
    with pytest.raises(InputError, match=cause):
        geoformer.train(config_for(series), tmp_path / "model", overrides=overrides)
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_trains_and_forecasts_as_a_cpu_does(series, tmp_path):
    config = config_for(series, steps=80, symmetries=["mirror", "reverse"])
    model = geoformer.train(config, tmp_path / "model", overrides={"model.views": 2}, device="cuda", progress=False)
    assert model.scores["val_loss"] < 0.5
    gpu, cpu = (
        geoformer.forecast(series, model=model, lead=24, members=2, device=each).msl for each in ("cuda", "cpu")
    )
    np.testing.assert_allclose(gpu, cpu, atol=60)
