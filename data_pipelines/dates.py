"""Dates in metadata, file names and filters."""

import calendar
import re
from dataclasses import dataclass
from datetime import date

from data_pipelines.errors import InputError

# Only year-first spellings, which have one reading. A compact date may run on into a time of day.
_DATE = re.compile(r"(?<!\d)(19[3-9]\d|20\d\d)([-_:./]?)(\d\d)\2(\d\d)(?:\d{6})?(?!\d)")
_PERIOD = re.compile(r"(\d{4})(?:[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?)?")


def find_date(text: str) -> date | None:
    """The first year-first date in `text` that exists and is not in the future."""
    for year, _, month, day in _DATE.findall(text):
        try:
            if (found := date(int(year), int(month), int(day))) <= date.today():
                return found
        except ValueError:
            continue
    return None


@dataclass(frozen=True)
class Period:
    """The days from `first` to `last`, both included."""

    first: date
    last: date

    @classmethod
    def parse(cls, value: str | date) -> Period:
        """A year, month or day (2020, 2020-06, 2020-06-30), or `START..END` of those with either end left open."""
        text = value.strftime("%Y-%m-%d") if isinstance(value, date) else str(value).strip()
        ends = re.split(r"/?\.\./?|/(?=\d{4})", text)
        try:
            start, end = ends * 2 if len(ends) == 1 else ends
            period = cls(_days(start)[0] if start else date.min, _days(end)[1] if end else date.max)
        except ValueError:
            raise InputError(
                f"{text!r} is not a date: write the year first, as in 2020, 2020-06-30 or 2020-06..2020-08"
            ) from None
        if period.first > period.last:
            raise InputError(f"the period {text} ends before it starts")
        return period


def _days(text: str) -> tuple[date, date]:
    if not (match := _PERIOD.fullmatch(text.strip())):
        raise ValueError(text)
    year, month, day = match.groups()
    first = date(int(year), int(month or 1), int(day or 1))
    last_month = int(month or 12)
    return first, date(first.year, last_month, int(day or calendar.monthrange(first.year, last_month)[1]))
