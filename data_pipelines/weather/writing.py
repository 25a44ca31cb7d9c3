"""Forecast files, written a step at a time under the names, units and grid of the input."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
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
"""Groups in a forecast's file, from which it is scored beside persistence and climatology."""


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
    """Use `forecast_file`."""

    def __init__(self, store: Any, layout: Layout, members: int) -> None:
        self.store, self.layout, self.members = store, layout, members

    def write(self, start: int, lead: int, member: int, values: Values) -> None:
        """[C, H, W], by the numbers of its start, lead and member."""
        for output, array in self.layout.arrays(values):
            self.store[output.name][(start, lead, member) if self.members > 1 else (start, lead)] = array

    def summarise(self, starts: int, leads: int) -> None:
        """The members' mean and standard deviation."""
        for name in (output.name for output in self.layout.outputs):
            for place in np.ndindex(starts, leads):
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
    references: Mapping[str, xr.Dataset],
    attrs: Mapping[str, str],
    overwrite: bool,
) -> Iterator[ForecastFile]:
    """The file appears at `path` only if the block succeeds."""
    template, is_zarr = (
        _template(layout, starts, leads, members).assign_attrs(attrs),
        Path(path).suffix.lower() == ".zarr",
    )
    with staged(path, replaces_folder=True) as draft:
        if template.nbytes > (free := shutil.disk_usage(draft.parent).free):
            raise InputError(
                f"{path}: the forecast takes {template.nbytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} are free"
            )
        with ExitStack() as stack:
            if is_zarr:
                import zarr  # slow to import

                # Format 2 is the one that every reader knows.
                for group, dataset in ({None: template} | dict(references)).items():
                    dataset.to_zarr(draft, group=group, mode="a", compute=bool(group), zarr_format=2)
                store: Any = zarr.open_group(draft, mode="r+")
            else:
                import netCDF4

                for group, dataset in ({None: template} | dict(references)).items():
                    dataset.to_netcdf(draft, "a" if group else "w", group=group, engine="netcdf4", compute=bool(group))
                store = stack.enter_context(netCDF4.Dataset(draft, "a"))
                store.set_auto_mask(False)
            yield (file := ForecastFile(store, layout, members))
            if members > 1:
                file.summarise(len(starts), len(leads))
        check_forecast_output(Path(path), overwrite)


def _template(layout: Layout, starts: Times, leads: Sequence[int], members: int) -> xr.Dataset:
    """With arrays that are never computed."""
    import dask.array  # slow to import

    lead_times = np.array(leads) * HOUR
    coords = layout.coords() | {
        "init_time": ("init_time", starts, {"standard_name": "forecast_reference_time"}),
        "lead_time": ("lead_time", lead_times, {"standard_name": "forecast_period"}),
        "valid_time": (("init_time", "lead_time"), starts[:, None] + lead_times, {"standard_name": "time"}),
    }
    if members > 1:
        coords["member"] = ("member", np.arange(members), {"standard_name": "realization"})
    template = xr.Dataset(coords=coords, attrs={"Conventions": "CF-1.11"})
    template["lead_time"].encoding = {"units": "hours"}
    for output in layout.outputs:
        kinds: dict[str, tuple[str, ...]] = {"": ("member",), "_mean": (), "_spread": ()} if members > 1 else {"": ()}
        for suffix, extra in kinds.items():
            dims = layout.dims(output, "init_time", "lead_time", *extra)
            shape = [template.sizes[dim] for dim in dims]
            attrs = {key: value for key, value in output.attrs.items() if key == "units" or not suffix}
            # One block keeps Dask's graph small; the encoding makes a Zarr chunk of each step.
            template[output.name + suffix] = dims, dask.array.empty(shape, dtype="f4", chunks=-1), attrs
            template[output.name + suffix].encoding = {"chunks": [1] * (2 + len(extra)) + shape[2 + len(extra) :]}
    return template
