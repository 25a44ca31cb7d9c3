"""One file: its place, its bands, and what is wrong with it."""

import datetime
import os
import shutil
import zipfile

import numpy as np
import pytest
import rasterio
from affine import Affine

from data_pipelines.errors import InputError
from tests.rasters import PLACE, UTM, mosaics_of, read_picture, read_values, texture, write

RGB = texture(120, 150)
DEEP = RGB.astype(np.uint16) * 8
BGRN = np.concatenate([DEEP[::-1], DEEP[:1] + 500])
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize(
    ("profile", "options"),
    [
        ({"names": ["Blue", "GREEN", "red", "NIR"]}, {}),
        ({"names": ["B02", "B03", "B04", "B08"]}, {"sensor": "sentinel2"}),
        ({"colours": ["blue", "green", "red", "undefined"]}, {}),
        ({}, {"sensor": "planetscope"}),
        ({}, {"bands": "3,2,1"}),
        ({}, {"bands": "blue, green, red, nir"}),
    ],
)
def test_every_way_to_learn_the_band_order_gives_the_same_colours(tmp_path, profile, options):
    values, valid = read_values(write(tmp_path / "scene.tif", BGRN, **profile), **options)
    assert valid.all()
    np.testing.assert_array_equal(values, DEEP)


def test_wavelengths_name_the_bands(tmp_path):
    with rasterio.open(path := write(tmp_path / "scene.tif", BGRN), "r+") as raster:
        for band, nanometres in enumerate((480, 560, 660, 830), start=1):
            raster.update_tags(band, wavelength=f"{nanometres} nm")
    np.testing.assert_array_equal(read_values(path)[0], DEEP)


def test_unknown_colours_are_asked_for_and_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"scene\.tif: cannot tell which.*--bands"):
        read_values(write(tmp_path / "scene.tif", BGRN))
    with pytest.raises(InputError, match="does not fit its 4 bands"):
        read_values(tmp_path / "scene.tif", bands="5,3,2")


@pytest.mark.parametrize(("dtype", "gain"), [("int16", 8), ("float32", 1 / 255), ("float64", 1e4)])
def test_the_picture_does_not_depend_on_the_number_type(tmp_path, dtype, gain):
    names = ["red", "green", "blue"]
    expected, _ = read_picture(write(tmp_path / "a.tif", DEEP, names=names))
    picture, _ = read_picture(write(tmp_path / "b.tif", RGB.astype(dtype) * np.dtype(dtype).type(gain), names=names))
    assert np.abs(picture.astype(int) - expected).max() <= 1


def test_one_band_is_grey_and_a_palette_is_colour(tmp_path):
    grey, _ = read_picture(path := write(tmp_path / "scene.tif", RGB[:1]))
    np.testing.assert_array_equal(grey, RGB[[0, 0, 0]])
    with rasterio.open(path, "r+") as raster:
        raster.write_colormap(1, {value: (value, 255 - value, 50, 255) for value in range(256)})
    np.testing.assert_array_equal(read_picture(path)[0][1], 255 - RGB[0])


def test_alpha_masks_but_infrared_tagged_as_alpha_is_data(tmp_path):
    fourth = texture(120, 150, bands=1, seed=1)
    fourth[:, :40] = 0
    tags = ["red", "green", "blue", "alpha"]
    assert read_values(write(tmp_path / "naip.tif", np.concatenate([RGB, fourth]), colours=tags))[1].all()
    alpha = np.where(fourth > 0, 255, 0).astype(np.uint8)
    _, valid = read_values(write(tmp_path / "rgba.tif", np.concatenate([RGB, alpha]), colours=tags))
    np.testing.assert_array_equal(valid, alpha[0] > 0)


def test_a_world_file_with_crs_option(tmp_path):
    path = write(tmp_path / "scan.png", RGB, None, None, driver="PNG")
    with pytest.raises(InputError, match="no CRS or geotransform"):
        mosaics_of(path)
    path.with_suffix(".pgw").write_text("1\n0\n0\n-1\n420000.5\n5129999.5\n")
    with pytest.raises(InputError, match=r"scan\.png: has no CRS.*--crs EPSG"):
        mosaics_of(path)
    assert mosaics_of(path, crs=UTM)[0].grid.transform == PLACE
    with pytest.raises(InputError, match="off the Earth"):
        mosaics_of(path, crs="EPSG:4326")


