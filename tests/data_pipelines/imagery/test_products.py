"""Landsat and Sentinel-2 products, laid out as their makers deliver them."""

import datetime
import shutil

import numpy as np
import pytest
from affine import Affine

from data_pipelines.errors import InputError
from tests.rasters import PLACE, mosaics_of, read_values, texture, write

REFLECTANCE = texture(120, 120) / 1000
CLOUD = np.zeros((120, 120), bool)
CLOUD[20:60, 40:80] = True
LANDSAT = "LC08_L2SP_195028_20200704_20200913_02_T1"


def sentinel2(folder, offset):
    safe = folder / "S2B_MSIL2A_20220615T102559_N0400_R108_T32TMS_20220615T134531.SAFE"
    images = safe / "GRANULE" / "L2A_T32TMS_A027553_20220615T103244" / "IMG_DATA"

    def band(name, metres, pixels):
        path = images / f"R{metres}m" / f"T32TMS_20220615T102559_{name}_{metres}m.jp2"
        lossless = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}
        write(path, pixels[:, :: metres // 10, :: metres // 10], PLACE @ Affine.scale(metres), **lossless)

    for name, layer in zip(("B04", "B03", "B02"), REFLECTANCE, strict=True):
        for metres in (10, 20):
            band(name, metres, np.round(layer[None] * 10_000 - offset).astype(np.uint16))
    band("B11", 20, np.full((1, 120, 120), 3000, np.uint16))
    band("SCL", 20, np.where(CLOUD, 9, 4).astype(np.uint8)[None])
    band("TCI", 10, texture(120, 120))
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{number}">{offset}</BOA_ADD_OFFSET>' for number in range(13))
    (safe / "MTD_MSIL2A.xml").write_text(
        "<Product><PRODUCT_START_TIME>2022-06-15T10:25:59.024Z</PRODUCT_START_TIME>"
        f'<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>{offsets if offset else ""}</Product>'
    )
    return safe


def landsat(folder):
    place = PLACE @ Affine.scale(30)
    for number, layer in zip((4, 3, 2), REFLECTANCE, strict=True):
        write(folder / f"{LANDSAT}_SR_B{number}.TIF", np.round((layer[None] + 0.2) / 2.75e-5).astype(np.uint16), place)
    write(folder / f"{LANDSAT}_ST_B10.TIF", np.full((1, 120, 120), 44_000, np.uint16), place)
    write(folder / f"{LANDSAT}_QA_PIXEL.TIF", np.where(CLOUD, 22280, 21824).astype(np.uint16)[None], place)
    write(folder / f"{LANDSAT}_QA_RADSAT.TIF", np.zeros((1, 120, 120), np.uint16), place)
    groups = [
        f"REFLECTANCE_MULT_BAND_{number} = {scale}\nREFLECTANCE_ADD_BAND_{number} = {offset}"
        for scale, offset in (("2.75e-05", -0.2), ("2.0000E-05", -0.1))  # Level 2, then the Level 1 it came from
        for number in range(1, 8)
    ]
    (folder / f"{LANDSAT}_MTL.txt").write_text(
        "\n".join(['SPACECRAFT_ID = "LANDSAT_8"', "DATE_ACQUIRED = 2020-07-04", *groups])
    )
    return folder


def check(source, date, metres):
    (mosaic,) = mosaics_of(source)
    assert (len(mosaic.scenes), mosaic.scenes[0].date) == (1, date)
    assert mosaic.grid.pixel_size == pytest.approx(metres, rel=0.01)
    values, valid = read_values(source)
    np.testing.assert_array_equal(valid, ~CLOUD)
    np.testing.assert_allclose(values[:, valid], REFLECTANCE[:, valid], atol=1e-4)


@pytest.mark.parametrize("offset", [0, -1000])
@pytest.mark.parametrize("zipped", [False, True])
def test_sentinel2_gives_reflectance_with_clouds_masked(tmp_path, offset, zipped):
    safe = sentinel2(tmp_path / "unpacked", offset)
    source = shutil.make_archive(tmp_path / "product", "zip", safe.parent) if zipped else safe
    check(source, datetime.date(2022, 6, 15), 10)


def test_a_coarser_band_is_brought_to_the_finest_grid(tmp_path):
    values, valid = read_values(sentinel2(tmp_path, -1000), bands="swir1,B04,3")
    np.testing.assert_allclose(values[0][valid], 0.2, atol=1e-4)
    np.testing.assert_allclose(values[1:, valid], REFLECTANCE[:2, valid], atol=1e-4)


@pytest.mark.parametrize("form", ["folder", "tar", "glob", "metadata"])
def test_landsat_gives_reflectance_with_clouds_masked(tmp_path, form):
    folder = landsat(tmp_path / "unpacked")
    sources = {"folder": folder, "glob": folder / "*.TIF", "metadata": folder / f"{LANDSAT}_MTL.txt"}
    check(sources.get(form) or shutil.make_archive(tmp_path / LANDSAT, form, folder), datetime.date(2020, 7, 4), 30)


def test_a_truncated_archive(tmp_path):
    shutil.make_archive(tmp_path / "product", "zip", landsat(tmp_path / "unpacked"))
    (path := tmp_path / "product.zip").write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"product\.zip: the archive is truncated"):
        mosaics_of(path)


def test_map_sheets_named_like_bands_stay_sheets(tmp_path):
    for number in (1, 2):
        write(tmp_path / f"sheet_B{number}.tif", texture(50, 50, bands=1), PLACE @ Affine.translation(50 * number, 0))
    (mosaic,) = mosaics_of(tmp_path)
    assert (len(mosaic.scenes), mosaic.grid.width) == (2, 100)
