"""Maps and animations of a forecast's first start. An ensemble is shown by its mean."""

import math
from pathlib import Path

import numpy as np
import xarray as xr

from data_pipelines.atomic import StrPath, atomic_output
from data_pipelines.errors import InputError
from data_pipelines.figures import new_figure, saved_figure
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.maps import colour_limits, draw_field, map_height
from data_pipelines.weather.quantities import quantity_named
from data_pipelines.weather.times import HOUR, time_text
from data_pipelines.weather.writing import Layout, Output

_MOST_PANELS, _MOST_FRAMES = 6, 120
_SMOOTH = ("msl", "z")  # they get isolines, and are shown if nothing else is asked for


def choose_field(layout: Layout, show: str | None) -> tuple[str, int | None]:
    """The variable and the number of the level that `show` names, as in msl, t or t850."""

    def preference(output: Output) -> int:
        name = quantity_named(output.name).name
        return _SMOOTH.index(name) if name in _SMOOTH else len(_SMOOTH)

    fields: dict[str, tuple[str, int | None]] = {}
    for output in sorted(layout.outputs, key=preference):
        for level in sorted(output.channels, key=lambda level: abs((level or 0) - 500)):
            for name in (output.name.lower(), quantity_named(output.name).name):
                for key in (name, f"{name}{level:g}" if level else name):
                    fields.setdefault(key, (output.name, layout.levels.index(level) if level else None))
    if show and show.lower() not in fields:
        raise InputError(f"cannot show {show}; the forecast has {', '.join(fields)[:300]}")
    return fields[show.lower() if show else next(iter(fields))]


def plot_forecast(forecast: xr.Dataset, name: str, level: int | None, path: StrPath, overwrite: bool) -> None:
    """The start and a few leads."""
    grid, titles, fields = _frames(forecast, name, level, _MOST_PANELS)
    columns = min(len(fields), 2 if map_height(grid) < 0.6 else 3)
    rows, limits = math.ceil(len(fields) / columns), colour_limits(fields)
    with saved_figure(path, (13, 0.6 + rows * (0.5 + 11.5 / columns * map_height(grid))), overwrite) as figure:
        panels = [figure.add_subplot(rows, columns, number + 1) for number in range(len(fields))]
        for axes, title, field in zip(panels, titles, fields, strict=True):
            mesh = draw_field(axes, field, grid, limits, quantity_named(name).name in _SMOOTH)
            axes.set_title(title, fontsize=10)
        figure.colorbar(mesh, ax=panels, shrink=0.7, extend="both", label=forecast[name].attrs.get("units"))
        figure.suptitle(_heading(forecast, name, level))


def animate(forecast: xr.Dataset, name: str, level: int | None, path: StrPath, overwrite: bool) -> None:
    from matplotlib.animation import PillowWriter  # slow to import

    grid, titles, fields = _frames(forecast, name, level, _MOST_FRAMES)
    limits, writer = colour_limits(fields), PillowWriter(fps=4)
    with (
        atomic_output(path, overwrite) as draft,
        new_figure((9, 1 + 7.4 * map_height(grid))) as figure,
        writer.saving(figure, Path(draft), dpi=80),
    ):
        axes = figure.add_subplot()
        figure.suptitle(_heading(forecast, name, level))
        for number, (title, field) in enumerate(zip(titles, fields, strict=True)):
            axes.clear()
            mesh = draw_field(axes, field, grid, limits, quantity_named(name).name in _SMOOTH)
            axes.set_title(title, fontsize=10)
            if not number:
                figure.colorbar(mesh, shrink=0.8, extend="both", label=forecast[name].attrs.get("units"))
            writer.grab_frame()
            figure.set_layout_engine("none")  # so that the map holds still


def _frames(forecast: xr.Dataset, name: str, level: int | None, most: int) -> tuple[LatLonGrid, list[str], Values]:
    """Evenly spaced from the start to the last lead."""
    place = {} if level is None else {"level": level}
    later = forecast.get(f"{name}_mean", forecast[name]).isel(place | {"init_time": 0})
    arrays = [forecast.encoding["start"][name].isel(place | {"time": 0}), *later]
    hours = [0, *later["lead_time"].values // HOUR]
    grid = LatLonGrid.of(later["latitude"], later["longitude"])
    chosen = np.unique(np.linspace(0, len(hours) - 1, most).round().astype(int))
    start = later["init_time"].values
    titles = [f"{f'+{hours[at]} h' if at else 'Start'}, {time_text(start + hours[at] * HOUR)}" for at in chosen]
    return grid.ordered, titles, np.stack([grid.sampled(arrays[at].values, grid.ordered) for at in chosen])


def _heading(forecast: xr.Dataset, name: str, level: int | None) -> str:
    height = "" if level is None else f" at {forecast['level'].values[level]:g} {forecast['level'].attrs['units']}"
    members = f", mean of {forecast.sizes['member']} members" if "member" in forecast.dims else ""
    return f"{forecast[name].attrs.get('long_name', name)}{height}{members}"
