"""Readings at even steps: from sensor tables, or from tracks counted into units."""

import numpy as np
import pandas as pd

from data_pipelines.errors import InputError
from data_pipelines.places.drops import Drops
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source, Sources, each_source, name_of
from data_pipelines.places.times import true_seconds
from data_pipelines.places.units import Units
from data_pipelines.tables import GAPS

MOST_READINGS = 200_000_000


def read_sensors(sources: Sources, options: TableOptions | None = None, step: int | None = None) -> pd.DataFrame:
    """A column for each sensor and a row for each step, with NaN for missing readings.

    A file has a column for each sensor, or a row for each reading. Readings go to the nearest step, of `step` seconds
    or else the usual one, and several in one step are averaged.
    """
    drops = Drops(name_of(sources))
    rows = pd.concat([_read(each, options or TableOptions(), drops) for each in each_source(sources)])
    if rows.empty or rows.isna().all(axis=None):
        raise InputError(f"{drops.name}: has no readings")
    seconds = true_seconds(rows.index.to_series())
    if not len(gaps := np.diff(np.unique(seconds.round()))):
        raise InputError(f"{drops.name}: has readings at only one time")
    step = step or _usual_step(rows, seconds, gaps)
    # The steps keep to the clock unless the readings plainly do not, as with days that start at local midnight.
    phase = np.angle(np.exp(2j * np.pi * seconds / step).mean()) / (2 * np.pi) * step
    offset = round(float(phase) / min(step, 60)) * min(step, 60)
    slots = ((seconds - offset) / step).round().astype(np.int64)
    times = _steps(slots, step, offset, rows.shape[1], rows.index.tz, drops.name)
    readings = rows.groupby(slots - slots.min()).mean().reindex(range(len(times))).set_axis(times)
    return drops.finish(readings.astype(np.float32))


def count_tracks(points: pd.DataFrame, units: Units, step: int, options: TableOptions | None = None) -> pd.DataFrame:
    """As `read_sensors` gives: how many tracks are in each unit during each step of `step` seconds."""
    if (points := points[points["time"].notna()]).empty:
        raise InputError("the tracks have no times, so they cannot be counted into steps")
    slots = (true_seconds(points["time"]) // step).astype(np.int64)
    times = _steps(slots, step, 0, len(units), points["time"].dt.tz, "the tracks")
    unit = units.locate(points["lon"].to_numpy(), points["lat"].to_numpy(), "the tracks", options)
    cells = pd.DataFrame({"cell": (slots - slots.min()) * len(units) + unit, "track": points["track"].cat.codes})
    counts = np.bincount(cells[unit >= 0].drop_duplicates()["cell"], minlength=len(times) * len(units))
    return pd.DataFrame(counts.reshape(len(times), -1), times, units.ids, np.float32)


def _usual_step(rows: pd.DataFrame, seconds: np.ndarray, gaps: np.ndarray) -> int:
    """From the sensor with the most readings, as sensors may report at different moments."""
    own = np.diff(np.unique(seconds[rows.iloc[:, rows.count().argmax()].notna().to_numpy()].round()))
    median = float(np.quantile(own if len(own) else gaps, 0.5, method="lower"))
    return round(median / 60) * 60 if median > 100 else round(median)


def _steps(slots: np.ndarray, step: int, offset: int, width: int, zone: object, name: str) -> pd.DatetimeIndex:
    first, last = pd.to_datetime([slots.min() * step + offset, slots.max() * step + offset], unit="s", utc=True)
    if (np.ptp(slots) + 1) * width > MOST_READINGS:
        raise InputError(
            f"{name}: {width:,} series from {first:%Y-%m-%d} to {last:%Y-%m-%d} at steps of {step} s are over "
            f"{MOST_READINGS:,} readings; is a date wrong?"
        )
    return pd.date_range(first, last, freq=f"{step}s", name="time", unit="us").tz_convert(zone)


def _read(source: Source, options: TableOptions, drops: Drops) -> pd.DataFrame:
    records = Records.open(source, ("time",), options)
    table, times = records.table, records.times()
    if records.find("sensor"):
        rows = pd.DataFrame(
            {"time": times, "sensor": records.texts("sensor"), "value": table.numbers(records.key("value"), gaps=GAPS)}
        )
        rows = drops.without(rows, rows["time"].isna() | (rows["sensor"] == ""), "readings with no time or sensor")
        if rows["time"].nunique() * rows["sensor"].nunique() > MOST_READINGS:
            raise InputError(f"{table.name}: its sensors report at too many different moments; round the times")
        wide = rows.groupby(["time", "sensor"])["value"].mean().unstack()
        return wide[rows["sensor"].unique()].rename_axis(columns=None)
    if not (keys := table.numeric_keys([records.key("time"), "date"])):
        raise InputError(f"{table.name}: needs a column for each sensor beside the time")
    rows = pd.DataFrame(table.matrix(keys), pd.Index(times, name="time"), [table.titles.get(key, key) for key in keys])
    return drops.without(rows, times.isna(), "rows with no time")
