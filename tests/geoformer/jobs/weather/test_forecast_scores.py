import json

import numpy as np
import pytest
import scores
import xarray as xr

import geoformer
from geoformer import InputError
from tests.weather import in_other_words, waves

TRUTH = waves(12, "2020-01-20")


@pytest.fixture(scope="module")
def ensemble(model):
    return geoformer.forecast(TRUTH, model=model, init=TRUTH.time[[1, 2, 9]].values, lead=18, members=4)


def test_scores_agree_with_an_independent_library(ensemble):
    regions = {"pacific": (135, -70, -90, 50)}
    table = geoformer.score("forecast", in_other_words(TRUTH), ensemble, regions=regions).table
    rows = table.query("variable == 'z' and level == 700 and region == 'pacific' and lead_hours == 12").set_index(
        "method"
    )
    made = ensemble.isel(lead_time=1).sel(latitude=slice(50, -70), longitude=slice(135, 270), level=700)
    place = {"latitude": made.latitude, "longitude": made.longitude, "level": 700}
    real, start = (
        TRUTH.z.sel(place | {"time": times}).drop_vars("time").astype(float)
        for times in (made.valid_time, made.init_time)
    )
    usual = waves(48).z.groupby("time.hour").mean().sel(place | {"hour": made.valid_time.dt.hour}).drop_vars("hour")
    weights, mean = np.cos(np.radians(made.latitude)), made.z.astype(float).mean("member")
    for method, field in (("forecast", mean), ("persistence", start), ("climatology", usual)):
        assert rows.rmse[method] == pytest.approx(scores.continuous.rmse(field, real, weights=weights).item(), rel=1e-4)
        assert rows.bias[method] == pytest.approx(
            scores.continuous.additive_bias(field, real, weights=weights).item(), abs=0.01
        )
    crps = scores.probability.crps_for_ensemble(made.z.astype(float), real, "member", weights=weights)
    assert rows.crps["forecast"] == pytest.approx(crps.item(), rel=1e-4)
    ours, theirs = mean - usual, real - usual
    sums = [
        (first * second * weights).sum(["latitude", "longitude"])
        for first, second in ((ours, theirs), (ours, ours), (theirs, theirs))
    ]
    assert rows.acc["forecast"] == pytest.approx((sums[0] / np.sqrt(sums[1] * sums[2])).mean().item(), abs=1e-5)
    assert table.query("method == 'forecast'").groupby("lead_hours").starts.max().tolist() == [3, 3, 2]


def test_the_cli_needs_only_the_valid_times(model, tmp_path, cli):
    geoformer.forecast(TRUTH, model=model, init=TRUTH.time.values[1], lead=12, output=tmp_path / "f.nc").close()
    TRUTH.isel(time=[2, 3]).to_netcdf(tmp_path / "truth.nc")
    command = ["score", "forecast", tmp_path / "truth.nc", tmp_path / "f.nc", "--region", "tropics"]
    status, out, error = cli(*command, "--json", "--plot", tmp_path / "card.png")
    rows = json.loads(out)["scores"]
    assert (status, error) == (0, "") and (tmp_path / "card.png").exists()
    assert {row["method"] for row in rows} == {"forecast", "persistence", "climatology"}
    assert all(row["rmse"] is not None for row in rows) and "sst (K), tropics" in cli(*command)[1]
    assert "no option planar" in cli(*command, "--planar")[2]
    assert "the truth comes first" in cli("score", "forecast", tmp_path / "f.nc", tmp_path / "truth.nc")[2]


def test_a_climatology_never_holds_the_verified_period(ensemble):
    def error(climatology):
        table = geoformer.score("forecast", TRUTH, ensemble, climatology=climatology).table
        return table.query("variable == 'msl' and method == 'climatology'").rmse.to_numpy()

    earlier = waves(8)
    np.testing.assert_allclose(error([earlier, TRUTH.isel(time=slice(2, None))]), error(earlier))
    np.testing.assert_allclose(error(earlier.groupby("time.hour").mean()), error(earlier), rtol=1e-4)
    with pytest.raises(InputError, match="outside those that are verified"):
        error(TRUTH.isel(time=slice(2, None)))


def test_a_forecast_that_fails_later_gets_no_score(ensemble):
    failed = xr.Dataset(
        {"msl": ensemble.msl.where((ensemble.lead_time < ensemble.lead_time[2]) | (ensemble.latitude < 60))}
    )
    table = geoformer.score("forecast", TRUTH, failed).table
    assert table.query("method == 'forecast'").rmse.isna().tolist() == [False, False, True]
    assert set(table.method) == {"forecast", "persistence"}
