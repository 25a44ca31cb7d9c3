import numpy as np
import pytest
import rasterio
from affine import Affine

from data_pipelines.imagery.reader import MosaicReader
from tests.rasters import PLACE, mosaics_of, read_picture, read_values, texture, write, write_quarters

RGB = texture()
MARGIN = np.add.outer(np.arange(300), np.arange(300)) < 200


def blanked(value, dtype=np.uint8):
    return np.where(MARGIN, dtype(value), RGB.astype(dtype))


@pytest.mark.parametrize(
    ("pixels", "profile"),
    [
        (blanked(7), {"nodata": 7}),
        (blanked(0), {}),
        (blanked(255), {}),
        (blanked(0, np.uint16), {}),
        (blanked(-9999, np.int16), {}),
        (blanked(np.nan, np.float32), {}),
        (blanked(np.finfo(np.float32).min, np.float32), {"nodata": np.finfo(np.float32).min}),
    ],
)
def test_declared_and_undeclared_margins_are_missing(tmp_path, pixels, profile):
    _, valid = read_picture(write(tmp_path / "scene.tif", pixels, **profile), bands="1,2,3")
    np.testing.assert_array_equal(valid, ~MARGIN)


def test_an_internal_mask(tmp_path):
    with rasterio.open(path := write(tmp_path / "scene.tif", RGB), "r+") as raster:
        raster.write_mask(~MARGIN)
    np.testing.assert_array_equal(read_values(path)[1], ~MARGIN)


def test_shadows_white_roofs_and_deep_colours_are_data(tmp_path):
    pixels = RGB.copy()
    pixels[:, 50:100, 50:100], pixels[:, 150:280, 150:280], pixels[2, :40] = 1, 255, 0
    assert read_values(write(tmp_path / "scene.tif", pixels, nodata=0))[1].all()


@pytest.mark.parametrize("pixels", [blanked(255), blanked(0, np.uint16) * 9])
def test_a_scene_cut_in_four_reads_as_the_whole(tmp_path, pixels):
    whole = read_picture(write(tmp_path / "whole.tif", pixels), bands="1,2,3")
    write_quarters(tmp_path / "parts", pixels)
    for source in (tmp_path / "parts", tmp_path / "p*" / "*.tif"):
        np.testing.assert_equal(read_picture(source, bands="1,2,3"), whole)


def test_a_neighbour_shows_through_a_margin(tmp_path):
    left = RGB[:, :, :180].copy()
    left[:, :, 140:] = 0
    write(tmp_path / "a.tif", left)
    write(tmp_path / "b.tif", RGB[:, :, 130:], PLACE @ Affine.translation(130, 0))
    np.testing.assert_array_equal(read_values(tmp_path)[0], RGB)


def test_other_dates_crss_places_and_views_are_other_mosaics(tmp_path):
    beside = PLACE @ Affine.translation(300, 0)
    write(tmp_path / "first.tif", RGB)
    write(tmp_path / "same_ground.tif", RGB)
    write(tmp_path / "beside_2020-01-01.tif", RGB, beside)
    write(tmp_path / "other_zone.tif", RGB, beside, "EPSG:32633")
    write(tmp_path / "far.tif", RGB, PLACE @ Affine.translation(5000, 0))
    assert len(mosaics_of(tmp_path)) == 5


def test_a_south_up_file_reads_as_the_north_up_one(tmp_path):
    path = write(tmp_path / "scene.tif", RGB[:, ::-1], PLACE @ Affine(1, 0, 0, 0, -1, 300))
    assert mosaics_of(path)[0].grid.transform == PLACE
    np.testing.assert_array_equal(read_values(path)[0], RGB)


def test_a_coarser_read_averages_and_a_window_may_overhang(tmp_path):
    reader = MosaicReader(mosaics_of(write(tmp_path / "scene.tif", RGB))[0].coarsened(3))
    values, valid = reader.values((-10, 0, 100, 100))
    assert not valid[:, :10].any()
    np.testing.assert_allclose(values[:, :, 10:], RGB.reshape(3, 100, 3, 100, 3).mean(axis=(2, 4)), atol=0.51)


def test_nodata_that_only_a_sidecar_declares_stays_out_of_averages(tmp_path):
    pixels = np.full((1, 60, 60), 100, np.uint16)
    pixels[:, ::2] = 9000
    path = write(tmp_path / "scene.tif", pixels)
    band = '<PAMRasterBand band="1"><NoDataValue>9000</NoDataValue></PAMRasterBand>'
    (tmp_path / "scene.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    values, valid = MosaicReader(mosaics_of(path)[0].coarsened(2)).values((0, 0, 30, 30))
    assert valid.all() and (values == 100).all()
