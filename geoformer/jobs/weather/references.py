"""What a forecast is set beside: a model's climatology, or one from a user's files."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from data_pipelines.errors import InputError
from data_pipelines.weather.climatology import Climatology, hour_slots, in_blocks
from data_pipelines.weather.fields import Channel, Weather
from data_pipelines.weather.grids import LatLonGrid
from data_pipelines.weather.times import Times, span_text
from data_pipelines.weather.units import Unit
from data_pipelines.weather.writing import Layout, Output


def plain_layout(channels: Sequence[Channel], grid: LatLonGrid) -> Layout:
    """Our own names, units and order."""
    levels = sorted({channel.level for channel in channels if channel.level})
    outputs: dict[str, Output] = {}
    for number, channel in enumerate(channels):
        attrs = {"units": channel.units} | ({"accumulation_period": f"{channel.hours}h"} if channel.hours else {})
        output = outputs.setdefault(channel.name, Output(channel.name, {}, Unit(channel.units), attrs))
        output.channels[channel.level] = number
    return Layout(list(outputs.values()), grid, grid, levels, "hPa")


def climatology_for(times: Times, means: np.ndarray, hours: Sequence[int], layout: Layout) -> xr.Dataset:
    """The months and hours of `times`, out of `means` [12 or 1, hours, C, H, W]. The nearest hour stands in."""
    dates = pd.DatetimeIndex(times)
    wanted = {"month": np.unique(dates.month), "hour": np.unique(dates.hour)}
    slots = {"month": wanted["month"] - 1, "hour": hour_slots(wanted["hour"], hours)}
    # What is not told apart is stored once.
    kept = [name for name, count in zip(slots, means.shape, strict=False) if count > 1]
    chosen = means[np.ix_(*(slots[name] if name in kept else [0] for name in slots))]
    axes = {name: wanted[name] for name in kept}
    return layout.dataset(chosen.reshape(*map(len, axes.values()), *means.shape[2:]), **axes)


def climatology_of_series(
    weather: Weather, channels: Sequence[Channel], grid: LatLonGrid, verified: Times
) -> xr.Dataset:
    """The mean of the times of `weather` that lie outside the period of the `verified` ones."""
    held = weather.times(channels)
    times = held[(held < verified.min()) | (held > verified.max())] if held is not None else verified[:0]
    if not len(times):
        raise InputError(
            f"{weather.name}: a climatology needs times outside those that are verified, {span_text(verified)}"
        )
    climatology = Climatology(times, shape := (len(channels), *grid.shape))
    for block in in_blocks(times, shape):
        climatology.add(block, weather.read(channels, block, grid))
    return climatology_for(verified, climatology.means(), climatology.hours, plain_layout(channels, grid))
