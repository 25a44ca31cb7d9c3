"""Weather from any number of files, read by meaning, time and grid."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from textwrap import shorten

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.weather.files import Sources, find_pieces
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.pieces import Piece
from data_pipelines.weather.slabs import Slabs
from data_pipelines.weather.times import HOUR, Times, span_text, time_text

_PACKING_ERROR = 2e-3  # of a field's range
_RUNNING_TIMES = 24


@dataclass(frozen=True)
class Channel:
    """One map: a quantity on a level in hPa or on none, in `units`, and summed over the last `hours` unless 0."""

    name: str
    level: float | None = None
    units: str = ""
    hours: int = 0


class Weather:
    """`skipped` says why variables of the files are not among the `pieces`."""

    def __init__(self, sources: Sources, scratch: Path, group: str | None = None) -> None:
        found = list(find_pieces(sources, scratch, group))
        slabs = Slabs(scratch)
        self.pieces = [slabs.quickened(each) for each in found if isinstance(each, Piece)]
        self.skipped = [each for each in found if isinstance(each, InputError)]
        if not self.pieces:
            raise self.skipped[0] if self.skipped else InputError(f"{sources}: holds no gridded weather")
        first, *others = dict.fromkeys(piece.source for piece in self.pieces)
        self.name = f"{first} and {len(others)} more" if others else first
        self._holders: dict[tuple[str, float | None], list[Piece]] = defaultdict(list)
        for piece in self.pieces:
            for level in piece.levels:
                self._holders[piece.quantity.name, level].append(piece)

    def levels_of(self, name: str) -> list[float | None]:
        return sorted((level for each, level in self._holders if each == name), key=lambda level: level or np.inf)

    def holders(self, channel: Channel) -> list[Piece]:
        """The pieces that have it. Of accumulations, those with the longest period that adds up to the channel's."""
        pieces = self._holders.get((channel.name, channel.level), [])
        periods = [piece.hours for piece in pieces if piece.hours and not channel.hours % piece.hours]
        return [piece for piece in pieces if piece.hours == max(periods)] if channel.hours and periods else pieces

    def check(self, channels: Sequence[Channel], grid: LatLonGrid | None = None, regrid: bool = False) -> LatLonGrid:
        """Refuse channels that are missing, in other units or off the grid. The grid is the first's unless given."""
        if missing := [channel for channel in channels if not self.holders(channel)]:
            names = {channel.name for channel in missing}
            held = dict.fromkeys(Channel(name, level if name in names else None) for name, level in self._holders)
            reason = f"; {self.skipped[0]}" if self.skipped else ""
            raise InputError(
                f"{self.name}: lacks {channels_text(missing)}. It has {shorten(channels_text(list(held)), 300)}{reason}"
            )
        grid = grid or self.holders(channels[0])[0].grid.ordered
        for channel in channels:
            for piece in self.holders(channel):
                _check_piece(piece, channel, grid, regrid)
        return grid

    def times(self, channels: Sequence[Channel]) -> Times | None:
        """Sorted, those at which every channel can be read; None if they hold for all times."""
        known = [times for channel in channels if (times := self._times(channel)) is not None]
        return reduce(np.intersect1d, known) if known else None

    def _times(self, channel: Channel) -> Times | None:
        pieces = self.holders(channel)
        if not (dated := [piece.times for piece in pieces if piece.times is not None]):
            return None
        times = np.unique(np.concatenate(dated))
        whole = times[np.all([np.isin(times - back, times) for back in _parts(pieces[0], channel)], axis=0)]
        if len(times) and not len(whole):
            raise InputError(
                f"{self.name}: {pieces[0].name} is accumulated over {pieces[0].hours:g} h, and its "
                f"{span_text(times)} do not add up to {channel.hours} h"
            )
        return whole

    def read(
        self, channels: Sequence[Channel], times: Times, grid: LatLonGrid, member: int = 0, lead: int = 0
    ) -> Values:
        """[times, channels, H, W] on `grid`, with NaN where values are missing. `lead` numbers a forecast's leads."""
        values = np.empty((len(times), len(channels), *grid.shape), np.float32)
        together = defaultdict(list)  # a variable's levels are read at once, since files store them in one chunk
        for number, channel in enumerate(channels):
            together[tuple(self.holders(channel))].append(number)
        for pieces, numbers in together.items():
            levels = [channels[number].level for number in numbers]
            parts = (
                self._read(pieces, levels, times - back, grid, member, lead)
                for back in _parts(pieces[0], channels[numbers[0]])
            )
            values[:, numbers] = reduce(np.add, parts)
        return values

    def _read(
        self,
        pieces: Sequence[Piece],
        levels: list[float | None],
        times: Times,
        grid: LatLonGrid,
        member: int,
        lead: int,
    ) -> Values:
        """A time that is held twice must be the same both times."""
        values, origins = np.empty((len(times), len(levels), *grid.shape), np.float32), dict[int, str]()
        rows: np.ndarray
        for piece in pieces:
            if piece.times is None:
                rows, slots = times, np.arange(len(times))
            else:
                rows = np.flatnonzero(np.isin(piece.times, times))
                held, slots = np.nonzero(piece.times[rows, None] == times)
                rows = rows[held]
            if not len(rows):
                continue
            fields = piece.read(rows, [piece.levels.index(level) for level in levels], member, lead)
            for slot, field in zip(slots.tolist(), piece.grid.sampled(fields, grid), strict=True):
                if slot not in origins:
                    values[slot], origins[slot] = field, piece.source
                elif np.nanmax(np.abs(field - values[slot])) > _PACKING_ERROR * (np.nanmax(field) - np.nanmin(field)):
                    places = " and ".join(dict.fromkeys([origins[slot], piece.source]))
                    raise InputError(f"{places}: two different {piece.name} for {time_text(times[slot])}; keep one")
        if lacking := [time for slot, time in enumerate(times) if slot not in origins]:
            raise InputError(f"{self.name}: has no {pieces[0].name} for {time_text(lacking[0])}")
        return values


