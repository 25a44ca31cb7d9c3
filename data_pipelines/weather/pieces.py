"""One variable of one file, not yet read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.quantities import Quantity
from data_pipelines.weather.times import Times
from data_pipelines.weather.units import Unit

type Loader = Callable[[NDArray, Sequence[int], int, int], Values]
"""From the numbers of times, levels, a member and a lead to [times, levels, H, W], as the file has them."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Attributes:
    source, name, attrs: as the user knows them.
    times: None if it holds for all times, as a mask or a climatology does. `load` then takes the times themselves.
    levels: hPa, or (None,). `level_units` is how the file counts them, and empty if the level is in the name.
    hours: what it is accumulated over: 0 if it is not, and None if the file does not say.
    leads: hours, for a forecast, whose `times` are its starts.
    chunks: the times, rows and columns that are decoded together. With several times, `load` also takes a `window`.
    """

    source: str
    name: str
    quantity: Quantity
    grid: LatLonGrid
    load: Loader
    times: Times | None
    levels: tuple[float | None, ...] = (None,)
    level_units: str = "hPa"
    attrs: Mapping[str, str] = field(default_factory=dict)
    hours: float | None = 0
    members: int = 1
    leads: tuple[float, ...] = ()
    chunks: tuple[int, ...] = (1, 1, 1)

    @cached_property
    def unit(self) -> Unit:
        return self.quantity.unit_of(self.name, self.attrs.get("units", ""))

    def read(self, times: NDArray, levels: Sequence[int], member: int, lead: int) -> Values:
        """`load` in our units, refusing values that no weather has."""
        try:
            stated = self.load(times, levels, member if self.members > 1 else 0, lead)
        except InputError:
            raise
        except Exception as error:  # each format's library has errors of its own
            raise InputError(f"{self.source}: {self.name} is damaged or cannot be fetched ({error})") from error
        _, scale, offset = self.unit
        values = np.asarray(stated if (scale, offset) == (1, 0) else stated.astype(float) * scale + offset, np.float32)
        for number, fields in zip(levels, values.swapaxes(0, 1), strict=True):
            least, most = self.quantity.limits_at(self.levels[number])
            low, high = np.fmin.reduce(fields, axis=None), np.fmax.reduce(fields, axis=None)
            if low < least or high > most or np.isinf([low, high]).any():
                units = self.attrs.get("units") or f"{self.quantity.units} (the file states no units)"
                raise InputError(
                    f"{self.source}: {self.name} runs from {(low - offset) / scale:.6g} to "
                    f"{(high - offset) / scale:.6g}, which is impossible in {units}; correct its units or missing value"
                )
        return values
