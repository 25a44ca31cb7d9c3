import geopandas as gpd
import h3
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipelines.errors import InputError
from data_pipelines.geodesy import wrap
from data_pipelines.places.counts import read_counts, read_trips
from data_pipelines.places.options import TableOptions
from data_pipelines.places.sensors import count_tracks, read_sensors
from data_pipelines.places.tracks import read_tracks
from data_pipelines.places.units import Cells, Units
from tests.places import speeds, trips

OPTIONS = TableOptions()
LAYER = gpd.GeoDataFrame(
    {"GEOID": ["01", "02", "03"]}, geometry=[shapely.box(at, 50, at + 1, 51) for at in range(3)], crs=4326
)


@settings(max_examples=15)
@given(
    st.sampled_from([180.0, -73.9, 0.0]), st.floats(-70, 70), st.sampled_from(["grid:500", "h3:8"]), st.floats(0, 0.9)
)
def test_cells_hold_every_point_and_none_is_empty(lon, lat, spec, offset):
    x, y = np.random.default_rng(0).normal((lon, lat), 0.01, (200, 2)).T
    plain = Cells.parse(spec)
    units = Cells(plain.kind, plain.size, (offset, offset)).over(wrap(x), y)
    assert set(units.locate(wrap(x), y)) == set(range(len(units)))
    if spec == "grid:500":
        np.testing.assert_allclose(units.layer.to_crs(6933).area, 250_000, rtol=0.01)


def test_h3_units_are_h3_s_own():
    lon, lat = trips()[["lon", "lat"]].to_numpy().T
    units = Cells.parse("H3:9").over(lon, lat)
    assert (
        units.ids[units.locate(lon, lat)] == [h3.latlng_to_cell(y, x, 9) for x, y in zip(lon, lat, strict=True)]
    ).mean() > 0.995


def test_swapped_points_and_far_too_many_cells_are_refused():
    with pytest.raises(InputError, match="swapped"):
        Units.read(LAYER, OPTIONS).locate(np.array([50.5]), np.array([1.5]), "a.csv")
    with pytest.raises(InputError, match="choose larger"):
        Cells.parse("grid:1").over(*np.random.default_rng(0).random((2, 300_000)))


def test_a_web_map_s_shift_is_not_applied_to_boundaries():
    beijing = LAYER.set_geometry(LAYER.translate(115, -10))
    np.testing.assert_array_equal(Units.read(beijing, TableOptions(crs="GCJ-02")).middles[0], [115.5, 40.5])


def test_counted_tables_go_by_id_and_not_by_order():
    units = Units.read(LAYER.to_crs(3857), OPTIONS)
    assert read_counts(pd.DataFrame({"geoid": [3, 1, 7], "Shops": [5, 2, 9], "name": "A 1"}), units, OPTIONS)[
        "Shops"
    ].tolist() == [
        2,
        0,
        5,
    ]
    matrix = pd.DataFrame({"geoid": ["02", "01"], "to_03": [4, 0], "to_02": [0, 6]})
    pairs = pd.DataFrame({"Origin": ["1.0", "2.0", "2.0"], "Destination": [2, 3, 3], "Trips": [6, 1, 3]})
    for table in (matrix, pairs):
        assert read_trips(table, units, OPTIONS).toarray().tolist() == [[0, 6, 0], [0, 0, 4], [0, 0, 0]]


def test_wide_and_long_readings_agree_and_gaps_stay_gaps(tmp_path):
    wide = speeds(1)[0].drop(index="2020-03-02 05:00")
    wide.iloc[3, 2] = np.nan
    wide.to_csv(tmp_path / "wide.csv", sep=";", decimal=",", na_rep="NA")
    long = wide.rename_axis(columns="Sensor").stack().rename("Speed").reset_index().dropna()
    long.assign(time=long["time"] + pd.to_timedelta(np.arange(len(long)) % 6, unit="s")).to_csv(tmp_path / "long.csv")
    readings = read_sensors(tmp_path / "wide.csv")
    pd.testing.assert_frame_equal(readings, read_sensors(tmp_path / "long.csv"))
    assert readings.shape == (48, 6) and readings.isna().sum().tolist() == [1, 1, 2, 1, 1, 1]
    np.testing.assert_allclose(readings["S-1"].dropna(), wide["S-1"], atol=1e-4)


def test_a_track_counts_once_in_a_unit_and_step():
    points = read_tracks(trips(12))
    whole = Units.read(gpd.GeoDataFrame(geometry=[shapely.box(13, 52, 14, 53)], crs=4326), OPTIONS)
    assert count_tracks(points, whole, 3600)["0"].tolist() == [6, 6]
