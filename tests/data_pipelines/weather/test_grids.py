from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.errors import InputError
from data_pipelines.weather.grids import LatLonGrid
from data_pipelines.weather.times import parse_hours, parse_time

GLOBE = LatLonGrid.of(np.linspace(90, -90, 37), np.arange(72) * 5)


def smooth(grid):
    return np.outer(np.array(grid.latitudes) / 90, np.cos(np.radians(grid.longitudes))).astype("f4")


@given(st.floats(-180, 360), st.integers(2, 20), st.sampled_from([0, -180]), st.randoms())
def test_a_region_in_any_order_and_convention(west, columns, origin, random):
    longitudes = ((round(west, 2) + 7.5 * np.arange(columns) - origin) % 360 + origin).tolist()
    grid = LatLonGrid.of(random.sample([41.0, 43.5, 46.0], 3), random.sample(longitudes, columns))
    ordered = grid.ordered
    assert not grid.is_periodic and grid.matches(ordered) and np.allclose(np.diff(ordered.longitudes), 7.5)
    np.testing.assert_array_equal(ordered.sampled(grid.sampled(smooth(grid), ordered), grid), smooth(grid))
    np.testing.assert_allclose(GLOBE.sampled(smooth(GLOBE), grid), smooth(grid), atol=1e-3)
    assert GLOBE.covers(grid) and not grid.covers(GLOBE)


def test_areas_give_the_poles_their_caps():
    assert GLOBE.areas[0] == pytest.approx((1 - np.sin(np.radians(87.5))) / 2)
    assert GLOBE.areas[18] / GLOBE.areas[6] == pytest.approx(2)


def test_spellings_of_times():
    assert {parse_hours(each) for each in (120, "120", "120h", "120H", "5d", "5 days", timedelta(5))} == {120}
    spellings = ("2026-02-01T12", "2026/2/1 12:00", "2026020112", "2026-02-01T13:00+01:00", "2026-02-01T12:00Z")
    assert set(map(parse_time, spellings)) == {np.datetime64("2026-02-01T12:00:00")}
    for parse, text in ((parse_time, "01/02/2026"), (parse_hours, "90min"), (parse_hours, "-6h"), (parse_hours, "nan")):
        with pytest.raises(InputError):
            parse(text)
