import json
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from PIL import Image

import geoformer
from geoformer import InputError
from tests.weather import in_other_words, waves

STATES = waves(4, "2020-01-20")


def test_the_file_s_contract_and_pictures(model, series, tmp_path, cli):
    outputs = [
        "-o",
        tmp_path / "f.nc",
        "--plot",
        tmp_path / "f.png",
        "--animation",
        tmp_path / "f.gif",
        "--show",
        "z700",
    ]
    command = [
        "forecast",
        series,
        "--model",
        model,
        "--init",
        "2020-01-13T00..2020-01-13T18",
        "--lead",
        "30h",
        *outputs,
    ]
    status, out, error = cli(*command, "--json")
    assert (status, error, json.loads(out)["lead_hours"]) == (0, "", [6, 12, 18, 24, 30])
    forecast, truth = xr.load_dataset(tmp_path / "f.nc"), xr.load_dataset(series)
    assert forecast.z.dims == ("init_time", "lead_time", "level", "latitude", "longitude") and forecast.z.dtype == "f4"
    assert forecast.sizes["init_time"] == 4 and forecast.z.units == truth.z.units and forecast.q.min() >= 0
    assert (forecast.sst.isnull() == truth.sst[0].isnull()).all()
    assert (forecast.msl - truth.msl.sel(time=forecast.valid_time)).std() < 0.4 * truth.msl.std()
    assert Image.open(tmp_path / "f.gif").n_frames == 6 and (tmp_path / "f.png").exists()
    assert "--overwrite" in cli(*command)[2] and "leads (h)" in cli("info", tmp_path / "f.nc")[1]


def test_another_spelling_gives_the_same_forecast_in_that_spelling(model):
    clean = geoformer.forecast(STATES, model=model, lead=24)
    other = geoformer.forecast(in_other_words(STATES), model=model, lead="1d")
    assert (other.HGT.units, other.level.units, other.level.values.tolist()) == ("gpm", "Pa", [85_000, 50_000, 70_000])
    assert other.longitude[0] == -180 and other.latitude[0] == -90
    other = other.assign_coords(level=other.level / 100, longitude=other.longitude % 360).reindex_like(clean)
    np.testing.assert_allclose(other.HGT * 9.80665, clean.z, rtol=1e-6)
    np.testing.assert_allclose(other.slp * 100, clean.msl, rtol=1e-6)


def test_an_ensemble_in_zarr(model, tmp_path):
    options = {"model": model, "lead": 12, "precision": "fp32"}
    for _ in range(2):
        ensemble = geoformer.forecast(
            STATES, init=STATES.time[2:].values, members=5, output=tmp_path / "f.zarr", overwrite=True, **options
        )
    assert ensemble.msl.dims == ("init_time", "lead_time", "member", "latitude", "longitude")
    np.testing.assert_allclose(ensemble.msl_mean, ensemble.msl.mean("member"), rtol=1e-6)
    np.testing.assert_allclose(ensemble.z_spread, ensemble.z.std("member", ddof=1), atol=0.05)
    assert ensemble.msl_spread.mean() > 10
    np.testing.assert_allclose(
        geoformer.forecast(STATES, members=3, **options).msl[0], ensemble.msl[-1, :, :3], atol=0.1
    )
    np.testing.assert_allclose(geoformer.forecast(STATES, **options).msl[0], ensemble.msl[-1, :, 0], atol=0.1)
    assert geoformer.forecast(STATES.expand_dims(number=[0, 1]), **options).sizes["member"] == 2


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_fast_numbers_stay_close(model, precision):
    if precision == "int8" and not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("there is no AVX2")
    exact, fast = (
        geoformer.forecast(STATES, model=model, lead=24, device="cpu", precision=each).msl
        for each in ("fp32", precision)
    )
    assert 0 < (fast - exact).std() < 0.03 * exact.std()


def test_a_lone_state_with_no_time_another_grid_and_another_season(model, caplog):
    lone = STATES.isel(time=0, drop=True).reindex(longitude=np.arange(48) * 7.5, method="nearest")
    forecast = geoformer.forecast(lone, model=model, init="2020-08-01", lead=6, regrid=True, any_season=True)
    assert forecast.msl.shape == (1, 1, 9, 16) and "from one time" in caplog.text
    dated = geoformer.forecast(
        STATES.isel(time=[0]).assign_coords(time=forecast.init_time.values), model=model, lead=6, any_season=True
    )
    np.testing.assert_array_equal(dated.msl, forecast.msl)


@pytest.mark.parametrize(
    ("states", "options", "cause"),
    [
        (STATES.drop_vars("msl").sel(level=[500]), {}, "lacks q at 700, 850 hPa; z at 700, 850 hPa; msl"),
        (STATES.isel(latitude=[0, 4, 8]), {}, "another grid.*--regrid"),
        (STATES.isel(latitude=[3, 4]), {"regrid": True}, "too small"),
        (
            STATES.assign(msl=STATES.msl.where(STATES.longitude != 45)),
            {},
            r"msl has 9 missing values \(NaN\) at 2020-01-20T12",
        ),
        (STATES.assign(msl=STATES.msl.assign_attrs(units="K")), {}, "does not convert to Pa"),
        (STATES, {"init": "2020-01-19"}, "no state at 2020-01-19; it has 4 times"),
        (STATES.isel(time=0, drop=True), {}, "states no time"),
        (STATES.rename(time="init_time").expand_dims(lead_time=[6]), {}, "is a forecast"),
        (STATES, {"lead": "7h"}, "cannot reach 7 h"),
        (STATES, {"lead": "60000d"}, "limit"),
        (STATES, {"show": "rain"}, "cannot show rain"),
        (waves(2, "2020-04-01"), {}, "days outside the seasons"),
        (STATES, {"model": "road-finder"}, "not one for weather"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(model, tmp_path, states, options, cause):
    with pytest.raises(InputError, match=cause):
        geoformer.forecast(states, **{"model": model} | options, output=tmp_path / "f.nc")
    assert not any(tmp_path.iterdir())


def test_a_model_of_format_1_still_gives_its_forecast():
    """The folder is as users have stored it, and is never rebuilt."""
    forecast = geoformer.forecast(STATES, model=Path(__file__).with_name("format1_model"), lead=30, precision="fp32")
    np.testing.assert_allclose(forecast.msl[0, -1, 3, :4], [101917, 101000, 100150, 99785], atol=1)
