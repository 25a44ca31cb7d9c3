"""Mean fields by month and hour of the day, gathered a few times at once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from data_pipelines.weather.grids import Values
from data_pipelines.weather.times import Times

_MOST_VALUES = 2**27
_BLOCK_VALUES = 2**23


class Climatology:
    """Tells apart the months and the hours of `times`, as far as each has a time and they fit in half a gigabyte."""

    def __init__(self, times: Times, shape: Sequence[int]) -> None:
        dates = pd.DatetimeIndex(times)
        hours = sorted(set(dates.hour))
        is_whole_year = len(set(zip(dates.month, dates.hour, strict=True))) == 12 * len(hours)
        self.hours = hours if len(hours) * np.prod(shape) <= _MOST_VALUES else hours[:1]
        self.months = 12 if is_whole_year and 12 * len(self.hours) * np.prod(shape) <= _MOST_VALUES else 1
        self._sums = np.zeros((self.months, len(self.hours), *shape))
        self._counts = np.zeros((self.months, len(self.hours)))

    def add(self, times: Times, values: Values) -> None:
        dates = pd.DatetimeIndex(times)
        slots = zip((dates.month - 1) % self.months, hour_slots(dates.hour, self.hours), strict=True)
        for slot, fields in zip(slots, values, strict=True):
            self._sums[slot] += fields
            self._counts[slot] += 1

    def means(self) -> Values:
        """[months, hours, C, H, W]."""
        return (self._sums / self._counts[..., None, None, None]).astype(np.float32)


def hour_slots(wanted: ArrayLike, hours: Sequence[int]) -> NDArray[np.intp]:
    """For each `wanted` hour of the day, the position of the nearest of a climatology's `hours`."""
    return np.abs((np.asarray(wanted)[..., None] - np.asarray(hours) + 12) % 24 - 12).argmin(axis=-1)


def in_blocks(times: Times, shape: Sequence[int]) -> Iterator[Times]:
    """Runs of as many times as can be held at once."""
    count = max(1, _BLOCK_VALUES // int(np.prod(shape)))
    return (times[start : start + count] for start in range(0, len(times), count))
