"""Forecast files, written a step at a time under the names, units and grid of the input."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_pipelines.atomic import StrPath, check_output, staged
from data_pipelines.errors import InputError
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.kinds import kind_of
from data_pipelines.weather.times import HOUR, Times
from data_pipelines.weather.units import Unit

SUFFIXES = (".nc", ".nc4", ".zarr")
REFERENCES = ("start", "climatology")
"""What a forecast keeps, so that it can be scored beside persistence and climatology."""


@dataclass(frozen=True)
class Output:
    """A variable to write: our `channels` by number for each of its levels in hPa, or for None."""

    name: str
    channels: dict[float | None, int]
    unit: Unit
    attrs: Mapping[str, str]


@dataclass(frozen=True)
class Layout:
    """Values come on `grid` and are written on `file_grid`. `levels` are hPa in the file's order."""

    outputs: Sequence[Output]
    grid: LatLonGrid
    file_grid: LatLonGrid
    levels: Sequence[float]
    level_units: str

    def arrays(self, values: Values) -> Iterator[tuple[Output, Values]]:
        """[..., C, H, W] as each variable's [..., (levels,) H, W]. A level that a variable lacks is NaN."""
        values = self.grid.sampled(values, self.file_grid)
        for output in self.outputs:
            numbers = output.channels.get(None, [output.channels.get(level, -1) for level in self.levels])
            array = values.take(numbers, axis=-3)
            if None not in output.channels:
                array[..., np.less(numbers, 0), :, :] = np.nan
            _, scale, offset = output.unit
            yield output, array if (scale, offset) == (1, 0) else (array - offset) / scale

    def dataset(self, values: Values, **leading: Any) -> xr.Dataset:
        """`values` [..., C, H, W], whose first dimensions have the `leading` coordinates."""
        variables = {
            output.name: (self.dims(output, *leading), array, output.attrs) for output, array in self.arrays(values)
        }
        return xr.Dataset(variables, leading | self.coords())

    def blank(self, **leading: Any) -> xr.Dataset:
        """A `dataset` whose arrays are never computed, with a Zarr chunk for each of the leading places."""
        import dask.array  # slow to import

        blank = xr.Dataset(coords=leading | self.coords())
        for output in self.outputs:
            shape = [blank.sizes[dim] for dim in self.dims(output, *leading)]
            values, chunks = dask.array.empty(shape, dtype="f4", chunks=-1), [1] * len(leading) + shape[len(leading) :]
            blank[output.name] = xr.Variable(self.dims(output, *leading), values, output.attrs, {"chunks": chunks})
        return blank

    def dims(self, output: Output, *leading: str) -> tuple[str, ...]:
        return *leading, *(() if None in output.channels else ("level",)), "latitude", "longitude"

    def coords(self) -> dict[str, Any]:
        axes = {
            "level": (
                np.multiply(self.levels, 100 if self.level_units == "Pa" else 1),
                self.level_units,
                "air_pressure",
            ),
            "latitude": (np.array(self.file_grid.latitudes), "degrees_north", "latitude"),
            "longitude": (np.array(self.file_grid.longitudes), "degrees_east", "longitude"),
        }
        return {
            name: (name, values, {"units": units, "standard_name": meaning})
            for name, (values, units, meaning) in axes.items()
            if len(values)
        }


class ForecastFile:
    """Use `forecast_file`. Values are [C, H, W], and starts, leads and members go by their numbers."""

    def __init__(self, store: Any, layout: Layout, members: int) -> None:
        self.store, self.layout, self.members = store, layout, members

    def write_start(self, start: int, values: Values) -> None:
        for output, array in self.layout.arrays(values):
            self.store["start"][output.name][start] = array

    def write(self, start: int, lead: int, member: int, values: Values) -> None:
        for output, array in self.layout.arrays(values):
            self.store[output.name][(start, lead, member) if self.members > 1 else (start, lead)] = array

    def summarise(self, starts: int, leads: int) -> None:
        """The members' mean and standard deviation."""
        for name, place in product((output.name for output in self.layout.outputs), np.ndindex(starts, leads)):
            members = np.asarray(self.store[name][place])
            self.store[f"{name}_mean"][place] = members.mean(axis=0, dtype=float)
            self.store[f"{name}_spread"][place] = members.std(axis=0, ddof=1, dtype=float)


def check_forecast_output(path: Path, overwrite: bool) -> None:
    """Of folders, only a Zarr store is ever replaced."""
    if not (overwrite and path.is_dir() and kind_of(path) == "zarr" and path.suffix.lower() == ".zarr"):
        if path.is_dir() and kind_of(path) == "zarr":
            raise InputError(f"{path}: already exists; pass --overwrite to replace it")
        check_output(path, overwrite, SUFFIXES)


@contextmanager
def forecast_file(
    path: StrPath,
    layout: Layout,
    starts: Times,
    leads: Sequence[int],
    members: int,
    climatology: xr.Dataset,
    source: str,
    overwrite: bool,
) -> Iterator[ForecastFile]:
    """The file appears at `path` only if the block succeeds. Its `REFERENCES` are groups within it."""
    blank = _blank(layout, starts, leads, members).assign_attrs(Conventions="CF-1.11", source=source)
    groups = {None: blank, "start": layout.blank(time=starts), "climatology": climatology}
    with staged(path, replaces_folder=True) as draft:
        if blank.nbytes > (free := shutil.disk_usage(draft.parent).free):
            raise InputError(f"{path}: the forecast takes {blank.nbytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} are free")
        with _created(draft, groups) as store:
            yield (file := ForecastFile(store, layout, members))
            if members > 1:
                file.summarise(len(starts), len(leads))
        check_forecast_output(Path(path), overwrite)


def _created(path: Path, groups: Mapping[str | None, Any]) -> AbstractContextManager[Any]:
    """Open for writing. Only Dask's arrays wait to be computed, so all else is written now."""
    if path.suffix.lower() == ".zarr":
        import zarr  # slow to import

        for group, dataset in groups.items():  # format 2 is the one that every reader knows
            dataset.to_zarr(path, group=group, mode="a", compute=False, zarr_format=2)
        return nullcontext(zarr.open_group(path, mode="r+"))
    import netCDF4

    for group, dataset in groups.items():
        dataset.to_netcdf(path, "a" if group else "w", group=group, engine="netcdf4", compute=False)
    store = netCDF4.Dataset(path, "a")
    store.set_auto_mask(False)
    return store


def _blank(layout: Layout, starts: Times, leads: Sequence[int], members: int) -> xr.Dataset:
    lead_times = np.array(leads) * HOUR
    axes = {
        "init_time": ("init_time", starts, {"standard_name": "forecast_reference_time"}),
        "lead_time": ("lead_time", lead_times, {"standard_name": "forecast_period"}, {"units": "hours"}),
    }
    blank = layout.blank(**axes)
    if members > 1:
        summaries = {
            f"{name}_{summary}": array.drop_attrs(deep=False).assign_attrs(units=array.attrs.get("units", ""))
            for name, array in blank.items()
            for summary in ("mean", "spread")
        }
        blank = layout.blank(**axes, member=("member", np.arange(members), {"standard_name": "realization"}))
        blank = blank.assign(summaries)
    valid_times = ("init_time", "lead_time"), starts[:, None] + lead_times, {"standard_name": "time"}
    return blank.assign_coords(valid_time=valid_times)
