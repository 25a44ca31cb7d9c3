import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.geodesy import wrap
from data_pipelines.grid import Grid
from tests.rasters import PLACE, UTM


@given(st.floats(0, 360), st.booleans(), st.floats(0.05, 100), st.floats(0, 500), st.floats(0, 400))
def test_pixels_inverts_lonlat_under_any_rotation(angle, mirrored, size, column, row):
    grid = Grid(UTM, PLACE @ Affine.rotation(angle) @ Affine.scale(size, -size if mirrored else size), 500, 400)
    assert grid.pixels(*grid.lonlat(column, row)) == pytest.approx((column, row), abs=1e-3)
    assert grid.pixel_size == pytest.approx(size, rel=2e-3)
    assert shapely.is_ccw(grid.footprints([grid.box])[0].exterior)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:3857", Affine(1, 0, 888_000, 0, -1, 5_831_000), (0.692, 0.690)),
        ("EPSG:2263", Affine(1, 0, 990_000, 0, -1, 210_000), (0.3048, 0.3048)),
        ("EPSG:4326", Affine(1e-5, 0, 10, 0, -1e-5, 60), (0.558, 1.114)),
    ],
)
def test_resolution_is_in_ground_metres(crs, transform, metres):
    assert Grid(crs, transform, 10, 10).resolution == pytest.approx(metres, abs=2e-3)


def test_a_footprint_across_the_antimeridian_is_cut_in_two():
    grid = Grid("EPSG:4326", Affine(0.01, 0, 179.5, 0, -0.01, -16), 100, 100)
    footprint = grid.footprints([grid.box])[0]
    assert (len(footprint.geoms), footprint.area) == (2, pytest.approx(1))
    assert grid.pixels(-179.75, -16.5) == pytest.approx((75, 50))


@given(st.floats(-1000, 1000), st.floats(-180, 180))
def test_wrap_keeps_the_meridian(lon, around):
    wrapped = wrap(lon, around)
    assert abs(wrapped - around) <= 180 + 1e-9
    assert np.exp(1j * np.radians(wrapped)) == pytest.approx(np.exp(1j * np.radians(lon)))
