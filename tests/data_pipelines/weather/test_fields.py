import zipfile

import eccodes
import netCDF4
import numpy as np
import pytest
import xarray as xr

from data_pipelines.errors import InputError
from data_pipelines.weather.fields import Channel, open_weather
from tests.weather import LEVELS, in_other_words, waves

CHANNELS = [Channel("msl"), *(Channel("z", level) for level in LEVELS)]
CLEAN = waves(8)
EXPECTED = np.concatenate([CLEAN.msl.values[:, None], CLEAN.z.values], axis=1)


def read(source, channels=CHANNELS):
    with open_weather(source) as weather:
        grid = weather.check(channels)
        return weather.read(channels, weather.times(channels), grid)


def write_grib(path, count=None):
    with path.open("wb") as file:
        for time, fields in zip(CLEAN.indexes["time"][:count], EXPECTED[:count], strict=True):
            for channel, field in zip(CHANNELS, fields, strict=True):
                message = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if channel.level else 'sfc'}_grib2")
                keys = {"Ni": 16, "Nj": 9, "dataDate": int(f"{time:%Y%m%d}"), "dataTime": 100 * time.hour}
                keys |= {"latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90}
                keys |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 337.5}
                keys |= {"iDirectionIncrementInDegrees": 22.5, "jDirectionIncrementInDegrees": 22.5}
                keys |= {"shortName": channel.name, "bitsPerValue": 24} | (
                    {"level": channel.level} if channel.level else {}
                )
                for key, value in keys.items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, field.ravel().astype(float))
                eccodes.codes_write(message, file)
    return path


def test_names_units_and_orders_change_nothing(tmp_path):
    in_other_words(CLEAN).to_netcdf(tmp_path / "ncep.nc")
    np.testing.assert_array_equal(read(tmp_path / "ncep.nc"), EXPECTED)
    np.testing.assert_array_equal(
        read(xr.concat([CLEAN, CLEAN.isel(longitude=[0]).assign_coords(longitude=[360])], "longitude")), EXPECTED
    )
    flat = CLEAN[["msl"]].assign({f"z{level}": CLEAN.z.sel(level=level, drop=True) for level in LEVELS})
    np.testing.assert_array_equal(read(flat), EXPECTED)


def test_grib_and_a_damaged_message(tmp_path, capfd):
    path = write_grib(tmp_path / "state.grib")
    np.testing.assert_allclose(read(path), EXPECTED, rtol=1e-6)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="GRIB message 32 is damaged"):
        read(path)
    assert not capfd.readouterr().err


def edited_grib(folder, **keys):
    """The first message, with other keys over the same stored values."""
    message = eccodes.codes_new_from_message(write_grib(folder / "a.grib", 1).read_bytes())
    for key, value in keys.items():
        eccodes.codes_set(message, key, value)
    (folder / "a.grib").write_bytes(eccodes.codes_get_message(message))
    return folder / "a.grib"


def test_grib_rows_that_alternate_in_direction(tmp_path):
    field = read(edited_grib(tmp_path, alternativeRowScanning=1), CHANNELS[:1])[0, 0]
    np.testing.assert_allclose(field[::2], EXPECTED[0, 0, ::2], rtol=1e-6)
    np.testing.assert_allclose(field[1::2], EXPECTED[0, 0, 1::2, ::-1], rtol=1e-6)


def test_grib_accumulations_in_minutes(tmp_path):
    keys = {"productDefinitionTemplateNumber": 8, "typeOfStatisticalProcessing": 1, "shortName": "tp"}
    with open_weather(edited_grib(tmp_path, **keys, indicatorOfUnitForTimeRange=0, lengthOfTimeRange=15)) as weather:
        assert weather.pieces[0].hours == 0.25


def test_a_header_that_claims_a_vast_grid_is_refused_before_it_is_read(tmp_path):
    with pytest.raises(InputError, match=r"^\S*a.grib: a grid of 60,000 x 60,000 is past the limit"):
        read(edited_grib(tmp_path, Ni=60_000, Nj=60_000))
    for side, cause in ((20_000, "a grid of 20,000 x 20,000"), (10**11, "its axis lat")):
        with netCDF4.Dataset(path := tmp_path / f"{side}.nc", "w") as file:
            for name in ("lat", "lon"):
                file.createDimension(name, side)
                file.createVariable(name, "f8", [name], chunksizes=[20_000])[:20_000] = np.linspace(0, 80, 20_000)
            file.createVariable("msl", "f4", ["lat", "lon"], chunksizes=[100, 100])
        with pytest.raises(InputError, match=f"{cause} is past the limit"):
            read(path)


def test_many_files_a_zip_named_nc_and_zarr_by_url(tmp_path, served):
    (parts := tmp_path / "parts").mkdir()
    CLEAN[["z"]].isel(time=slice(5)).to_netcdf(parts / "b.nc")
    CLEAN[["z"]].isel(time=slice(4, None)).to_netcdf(parts / "a.nc")
    CLEAN[["msl"]].to_netcdf(parts / "c.nc", format="NETCDF3_64BIT")
    with zipfile.ZipFile(tmp_path / "download.nc", "w") as archive:
        for file in parts.iterdir():
            archive.write(file, file.name)
    CLEAN.to_zarr(tmp_path / "store.zarr", zarr_format=2)
    for source in (parts, parts / "*.nc", tmp_path / "download.nc", tmp_path / "store.zarr", f"{served}/store.zarr"):
        np.testing.assert_array_equal(read(source), EXPECTED)
    (parts / "c.nc").write_bytes((parts / "c.nc").read_bytes()[:3000])
    with pytest.raises(InputError, match="cut short"):
        read(parts)


