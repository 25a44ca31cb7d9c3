import json

import numpy as np
import pandas as pd
import pytest

from data_pipelines.errors import InputError
from data_pipelines.places.motion import find_stays, trip_ends
from data_pipelines.places.tracks import read_tracks
from tests.places import at, trips


def straight(metres, seconds=15):
    lon, lat = at(np.array(metres, float), 0).T
    return pd.DataFrame(
        {"time": pd.date_range("2020-03-02", periods=len(lon), freq=f"{seconds}s"), "lon": lon, "lat": lat}
    )


def test_points_polylines_and_a_shuffled_spreadsheet_read_alike(tmp_path):
    points = trips(3, 5)
    points.to_csv(tmp_path / "plain.csv", index=False)
    untidy = points.assign(Date=points["time"].dt.strftime("%d.%m.%Y"), time=points["time"].dt.strftime("%H:%M:%S"))
    untidy.sample(frac=1, random_state=0).to_csv(tmp_path / "untidy.csv", sep=";", decimal=",", index=False)
    lines = [
        (trip, int(rows["time"].iloc[0].timestamp()), json.dumps(rows[["lon", "lat"]].to_numpy().tolist()))
        for trip, rows in points.groupby("trip_id")
    ]
    lines += [(8, 1583107200, "[]"), (9, 1583107200, "[[1,2]]")]
    pd.DataFrame(lines, columns=["TRIP_ID", "TIMESTAMP", "POLYLINE"]).to_csv(tmp_path / "porto.csv", index=False)
    plain, *others = (read_tracks(tmp_path / f"{name}.csv") for name in ("plain", "untidy", "porto"))
    for other in others:
        pd.testing.assert_frame_equal(other, plain)
    assert others[1].attrs["dropped"] == {"empty trips": 1, "one-point trips": 1}
    assert plain["speed"].mean() == pytest.approx(10, abs=0.5) and plain["heading"].mean() == pytest.approx(90, abs=5)


def test_jumps_and_repeats_go_and_an_aircraft_stays():
    metres = 100.0 * np.arange(30)
    metres[[0, 10, 20, 21]] += 9000
    points = straight(metres)
    found = read_tracks(pd.concat([points, points.iloc[[5]]]))
    assert found.attrs["dropped"] == {"points at a repeated time": 1, "GPS jumps": 4}
    np.testing.assert_allclose(found["speed"], 100 / 15, rtol=0.01)
    assert read_tracks(straight(3500.0 * np.arange(9)))["speed"].min() > 200


def test_stays_and_trip_ends():
    points = read_tracks(straight([0, 500, *[1000] * 7, 1500, 2000, *[2500] * 9, 3000, 3000], seconds=60))
    stays = find_stays(points)
    assert stays["stay"].tolist() == [360, 480]
    np.testing.assert_allclose(stays["lon"], at(np.array([1000, 2500]), 0)[:, 0])
    points.loc[10:, "time"] += pd.Timedelta(hours=2)
    assert [ends.index.tolist() for ends in trip_ends(points)] == [[0, 10], [9, 21]]


def test_gpx_keeps_untimed_tracks_in_their_order(tmp_path):
    timed = "".join(f'<trkpt lon="1.000{at}" lat="2"><time>2020-01-01T00:00:0{at}Z</time></trkpt>' for at in (2, 1, 3))
    untimed = "".join(f'<trkpt lon="{lon}" lat="2"/>' for lon in (5, 3, 4))
    tracks = "".join(f"<trk><trkseg>{each}</trkseg></trk>" for each in (timed + '<trkpt lon="1" lat="2"/>', untimed))
    (tmp_path / "walk.gpx").write_text(f'<?xml version="1.0"?><gpx version="1.1">{tracks}</gpx>')
    points = read_tracks(tmp_path)
    assert points["lon"].tolist() == [1.0001, 1.0002, 1.0003, 5, 3, 4]
    assert points["track"].tolist() == ["walk 1"] * 3 + ["walk 2"] * 3
    assert points.attrs["dropped"] == {"points with no time": 1} and points["speed"][3:].isna().all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('trip_id,polyline\n1,"[[1,2],[3]]"\n', "polyline in line 2"),
        ("trip_id,lon,lat\n1,2,3\n", "one-point trips: 1"),
        ("a,b\n1,2\n", "--column"),
    ],
)
def test_bad_tracks_are_refused(tmp_path, text, cause):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_tracks(path)