@contextmanager
def open_weather(sources: Sources, group: str | None = None) -> Iterator[Weather]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield Weather(sources, Path(scratch), group)


def channels_text(channels: Sequence[Channel]) -> str:
    """As in `msl; z at 500, 850 hPa`."""
    levels = defaultdict(list)
    for channel in channels:
        levels[channel.name, channel.level is None].append(f"{channel.level or 0:g}")
    return "; ".join(name if flat else f"{name} at {', '.join(each)} hPa" for (name, flat), each in levels.items())


def _parts(piece: Piece, channel: Channel) -> list[np.timedelta64]:
    """How long before a time each of the values that add up to the channel is."""
    hours = np.arange(0, channel.hours, piece.hours) if channel.hours and piece.hours else [0]
    return [each * HOUR for each in hours]


def _check_piece(piece: Piece, channel: Channel, grid: LatLonGrid, regrid: bool) -> None:
    subject = f"{piece.source}: {piece.name}"
    if channel.units and piece.unit.base not in (channel.units, ""):
        raise InputError(f"{subject} is in {piece.attrs['units']}, which does not convert to {channel.units}")
    if channel.hours and piece.times is not None and (not piece.hours or channel.hours % piece.hours):
        raise InputError(
            f"{subject} is accumulated over {piece.hours:g} h, which does not add up to {channel.hours} h"
            if piece.hours
            else f"{subject} does not say what period it is accumulated over; give it an attribute such as "
            "accumulation_period = '6h', or use hourly data"
        )
    if channel.hours and _is_running_total(piece):
        raise InputError(f"{subject} is a running total, as in ERA5-Land; subtract each time from the next")
    if not piece.grid.matches(grid):
        if not piece.grid.covers(grid):
            raise InputError(f"{subject} is on another grid ({piece.grid}), too small to regrid to {grid}")
        if not regrid:
            raise InputError(
                f"{subject} is on another grid ({piece.grid}) than {grid}; "
                "--regrid (in a config, data.regrid) interpolates it"
            )


def _is_running_total(piece: Piece) -> bool:
    """Rain that is counted by the hour lets up somewhere nearly every hour. A running total does once a day."""
    if piece.hours != 1 or piece.times is None or len(piece.times) < _RUNNING_TIMES:
        return False
    changes = np.nan_to_num(np.diff(piece.read(piece.times.argsort()[:_RUNNING_TIMES], [0], 0, 0), axis=0))
    noise = _PACKING_ERROR * np.abs(changes).max()
    falls, rises = ((each > noise).any(axis=(1, 2, 3)).sum() for each in (-changes, changes))
    return bool(piece.quantity.accumulated and falls <= 1 and rises > _RUNNING_TIMES / 2)