def test_expver_as_a_dimension():
    is_final = CLEAN.time < CLEAN.time[5]
    both = xr.concat([CLEAN.where(is_final), CLEAN.where(~is_final)], xr.DataArray([1, 5], dims="expver"))
    np.testing.assert_array_equal(read(both.transpose("time", "expver", ...)), EXPECTED)


def test_accumulations_are_summed_to_the_step_or_refused():
    hourly = waves(13, hours=1)[["msl"]].rename(msl="tp")
    hourly["tp"] = (0 * hourly.tp + xr.DataArray(np.arange(13), dims="time")).assign_attrs(units="mm")
    six = [Channel("tp", None, "m", 6)]
    np.testing.assert_allclose(
        read(hourly, six)[:, 0, 0, 0], [sum(range(end - 5, end + 1)) / 1000 for end in range(5, 13)], rtol=1e-6
    )
    sparse = hourly.isel(time=[0, 6, 12])
    with pytest.raises(InputError, match="does not say what period"):
        read(sparse, six)
    for period, cause in (("1h", "do not add up to 6 h"), ("4h", "does not add up to 6 h")):
        with pytest.raises(InputError, match=cause):
            read(sparse.assign(tp=sparse.tp.assign_attrs(accumulation_period=period)), six)
    assert read(sparse.rename(tp="total_precipitation_6hr"), six)[-1, 0, 0, 0] == pytest.approx(0.012)


def test_a_running_total_is_not_summed_again():
    rain = waves(30, hours=1).q.sel(level=850, drop=True).assign_attrs(units="m").rename("tp")
    six = [Channel("tp", None, "m", 6)]
    assert len(read(rain, six)) == 25
    with pytest.raises(InputError, match="running total"):
        read(rain.cumsum("time"), six)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (CLEAN[["z"]].sel(level=[700]), "lacks msl; z at 500, 850 hPa"),
        (CLEAN.assign(msl=CLEAN.msl / 100), "impossible in Pa"),
        (CLEAN.assign(z=CLEAN.z / 9.80665), "impossible in m"),
        ([CLEAN, CLEAN.assign(msl=CLEAN.msl + 50)], "two different msl"),
        ([CLEAN[["msl"]], CLEAN[["z"]].isel(longitude=slice(0, None, 2))], "another grid.*--regrid"),
        (CLEAN.rename(latitude="y", longitude="x"), "projected"),
        (CLEAN.convert_calendar("360_day", align_on="date"), "360_day calendar"),
        (CLEAN.assign_coords(level=("level", [0.5, 0.7, 0.85])), "model levels"),
    ],
)
def test_what_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        read(source)


@pytest.mark.parametrize(
    ("file", "name", "level", "original", "scale"),
    [
        ("era5_oldcds_pressure.nc", "t", 250, "t", 1),
        ("era5_oldcds_surface.nc", "t2m", None, "t2m", 1),
        ("era5_newcds_surface.nc", "v10", None, "v10", 1),
        ("era5_newcds_vo850_cut.nc", "vo", 850, "vo", 1),
        ("era5_msl_721x1440.nc", "msl", None, "msl", 1),
        ("era5_64x32_37levels.nc", "q", 700, "specific_humidity", 1),
        ("era5_pressure_members.grib", "z", 500, "z", 1),
        ("era5_surface.grib", "t2m", None, "t2m", 1),
        ("ncep_r2_17levels.nc", "z", 300, "HGT_2_ISBL", 9.80665),
        ("ncep_air_6h_2013-2014.zarr", "t", None, "air", 1),
        ("echam5_levels_in_pa.nc", "t", 850, "t", 1),
    ],
)
def test_real_files_agree_with_xarray_at_a_point(data, file, name, level, original, scale):
    path = data / "weather" / "formats" / file
    with open_weather(path) as weather:
        grid, times = weather.check(channels := [Channel(name, level)]), weather.times(channels)
        value = weather.read(channels, np.zeros(1, "M8[s]") if times is None else times[:1], grid)[0, 0, 2, 5]
    array = xr.open_dataset(path, **({"indexpath": ""} if file.endswith("grib") else {}))[original]
    for dim in array.dims:
        if dim.startswith("lon"):
            array = array.isel({dim: abs((array[dim] - grid.longitudes[5] + 180) % 360 - 180).argmin(dim)})
        else:
            is_level = dim.startswith(("lev", "lv", "iso", "pres"))
            wanted = grid.latitudes[2] if dim.startswith("lat") else is_level and level * (100 if dim == "lev" else 1)
            array = array.sel({dim: wanted}, method="nearest") if wanted else array.isel({dim: 0})
    assert value == pytest.approx(array.item() * scale, rel=1e-6)


def test_fields_that_share_a_grib_message_and_real_refusals(data):
    folder = data / "weather" / "formats"
    winds = read(
        folder / "gfs_2p5deg_f120.grib2", [Channel("u", 250), Channel("v", 250), Channel("u10"), Channel("v10")]
    )[0]
    assert winds[0].mean() > 10 and abs(winds[1].mean()) < 1 and not np.allclose(winds[2], winds[3])
    for file, cause in (("ifs_reduced_gaussian.grib", "reduced Gaussian"), ("cmip5_360day.nc", "360_day")):
        with pytest.raises(InputError, match=cause):
            read(folder / file)
