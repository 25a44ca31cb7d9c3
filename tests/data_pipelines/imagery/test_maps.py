import numpy as np
from affine import Affine
from pyproj import CRS

from data_pipelines.grid import Grid
from data_pipelines.imagery.maps import Maps, decode, encode
from tests.rasters import PLACE, UTM


def test_codes_keep_the_side_of_a_half_and_tell_nodata_from_zero():
    chances = np.arange(256, dtype=np.float32) / 255
    codes = encode(chances, np.array(True))
    assert np.abs(decode(codes) - chances).max() < 1 / 254 and codes.min() == 1
    np.testing.assert_array_equal(codes > 128, chances > 0.5)
    assert not encode(chances, np.array(False)).any()


def test_sampling_from_a_frame_in_another_crs(tmp_path):
    grid = Grid(CRS(UTM).to_wkt(), PLACE @ Affine.scale(10), 30, 20)
    maps = Maps.create(tmp_path / "maps", grid, [grid.box], layers=2)
    maps.write((10, 5, 12, 6), np.array([[[7, 8]], [[9, 10]]], np.uint8))
    frame = Grid("EPSG:4326", Affine(1e-4, 0, 7.9, 0, -1e-4, 46.4), 1000, 1000)
    points = np.column_stack(frame.pixels(*grid.lonlat([10.5, 11.5, 12.5, -3], [5.5] * 4))) * frame.resolution
    assert maps.sample(points, frame).tolist() == [[7, 8, 0, 0], [9, 10, 0, 0]]
