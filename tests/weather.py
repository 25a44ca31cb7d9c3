"""Made-up weather, in which waves travel east."""

from importlib import resources

import numpy as np
import xarray as xr

STORM = str(resources.files("geoformer") / "samples" / "storm.nc")
LEVELS = [500, 700, 850]
TINY = {"widths": [16, 16], "heads": [2, 2], "depths": [2, 1, 0, 1], "patch": [2, 2, 2], "window": [2, 2, 4]}


def waves(count=60, start="2020-01-01", hours=6):
    """Global, 9 x 16, as new CDS files are. `sst` is missing over a patch of land."""
    times = np.datetime64(start, "ns") + np.arange(count) * np.timedelta64(hours, "h")
    coords = {"time": times, "level": LEVELS, "latitude": np.linspace(90, -90, 9), "longitude": np.arange(16) * 22.5}
    axes = xr.Dataset(coords=coords)
    days = (axes.time - np.datetime64("2020-01-01")) / np.timedelta64(1, "D")
    wave = np.sin(np.radians(2 * axes.longitude + axes.latitude) - 2.9 * days) * np.cos(np.radians(axes.latitude))
    land = (abs(axes.latitude) < 30) & (axes.longitude < 50)
    fields = {
        "z": (7400 * np.log(1013 / axes.level) * 9.80665 + 900 * wave, "m**2 s**-2"),
        "q": ((0.004 * wave).clip(min=0) * axes.level / 850, "kg kg**-1"),
        "msl": (101_000 + 1500 * wave, "Pa"),
        "sst": ((290 + wave).where(~land), "K"),
    }
    variables = {name: values.astype("f4").assign_attrs(units=units) for name, (values, units) in fields.items()}
    dataset = xr.Dataset(variables).transpose("time", "level", "latitude", "longitude")
    dataset["level"].attrs["units"] = "hPa"
    return dataset


def in_other_words(dataset):
    """The same weather in NCEP's names and units, with every axis in another order."""
    other = dataset.assign(z=dataset.z.astype(float) / 9.80665, msl=dataset.msl.astype(float) / 100)
    other.z.attrs["units"], other.msl.attrs["units"] = "gpm", "mb"
    other = other.assign_coords(longitude=(other.longitude + 180) % 360 - 180, level=other.level * 100)
    other["level"].attrs["units"] = "Pa"
    other = other.sortby(["longitude", "latitude"]).isel(level=[2, 0, 1], time=slice(None, None, -1))
    names = {"z": "HGT", "msl": "slp", "q": "shum", "latitude": "lat", "longitude": "lon", "level": "plev"}
    return other.transpose("longitude", "time", "latitude", "level").rename(names)


def config_for(files, steps=4, **data):
    training = {"epochs": 1, "steps": steps, "batch_size": 4, "learning_rate": 0.01}
    return {"task": "weather", "data": {"files": str(files)} | data, "model": TINY, "training": training}
