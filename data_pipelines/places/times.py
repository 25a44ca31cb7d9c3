"""A column of times in any spelling that has one reading."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from data_pipelines.errors import InputError
from data_pipelines.geodesy import Floats
from data_pipelines.places.options import TableOptions

_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b,?"
_OVER_12 = r"(?:1[3-9]|[23]\d)"
_EITHER_WAY = "|".join(rf"0?{number}\D0?{number}\D" for number in range(1, 13))
_UNIX = r"\d{9}(?:[.,]\d+)?|1\d{9}(?:[.,]\d+)?|1\d{12}"
_RESPELLINGS = (
    (r" ?(?:UTC|GMT)$", "Z"),
    (r" ?[AaPp][Mm]$", ""),
    (r"^((?:19|20)\d{6})(\d\d|\d{4}|\d{6})$", r"\1T\2"),
    (r"^(\d\d?[/.]\d\d?)[/.](\d\d)( |$)", r"\1/20\2\3"),
    (r"[ T](\d):", r" 0\1:"),
)
_ZONE = r"(?:\dZ|UTC|GMT|:\d\d(?:\.\d+)? ?[-+]\d\d(?::?\d\d)?)(?: \d{4})?$"
_NAMED_MONTH = r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d{4}"
_ROWS_AT_ONCE = 500_000
_DTYPE = "datetime64[us, UTC]"


def parse_times(cells: pd.Series, name: str, options: TableOptions) -> pd.Series:
    """In the options' zone, or else UTC. Times with no zone are on its clock. Empty cells give NaT."""
    zone = options.timezone or "UTC"
    if cells.dtype.kind == "M":
        return (cells.dt.tz_convert(zone) if cells.dt.tz else _on_clock(cells, zone)).dt.as_unit("us")
    texts = cells.astype(str).fillna("")
    is_day_first = _is_day_first(texts, name, options)
    parts = (texts.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(texts) or 1, _ROWS_AT_ONCE))
    return pd.concat(_times(part, name, is_day_first, zone) for part in parts)


def _times(texts: pd.Series, name: str, is_day_first: bool, zone: str) -> pd.Series:
    is_unix = texts.str.fullmatch(_UNIX)
    times = _written(texts.mask(is_unix, "") if is_unix.any() else texts, is_day_first)
    if is_unix.any():
        numbers = texts.where(is_unix).str.replace(",", ".").astype("float64[pyarrow]").astype(float)
        micros = (numbers * np.where(numbers < 1e11, 1e6, 1e3)).round().to_numpy().astype("datetime64[us]")
        times = times.mask(is_unix, pd.Series(micros, texts.index).dt.tz_localize("UTC"))
    if len(bad := texts[times.isna() & (texts != "")]):
        raise InputError(
            f"{name}: {bad.iloc[0]!r} in line {bad.index[0]} is not a time; write it as in 2020-06-30 14:05:00"
        )
    times = times.dt.tz_convert(zone)
    if zone != "UTC":
        clock = times.dt.tz_convert("UTC").dt.tz_localize(None)
        times = times.where(is_unix | texts.str.contains(_ZONE), _on_clock(clock, zone))
    return times


def clock_seconds(times: pd.Series) -> Floats:
    """Seconds since 1970 as the clocks of the times' zone count them, with NaN for NaT."""
    return (times.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def true_seconds(times: pd.Series) -> Floats:
    """Unix time, which does not jump when clocks do."""
    return clock_seconds(times.dt.tz_convert("UTC"))


def _on_clock(times: pd.Series, zone: str) -> pd.Series:
    """The hour that a clock shows twice is taken as the first."""
    return times.dt.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")


def _written(texts: pd.Series, is_day_first: bool) -> pd.Series:
    """Dates that are spelt out, with UTC for those that name no zone. Each step handles what the last one left."""
    times = _parsed(texts.where(texts.str.match(r"\d{4}[-/.]\d\d?[-/.]\d")), "ISO8601")
    if (rest := texts[times.isna() & (texts != "")]).empty:
        return times
    half_day = rest.str[-2:].str.upper()
    is_twelve_hour = half_day.isin(["AM", "PM"])
    year_first = r"\3-\2-\1" if is_day_first else r"\3-\1-\2"
    for pattern, plainer in (*_RESPELLINGS, (_YEAR_LAST, year_first)):
        if pc.any(pc.match_substring_regex(pa.array(rest), pattern)).as_py():  # far quicker than replacing nothing
            rest = rest.str.replace(pattern, plainer, regex=True)
    found = _parsed(rest.where(rest.str.match(r"\d{4}[-/.]\d\d?[-/.]\d|(?:19|20)\d{6}(?:T|$)")), "ISO8601")
    if len(named := rest[found.isna() & rest.str.contains(_NAMED_MONTH)]):
        found = found.fillna(_parsed(named, guess_datetime_format(named.iloc[0]) or "mixed"))
        found = found.fillna(_parsed(named[found.isna()], "mixed"))
    hours = (12 * (half_day == "PM") - 12 * (found.dt.hour >= 12)) * is_twelve_hour
    return times.fillna(found + pd.to_timedelta(hours, unit="h"))


def _parsed(texts: pd.Series, spelling: str) -> pd.Series:
    return pd.to_datetime(texts, format=spelling, utc=True, errors="coerce").astype(_DTYPE)


def _is_day_first(texts: pd.Series, name: str, options: TableOptions) -> bool:
    """Of dates whose year comes last. Only day-first ones are written with full stops."""
    if options.date_order or (dates := texts[texts.str.match(r"\d\d?[-/.]\d\d?[-/.]\d\d")]).empty:
        return options.date_order == "day-first"
    is_day_first = dates.str.match(rf"{_OVER_12}\D|\d\d?\.").any()
    is_month_first = dates.str.match(rf"\d\d?\D{_OVER_12}\D").any()
    if is_day_first and is_month_first:
        raise InputError(f"{name}: some dates have the day first and others the month; write them as in 2020-06-30")
    if not (is_day_first or is_month_first or dates.str.match(_EITHER_WAY).all()):
        raise InputError(
            f"{name}: dates such as {dates.iloc[0]} could have the day or the month first; "
            f"pass {options.spelt('date_order', 'day-first')} or month-first"
        )
    return bool(is_day_first)
