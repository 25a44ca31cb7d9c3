"""What is understood of weather files, in plain facts and in maps."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from data_pipelines.atomic import StrPath
from data_pipelines.figures import saved_figure
from data_pipelines.weather.fields import Channel, Weather
from data_pipelines.weather.maps import colour_limits, draw_field, map_height
from data_pipelines.weather.pieces import Piece
from data_pipelines.weather.times import HOUR, span_text

_MOST_PANELS = 6


def describe_weather(weather: Weather) -> dict[str, Any]:
    """No values are read."""
    pieces = weather.pieces
    times = np.unique(
        np.concatenate([np.array([], "M8[s]"), *(each.times for each in pieces if each.times is not None)])
    )
    intervals = np.diff(times) / HOUR
    facts: dict[str, Any] = {
        "name": weather.name,
        "grid": list(
            dict.fromkeys(f"{each.grid} ({'global' if each.grid.is_periodic else 'regional'})" for each in pieces)
        ),
        "times": span_text(times),
    }
    if len(intervals):
        facts |= {"interval (h)": intervals.min().item(), "gaps": (intervals > intervals.min()).sum().item()}
    extras = {
        "members": max((each.members for each in pieces if each.members > 1), default=None),
        "leads (h)": [f"{lead:g}" for lead in max((each.leads for each in pieces), key=len)],
        "left out": list(map(str, weather.skipped)),
    }
    return facts | {key: value for key, value in extras.items() if value} | {"variables": _variables(weather)}


def _variables(weather: Weather) -> list[dict[str, Any]]:
    return [
        {"name": piece.name, "read as": name, "units": piece.attrs.get("units") or None}
        | ({"levels (hPa)": levels} if any(levels := weather.levels_of(name)) else {})
        | ({"accumulated over (h)": piece.hours or "unknown"} if piece.hours != 0 else {})
        for name, piece in _firsts(weather).items()
    ]


def _firsts(weather: Weather) -> dict[str, Piece]:
    by_name = defaultdict(list)
    for piece in weather.pieces:
        by_name[piece.quantity.name].append(piece)
    return {name: pieces[0] for name, pieces in by_name.items()}


def plot_weather(weather: Weather, path: StrPath, overwrite: bool) -> None:
    """The first variables at their first time, as a model gets them, on the level nearest 500 hPa."""
    shown = list(_firsts(weather).items())[:_MOST_PANELS]
    columns = min(len(shown), 2)
    rows = math.ceil(len(shown) / columns)
    with saved_figure(path, (13, rows * (0.6 + 11 / columns * map_height(shown[0][1].grid))), overwrite) as figure:
        for number, (name, piece) in enumerate(shown, start=1):
            channel = Channel(name, min(weather.levels_of(name), key=lambda level: abs((level or 0) - 500)))
            times, grid = weather.times([channel]), piece.grid.ordered
            values = weather.read([channel], np.zeros(1, "M8[s]") if times is None else times[:1], grid)[0, 0]
            axes = figure.add_subplot(rows, columns, number)
            figure.colorbar(draw_field(axes, values, grid, colour_limits(values)), shrink=0.8, label=piece.unit.base)
            axes.set_title(name + (f" at {channel.level:g} hPa" if channel.level else ""))
