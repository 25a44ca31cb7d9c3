"""Readings, and windows of them as batches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from data_pipelines.places.times import clock_seconds
from geoformer.jobs.places.flows.model import FlowConfig
from geoformer.runtime.tasks import Batch
from geoformer.waves import DAY, is_weekend

type Readings = NDArray[np.float32]

_SMOOTHING = 900  # seconds
_PRIOR = 0.01  # the weight, in readings, of a coarser mean where a finer one has little


@dataclass(frozen=True)
class Series:
    """`values` and `usual` are [steps, sensors], and `seconds` each step's clock time."""

    values: Readings
    usual: Readings
    seconds: NDArray[np.float64]

    @classmethod
    def of(cls, readings: pd.DataFrame, usual: Readings) -> Series:
        """`usual` is [weekday and weekend, slots, sensors]."""
        seconds = clock_seconds(readings.index.to_series())
        return cls(readings.to_numpy(np.float32), usual[_weekend(seconds), _slots(seconds, usual.shape[1])], seconds)

    def batch(self, starts: NDArray[np.intp], config: FlowConfig) -> Batch:
        steps = starts[:, None] + np.arange(config.past + config.future)
        past, future = torch.from_numpy(self.values[steps]).mT.split([config.past, config.future], dim=2)
        seconds = torch.from_numpy(self.seconds[starts + config.past - 1])
        return {"past": past, "future": future, "usual": torch.from_numpy(self.usual[steps]).mT, "seconds": seconds}


def usual_days(readings: pd.DataFrame, config: FlowConfig) -> tuple[Readings, Series]:
    """The mean weekday and weekend day, and the readings beside such means that leave their own day out.

    With its own day in the mean, a training window would show the model a part of its answer.
    """
    values, seconds = readings.to_numpy(np.float32), clock_seconds(readings.index.to_series())
    days, day = np.unique(seconds // DAY, return_inverse=True)
    slot, kinds = _slots(seconds, config.slots), _weekend(days * DAY)
    cube = np.full((len(days), config.slots, values.shape[1]), np.nan, np.float32)
    cube[day, slot] = values
    sums, counts = (
        gaussian_filter1d(each.astype(np.float32), max(_SMOOTHING / config.step_seconds, 0.1), axis=1)
        for each in (np.nan_to_num(cube), np.isfinite(cube))
    )
    sum_by_kind, count_by_kind = (
        np.stack([each[kinds == kind].sum(axis=0) for kind in (0, 1)]) for each in (sums, counts)
    )
    overall = readings.mean().fillna(np.nanmean(values)).to_numpy(np.float32)

    def means(kind: NDArray[np.intp], own_sums: Readings | float, own_counts: Readings | float) -> Readings:
        def shrunk(total: Readings, count: Readings, prior: Readings) -> Readings:
            return prior + (total - own_sums - (count - own_counts) * prior) / ((count - own_counts).clip(0) + _PRIOR)

        any_day = shrunk(sum_by_kind.sum(axis=0), count_by_kind.sum(axis=0), overall)
        return shrunk(sum_by_kind[kind], count_by_kind[kind], any_day)

    return means(np.arange(2), 0, 0), Series(values, means(kinds, sums, counts)[day, slot], seconds)


def _weekend(seconds: NDArray[np.float64]) -> NDArray[np.intp]:
    return is_weekend(torch.from_numpy(seconds)).long().numpy()


def _slots(seconds: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    return (seconds % DAY * count // DAY).astype(np.intp)
