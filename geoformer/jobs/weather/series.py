"""A model's fields out of users' files, checked for holes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_pipelines.errors import InputError
from data_pipelines.weather.fields import Weather, channels_text
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.times import HOUR, Times, time_text
from geoformer.jobs.weather.domain import Map
from geoformer.jobs.weather.settings import channels_of
from geoformer.tokenizers.fields import Lattice

_CACHED_VALUES = 2**27


class Series:
    """The `maps` of `weather` on `grid`. Cells may be missing only where `mask` [C, H, W] is true, once that is set."""

    def __init__(self, weather: Weather, maps: Sequence[Map], grid: LatLonGrid | None, regrid: bool) -> None:
        self.weather, self.channels = weather, channels_of(list(maps))
        self.grid = weather.check(self.channels, grid, regrid)
        pieces = [piece for channel in self.channels for piece in weather.holders(channel)]
        if forecast := next((piece for piece in pieces if any(piece.leads)), None):
            raise InputError(f"{forecast.source}: is a forecast; to use it as a state, select one lead_time")
        self.times, self.members = weather.times(self.channels), max(piece.members for piece in pieces)
        self.shape = len(maps), *self.grid.shape
        self.mask: NDArray[np.bool_] | None = None
        self.at = lru_cache(maxsize=_CACHED_VALUES // int(np.prod(self.shape)))(
            lambda time: self.read(np.array([time]))[0]
        )

    def read(self, times: Times, member: int = 0) -> Values:
        """[times, C, H, W]."""
        values = self.weather.read(self.channels, times, self.grid, member)
        if self.mask is not None and (holes := np.isnan(values) & ~self.mask).any():
            time, number = np.argwhere(holes.any(axis=(2, 3)))[0]
            raise InputError(
                f"{self.weather.name}: {channels_text([self.channels[number]])} has {holes[time, number].sum():,} "
                f"missing values (NaN) at {time_text(times[time])}, in cells that are not always missing"
            )
        return values


def grid_of(lattice: Lattice) -> LatLonGrid:
    return LatLonGrid(lattice.latitudes, lattice.longitudes)


def as_hours(times: Times) -> Tensor:
    """As the model counts time."""
    return torch.from_numpy((times - np.datetime64(0, "s")) / HOUR)


def starts_with(times: Times, offsets: Sequence[int]) -> Times:
    """Those of `times` from which every one of `offsets`, in hours, leads to another."""
    return times[np.all([np.isin(times + offset * HOUR, times) for offset in offsets], axis=0)]
