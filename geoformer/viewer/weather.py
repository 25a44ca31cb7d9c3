"""A forecast beside the truth, or any gridded series."""

import base64
import math
import threading
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.geodesy import wrap
from data_pipelines.weather.fields import Channel, Weather
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.maps import colour_limits
from data_pipelines.weather.times import HOUR, time_text
from geoformer.viewer.layers import MOST_LATITUDE, Layer

_READING = threading.Lock()  # HDF5 and ecCodes serve one thread at a time
_MOST_EXPORTED, _MOST_IN_SERIES = 6_000_000, 1000


class Fields(Layer):
    """A step is a forecast's lead, or a series' time. Values are in the file's units, and means over any members."""

    kind = "weather"

    def __init__(self, weather: Weather, truth: Weather | None) -> None:
        self.weather, self.truth, self.name = weather, truth, Path(weather.name).name
        pieces = [piece for piece in weather.pieces if piece.times is not None] or weather.pieces
        self.grid, self.leads = pieces[0].grid.ordered, pieces[0].leads
        self.pieces = {
            Channel(piece.quantity.name, level, hours=round(piece.hours or 0)): piece
            for piece in pieces
            for level in piece.levels
            if piece.grid.matches(self.grid)
        }
        self.channels = list(self.pieces)
        if (times := weather.times(self.channels)) is None or not len(times):
            raise InputError(f"{weather.name}: its variables share no time")
        self.times = times
        west, span = float(wrap(self.grid.longitudes[0])), float(np.ptp(self.grid.longitudes))
        south, north = np.clip(
            [self.grid.latitudes[-1], self.grid.latitudes[0]], -MOST_LATITUDE, MOST_LATITUDE
        ).tolist()
        self.bounds = (
            (-180, max(south, -70), 180, min(north, 78)) if self.grid.is_periodic else (west, south, west + span, north)
        )
        self._limits = cache(self._measure_limits)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "channels": [
                {"variable": piece.name, "level": channel.level, "units": piece.attrs.get("units", "")}
                for channel, piece in self.pieces.items()
            ],
            "times": list(map(time_text, self.times)),
            "leads": self.leads,
            "truth": self.truth and Path(self.truth.name).name,
        }

    def field(self, channel: int, start: int, step: int, stride: int = 1) -> dict[str, Any]:
        """`values` and `truth` are rows of little-endian float32 in base64. The limits are one for all steps."""
        grid = LatLonGrid(self.grid.latitudes[::stride], self.grid.longitudes[::stride])
        values, truth = (
            None if each is None else base64.b64encode(each[::stride, ::stride].astype("<f4").tobytes()).decode()
            for each in self._read(channel, start, step)
        )
        return self._limits(channel) | {
            "latitudes": grid.latitudes,
            "longitudes": grid.longitudes,
            "values": values,
            "truth": truth,
        }

    def series(self, channel: int, start: int, lon: float, lat: float) -> dict[str, Any]:
        """At the nearest point of the grid, with None for what is missing."""
        if self.steps > _MOST_IN_SERIES:
            raise InputError(f"{self.name}: has over {_MOST_IN_SERIES:,} steps, too many for a time series")
        row = np.abs(np.subtract(self.grid.latitudes, lat)).argmin()
        column = np.abs(wrap(np.subtract(self.grid.longitudes, lon))).argmin()
        pairs = [
            [
                None if each is None or np.isnan(each[row, column]) else float(each[row, column])
                for each in self._read(channel, start, step)
            ]
            for step in range(self.steps)
        ]
        return dict(zip(("values", "truth"), zip(*pairs, strict=True), strict=True))

    def snapshot(self, queries: Sequence[str]) -> dict[str, Any]:
        """Of the first start, on a grid that is thinned until the page is of a size to send."""
        count = len(self.channels) * self.steps * (1 + bool(self.truth))
        stride = math.ceil((count * math.prod(self.grid.shape) / _MOST_EXPORTED) ** 0.5)
        if stride > 1 and stride * 8 > min(self.grid.shape):
            raise InputError(f"{self.name}: has too many fields for one page; export fewer variables or times")
        frames = product(range(len(self.channels)), range(self.steps))
        return {
            f"field?channel={channel}&start=0&step={step}": self.field(channel, 0, step, stride)
            for channel, step in frames
        }

    @property
    def steps(self) -> int:
        return len(self.leads or self.times)

    def _read(self, number: int, start: int, step: int) -> tuple[Values, Values | None]:
        if number >= len(self.channels) or start >= len(self.times) or step >= self.steps:
            raise InputError(f"{self.name}: has no such channel, start or step")
        channel, piece = self.channels[number], self.pieces[self.channels[number]]
        time, lead = (self.times[[start]], step) if self.leads else (self.times[[step]], 0)
        with _READING:
            members = (self.weather.read([channel], time, self.grid, member, lead) for member in range(piece.members))
            found: list[Any] = [sum(members) / piece.members, None]
            if self.truth and (holders := self.truth.holders(channel)) and holders[0].grid.covers(self.grid):
                valid = time + self.leads[step] * HOUR
                held = self.truth.times([channel])
                if held is not None and valid[0] in held:
                    found[1] = self.truth.read([channel], valid, self.grid)
        values, truth = (
            None if each is None else (each[0, 0] - piece.unit.offset) / piece.unit.scale for each in found
        )
        assert values is not None
        return values, truth

    def _measure_limits(self, channel: int) -> dict[str, Any]:
        pairs = [self._read(channel, 0, step) for step in {0, self.steps // 2, self.steps - 1}]
        errors = [np.abs(values - truth) for values, truth in pairs if truth is not None]
        limits = colour_limits(np.stack([values for values, _ in pairs]))
        return {
            "limits": limits,
            "error_limit": colour_limits(np.stack(errors))[1] if errors else (limits[1] - limits[0]) / 4,
        }
