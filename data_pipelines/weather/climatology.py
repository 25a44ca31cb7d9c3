"""Mean fields by month and hour of the day, gathered a few times at once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from data_pipelines.weather.grids import Values
from data_pipelines.weather.times import Times

_MOST_VALUES = 2**27
_BLOCK_VALUES = 2**23


class Climatology:
    """Tells apart the months and the hours of `times`, as far as each has a time and they fit in half a gigabyte."""

    def __init__(self, times: Times, shape: Sequence[int]) -> None:
        dates = pd.DatetimeIndex(times)
        hours, is_whole_year = (
            sorted(set(dates.hour)),
            len(set(zip(dates.month, dates.hour, strict=True))) == 12 * dates.hour.nunique(),
        )
        self.hours = hours if len(hours) * np.prod(shape) <= _MOST_VALUES else hours[:1]
        self.months = 12 if is_whole_year and 12 * len(self.hours) * np.prod(shape) <= _MOST_VALUES else 1
        self._sums = np.zeros((self.months, len(self.hours), *shape))
        self._counts = np.zeros((self.months, len(self.hours)))

    def add(self, times: Times, values: Values) -> None:
        for date, fields in zip(pd.DatetimeIndex(times), values, strict=True):
            slot = (date.month - 1) % self.months, self.hours.index(date.hour) if len(self.hours) > 1 else 0
            self._sums[slot] += fields
            self._counts[slot] += 1

    def means(self) -> Values:
        """[months, hours, C, H, W]."""
        return (self._sums / self._counts[..., None, None, None]).astype(np.float32)


def in_blocks(times: Times, shape: Sequence[int]) -> Iterator[Times]:
    """Runs of as many times as can be held at once."""
    count = max(1, _BLOCK_VALUES // int(np.prod(shape)))
    return (times[start : start + count] for start in range(0, len(times), count))
