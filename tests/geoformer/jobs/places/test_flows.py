import numpy as np
import pandas as pd
import pytest

import geoformer
from data_pipelines.errors import InputError
from data_pipelines.places.sensors import read_sensors
from geoformer.jobs.places.flows.model import FlowConfig
from geoformer.jobs.places.flows.series import usual_days
from tests.places import speeds, trips

SMALL = {
    "model": {"width": 16, "depth": 1, "past": 4, "future": 4},
    "training": {"epochs": 2, "steps": 60, "batch_size": 16, "learning_rate": 0.02},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, (readings, sensors) = tmp_path_factory.mktemp("flow"), speeds()
    readings.mask(np.random.default_rng(0).random(readings.shape) < 0.1, 0).to_csv(folder / "speeds.csv")
    sensors.to_csv(folder / "sensors.csv", index=False)
    pd.DataFrame(np.eye(6, k=1) / 2).to_csv(folder / "links.csv", sep=";", decimal=",", header=False, index=False)
    files = {"readings": "speeds.csv", "sensors": "sensors.csv", "adjacency": "links.csv"}
    config = {
        "task": "flow",
        "data": {key: str(folder / name) for key, name in files.items()} | {"zero_is_missing": True},
        **SMALL,
    }
    return geoformer.train(config, folder / "model", progress=False), config


def test_it_beats_persistence_with_readings_missing(trained, tmp_path):
    scores = geoformer.evaluate(*trained, plot=tmp_path / "errors.png")
    assert scores["model"]["rmse 120 min"] < 0.5 * scores["persistence"]["rmse 120 min"] < 6


def test_a_forecast_goes_by_sensors_names_and_copes_with_a_silent_one(trained, tmp_path):
    readings = speeds()[0][:"2020-03-05 06:00"]
    plain = geoformer.predict(trained[0], readings, tmp_path / "a.csv", plot=tmp_path / "a.png").table
    shuffled = geoformer.predict(trained[0], readings.iloc[::-1, ::-1].assign(other=1), tmp_path / "b.gpkg").table
    pd.testing.assert_frame_equal(plain, shuffled)
    silent = geoformer.predict(trained[0], readings.drop(columns="S-1").tail(2), tmp_path / "c.csv").table
    jam = silent.query("sensor == 'S-1'").iloc[-1]
    assert str(jam["time"]) == "2020-03-05 08:00:00+00:00" and jam["value"] < 45


def test_a_day_is_not_in_its_own_usual_day():
    readings, config = read_sensors(speeds()[0]), FlowConfig(step_seconds=1800)
    changed = readings.copy()
    changed.iloc[48:96] += 20
    (_, plain), (usual, series) = usual_days(readings, config), usual_days(changed, config)
    np.testing.assert_allclose(series.usual[48:96], plain.usual[48:96], atol=0.1)
    assert (series.usual[:48] - plain.usual[:48]).mean() == pytest.approx(5, abs=0.1) and usual.shape == (2, 48, 6)


@pytest.mark.parametrize("mixer", ["auto_correlation", "state_space"])
def test_tracks_are_counted_into_cells(tmp_path, mixer):
    trips(400).to_csv(file := tmp_path / "trips.csv", index=False)
    config = {"task": "flow", "data": {"tracks": str(file), "units": "h3:7", "minutes": 10}, **SMALL}
    overrides = {"model.time_block": {"mixer": mixer, "heads": 2}, "training.epochs": 1}
    model = geoformer.train(config, tmp_path / "model", overrides=overrides, progress=False)
    scores = geoformer.evaluate(model, config)
    assert scores["model"]["rmse 40 min"] < 0.6 * scores["persistence"]["rmse 40 min"]
    table = geoformer.predict(model, file, tmp_path / "next.parquet").table
    assert (table.geom_type == "Polygon").all() and table["value"].min() >= 0


def test_too_short_a_series_is_refused(tmp_path):
    speeds(1)[0].to_csv(tmp_path / "day.csv")
    with pytest.raises(InputError, match="val split has 4 of the 48 steps"):
        geoformer.train({"task": "flow", "data": {"readings": str(tmp_path / "day.csv")}}, tmp_path / "model")
    assert [file.name for file in tmp_path.iterdir()] == ["day.csv"]
