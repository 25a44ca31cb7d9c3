"""What a model is told about its training period: the climate, and how anomalies spread and fade."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from data_pipelines.errors import InputError
from data_pipelines.weather.climatology import Climatology, hour_slots, in_blocks
from data_pipelines.weather.fields import channels_text
from data_pipelines.weather.grids import Values
from data_pipelines.weather.times import HOUR, Times
from geoformer.jobs.weather.domain import WHOLE_YEAR
from geoformer.jobs.weather.model import WeatherConfig
from geoformer.jobs.weather.series import Series, starts_with
from geoformer.runtime.progress import progress_bar

_MOST_TIMES, _MOST_VALUES = 4096, 2**33
_MOST_MEMORY = 0.999
_SEASON_GAP = 31  # days


@dataclass(frozen=True)
class Statistics:
    """The `hours` of the climatology, and the model's `buffers` by name."""

    hours: tuple[int, ...]
    buffers: dict[str, Values]


def measure(series: Series, train: Times, config: WeatherConfig, progress: bool) -> Statistics:
    """From a sample of the times, if there are very many. It sets the series' mask."""
    random, size = np.random.default_rng(0), int(np.prod(series.shape))
    sample = np.sort(random.permutation(train)[: np.clip(_MOST_VALUES // size, 64, _MOST_TIMES)])
    series.mask = np.all([np.isnan(series.read(time[None])[0]) for time in random.choice(sample, 8)], axis=0)
    if empty := [channel for channel, mask in zip(series.channels, series.mask, strict=True) if mask.all()]:
        raise InputError(f"{series.weather.name}: {channels_text(empty)} has only missing values (NaN)")
    climatology = Climatology(sample, series.shape)
    with progress_bar("Measuring the climate", len(sample), progress) as advance:
        for times in in_blocks(sample, series.shape):
            climatology.add(times, series.read(times))
            advance(len(times))
    monthly = np.where(series.mask, np.float32("nan"), climatology.means())
    mean, areas = monthly.mean(axis=0), series.grid.areas

    def anomaly(time: np.datetime64) -> Values:
        return np.nan_to_num(series.at(time) - mean[hour_slots(pd.Timestamp(time).hour, climatology.hours)])

    leads = sorted({0} | {step + offset for step in config.steps for offset in config.offsets if step + offset > 0})
    products = np.zeros((max(config.steps) // config.shortest + 1, 2, len(series.channels)))
    for lead in leads:
        starts = random.permutation(starts_with(train, [lead]))[: int(np.clip(len(sample) // 8, 16, 256))]
        for start in starts:
            before, after = anomaly(start), anomaly(start + lead * HOUR)
            squares = np.stack([2 * before * after, before**2 + after**2]).mean(axis=-1, dtype=float)
            products[lead // config.shortest] += squares @ areas / 2 / len(starts)
    spreads = np.sqrt(products[0, 1] / ((~series.mask).mean(axis=-1) @ areas))
    memory = np.divide(products[:, 0], products[:, 1], out=np.zeros_like(products[:, 0]), where=products[:, 1] > 0)
    buffers = {"mean": mean, "spreads": np.where(spreads > 0, spreads, 1), "memory": memory.clip(0, _MOST_MEMORY)}
    return Statistics(tuple(climatology.hours), buffers | ({"monthly": monthly} if len(monthly) > 1 else {}))


def seasons_of(times: Times, earlier: tuple[tuple[int, int], ...] = ()) -> tuple[tuple[int, int], ...]:
    """Stretches of days of the year that hold `times` and the `earlier` stretches."""
    stretches = (range(first, last + 1) for first, last in earlier)
    days = np.unique(np.concatenate([pd.DatetimeIndex(times).day_of_year, *stretches]))
    if np.diff(days, append=days[0] + 366).max() <= _SEASON_GAP:
        return WHOLE_YEAR
    return tuple((int(run[0]), int(run[-1])) for run in np.split(days, np.flatnonzero(np.diff(days) > _SEASON_GAP) + 1))
