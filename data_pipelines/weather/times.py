"""Times and lengths of time as users write them. Times are UTC, and lengths are hours."""

import re
import warnings
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data_pipelines.dates import Period
from data_pipelines.errors import InputError

type Times = NDArray[np.datetime64]
type Moment = str | date | np.datetime64
type Duration = str | float | timedelta | np.timedelta64

HOUR = np.timedelta64(3600, "s")


def parse_hours(value: Duration) -> int:
    """Whole hours from 120, 120h, 5d, 5 days or a timedelta."""
    try:
        is_number = re.fullmatch(r"\d+\.?\d*", text := str(value).strip())
        with warnings.catch_warnings(action="ignore"):  # pandas would rather have 5D than 5d
            hours = float(text) if is_number else pd.Timedelta(text.lower() if isinstance(value, str) else value) / HOUR
    except ValueError, OverflowError:
        hours = 0
    if not hours >= 1 or hours % 1:
        raise InputError(f"{value!r} is not a length of time in whole hours, as in 6h, 120h or 5d")
    return int(hours)


def parse_time(value: Moment) -> np.datetime64:
    """A date means its midnight. A time with a zone is converted."""
    text = str(value).strip()
    try:
        if not re.match(r"\d{4}([-/.]\d\d?[-/.]\d|\d{4})", text):  # any other order has two readings
            raise ValueError(text)
        stamp = pd.Timestamp(re.sub(r"^(\d{8})(\d\d)$", r"\1T\2", text))
    except ValueError:
        raise InputError(f"{text!r} is not a time: write the year first, as in 2026-02-01T12") from None
    return stamp.to_datetime64().astype("datetime64[s]")


def within(times: Times, period: Period) -> NDArray[np.bool_]:
    days = times.astype("datetime64[D]")
    return (days >= np.datetime64(period.first)) & (days <= np.datetime64(period.last))


def times_named(text: str, times: Times) -> Times:
    """Those of `times` that are the time `text`, or in `START..END` of times or of whole days."""
    first, is_period, last = text.partition("..")
    if is_period and not re.search(r"\d[T ]\d|\d{10}", text):
        return times[within(times, Period.parse(text))]
    start = parse_time(first) if first else times.min()
    end = start if not is_period else parse_time(last) if last else times.max()
    return times[(times >= start) & (times <= end)]


def time_text(time: np.datetime64) -> str:
    return str(np.datetime_as_string(time, unit="m"))


def span_text(times: Times) -> str:
    """Of sorted times."""
    if len(times) < 2:
        return time_text(times[0]) if len(times) else "no time"
    return f"{len(times):,} times from {time_text(times[0])} to {time_text(times[-1])}"