def test_web_tiles_are_placed_by_their_paths(tmp_path):
    for x in (3, 4):
        write(tmp_path / "3" / str(x) / "3.png", texture(256, 256), None, None, driver="PNG")
    (mosaic,) = mosaics_of(tmp_path)
    assert mosaic.grid.footprints([mosaic.grid.box])[0].bounds == pytest.approx((-45, 0, 45, 40.9799), abs=1e-3)


def test_metadata_gives_the_date_before_the_name_does(tmp_path):
    tagged = write(tmp_path / "a_2021-05-06.tif", RGB, tags={"ACQUISITION_DATE": "2020-06-30"})
    named = write(tmp_path / "b_2021-05-06.tif", RGB, tags={"TIFFTAG_DATETIME": "2023:01:01 00:00:00"})
    dates = [mosaics_of(path)[0].scenes[0].date for path in (tagged, named)]
    assert dates == [datetime.date(2020, 6, 30), datetime.date(2021, 5, 6)]


@pytest.mark.parametrize(
    ("driver", "suffix"), [("GTiff", "tif"), ("COG", "tif"), ("PNG", "png"), ("JPEG", "jpg"), ("ENVI", "bsq")]
)
def test_truncated_files(tmp_path, driver, suffix):
    path = write(tmp_path / f"cut.{suffix}", texture(600, 600), driver=driver)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"cut\.{suffix}: .*truncated"):
        read_values(path)


@pytest.mark.parametrize(
    ("driver", "options", "cut"),
    [
        ("HFA", {}, "img"),
        ("HFA", {"compressed": True}, "img"),
        ("HFA", {"use_spill": True}, "ige"),
        ("PCIDSK", {}, "pix"),
        ("PCIDSK", {"interleaving": "TILED"}, "pix"),
    ],
)
def test_truncated_files_that_gdal_would_read_as_black(tmp_path, driver, options, cut):
    def archives():
        return [shutil.make_archive(tmp_path / "packed", kind, path.parent) for kind in ("zip", "tar")]

    path, pixels = tmp_path / "loose" / ("a.img" if driver == "HFA" else "a.pix"), np.tile(RGB, (1, 8, 8))
    with rasterio.open(write(path, 0 * pixels + 1, driver=driver, **options), "r+") as raster:
        raster.write(pixels)
        raster.build_overviews([2])  # which come last, so that a cut spares the georeference
    assert all((read_values(source)[0] == pixels).all() for source in (path, *archives()))
    os.truncate(part := path.with_suffix(f".{cut}"), part.stat().st_size * (9 if cut == "img" else 5) // 10)
    for source in (path, *archives()):
        with pytest.raises(InputError, match=rf"a\.{cut}: the file is truncated"):
            mosaics_of(source)


def test_an_erdas_file_that_windows_packed_with_deflate64_is_read(tmp_path):
    with zipfile.ZipFile(packed := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.write(write(tmp_path / "a.img", RGB, driver="HFA"), "a.img")
    data = bytearray(packed.read_bytes())
    data[8] = data[data.rindex(b"PK\1\2") + 10] = 9  # blocks that are not compressed are the same in both methods
    packed.write_bytes(data)
    assert (read_values(packed)[0] == RGB).all()


@pytest.mark.parametrize(("name", "cause"), [("a.sid", "MrSID.*gdal_translate"), ("a.ECW", "ECW.*gdal_translate")])
def test_proprietary_formats_say_how_to_convert(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"msid" + bytes(100))
    with pytest.raises(InputError, match=cause):
        mosaics_of(tmp_path)


@pytest.mark.parametrize(("side", "count"), [(2_000_000, 1), (8, 1025)])
def test_a_raster_past_the_limit_is_refused_before_it_is_read(tmp_path, side, count):
    bands = '<VRTRasterBand dataType="Byte"/>' * count
    path = tmp_path / "vast.vrt"
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{bands}</VRTDataset>')
    with pytest.raises(InputError, match="past the limit"):
        mosaics_of(path)


def test_a_url_is_read_and_its_signature_is_not_kept(tmp_path, served):
    write(tmp_path / "scene.tif", RGB, Affine(2, 0, 0, 0, -2, 0), driver="COG")
    url = f"{served}/scene.tif?token=secret"
    assert mosaics_of(url)[0].scenes[0].name == f"{served}/scene.tif"
    np.testing.assert_array_equal(read_values(url)[0], RGB)
    with pytest.raises(InputError, match="cannot be fetched") as failure:
        mosaics_of(f"{served}/missing.tif?token=secret")
    assert "secret" not in str(failure.value)
