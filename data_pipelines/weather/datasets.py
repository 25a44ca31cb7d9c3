"""The variables of an xarray dataset: which of their dimensions is what, and what they mean."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.weather.grids import LatLonGrid, Values
from data_pipelines.weather.pieces import Piece
from data_pipelines.weather.quantities import Quantity, level_in_name, quantity_named
from data_pipelines.weather.times import HOUR, Times, parse_hours
from data_pipelines.weather.units import parse_unit

# For each role, the names that it goes by.
_ROLES = {
    "latitude": r"(g\d+_)?(lat|latitude|lats)(_?\d+)?",
    "longitude": r"(g\d+_)?(lon|longitude|lons|long)(_?\d+)?",
    "level": r"lev|levels?|plev\d*|pressure(_level)?|isobaric\w*|lv_isbl\d+|levelist",
    "member": r"member|number|realization|ensemble",
    "lead": r"lead_time|prediction_timedelta|step",
    "height": r"height\w*",
    "expver": r"expver",
    "month": r"month",
    "dayofyear": r"dayofyear",
    "hour": r"hour",
}
_CYCLES = {"month": "month", "dayofyear": "day_of_year", "hour": "hour"}  # and their names in pandas
MOST_OPEN_FILES = 16  # each holds megabytes of HDF5's caches
_KEPT_ATTRS = ("units", "long_name", "standard_name")

type Roles = dict[str, xr.DataArray]


def pieces_of(dataset: xr.Dataset, source: str) -> Iterator[Piece | InputError]:
    """A piece for each variable on a latitude-longitude grid, or the reason why it cannot be one."""
    named = {quantity_named(str(name)).name for name in dataset.data_vars}
    for array in dataset.data_vars.values():
        roles = _roles(array)
        is_placed = {"latitude", "longitude"} <= roles.keys()
        if array.dtype.kind in "fiub" and (is_placed or array.ndim > 1) and not str(array.name).endswith("nds"):
            try:
                yield _piece(dataset, array, roles, source, named)
            except InputError as error:
                yield InputError(f"{source}: {array.name} {error}")


def _roles(array: xr.DataArray) -> Roles:
    """Dimensions come before scalar coordinates, and a valid time before a start, unless there are leads."""
    roles: Roles = {}
    names, first = {*array.dims, *array.coords}, "init_time" if "lead_time" in array.dims else "valid_time"
    for name in sorted(names, key=lambda name: (name != first, name not in array.dims, str(name))):
        coordinate = array[name]
        if coordinate.ndim <= 1 and (role := _role(str(name).lower(), coordinate)):
            roles.setdefault(role, coordinate)
    if "lead" in roles and (not roles["lead"].ndim or roles["lead"].dims == roles.get("time", array).dims):
        del roles["lead"]
    return {role: each for role, each in roles.items() if each.dims == (each.name,) or role != "expver"}


def _role(name: str, coordinate: xr.DataArray) -> str | None:
    units, meaning = (str(coordinate.attrs.get(key, "")).lower() for key in ("units", "standard_name"))
    kind = coordinate.dtype.kind
    if kind == "M" or (kind == "O" and coordinate.size and hasattr(coordinate.values.flat[0], "calendar")):
        return "time"
    if re.fullmatch(r"degrees?_?(north|n)", units) or meaning == "latitude":
        return "latitude"
    if re.fullmatch(r"degrees?_?(east|e)", units) or meaning == "longitude":
        return "longitude"
    if parse_unit(units).base == "Pa":
        return "level"
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), None)


def _piece(dataset: xr.Dataset, array: xr.DataArray, roles: Roles, source: str, named: set[str]) -> Piece:
    times, grid = _times(roles["time"]) if "time" in roles else None, _grid(array, roles)
    placed = {dim for role, each in roles.items() if role != "height" for dim in each.dims}
    if others := [str(dim) for dim in array.dims if dim not in placed and array.sizes[dim] > 1]:
        raise InputError(f"has the dimension {others[0]}, which is neither dates, pressure levels nor members")
    quantity, name = _quantity(array, roles, named), str(array.name)
    levels: tuple[float | None, ...] = (None,)
    if (
        "level" in roles
        and (quantity.aloft or roles["level"].size > 1)
        and not (level_in_name(name) and not roles["level"].ndim)
    ):
        levels, level_units = _levels(roles["level"])
    elif found := level_in_name(name):
        quantity, levels, level_units = found[0], (found[1],), ""
    else:
        level_units, quantity = "", quantity_named("orog") if name.lower() == "z" else quantity
    attrs = {key: str(array.attrs[key]) for key in _KEPT_ATTRS if key in array.attrs}
    hours = _accumulation(dataset, array, roles, quantity, times)
    members, leads = roles["member"].size if "member" in roles else 1, _leads(roles["lead"]) if "lead" in roles else ()
    load, stored = partial(_load, array.variable, roles), array.encoding.get("preferred_chunks", {})
    axes = (roles[role].dims if role in roles else () for role in ("time", "latitude", "longitude"))
    chunks = tuple(int(np.max(stored.get(dims[0], 1))) if dims else 1 for dims in axes)
    return Piece(source, name, quantity, grid, load, times, levels, level_units, attrs, hours, members, leads, chunks)


def _grid(array: xr.DataArray, roles: Roles) -> LatLonGrid:
    axes = [roles[role] for role in ("latitude", "longitude") if role in roles and roles[role].name in array.coords]
    if len(axes) < 2 or len({*axes[0].dims, *axes[1].dims}) < 2:
        raise InputError(
            "is on a projected, rotated or unstructured grid, or has no coordinates; "
            "regrid it to rows of latitude and columns of longitude"
        )
    if not (np.abs(axes[0].values).max() <= 90.001 and np.abs(axes[1].values).max() <= 720):
        raise InputError("has latitudes or longitudes that are not degrees; is its grid projected?")
    return LatLonGrid.of(*axes)


def _quantity(array: xr.DataArray, roles: Roles, named: set[str]) -> Quantity:
    """By its name, or else by its description, unless that would take another variable's place or is an extreme."""
    height = float(roles["height"].values.flat[0]) if "height" in roles and "level" not in roles else None
    quantity = quantity_named(str(array.name), height)
    if not quantity.units and not re.search(
        r"max|min|anom|_mean$|_spread$", f"{array.attrs.get('cell_methods')} {array.name}"
    ):
        for key in ("standard_name", "long_name"):
            described = quantity_named(str(array.attrs.get(key, "")), height)
            if described.units and described.name not in named:
                return described
    return quantity


def _levels(coordinate: xr.DataArray) -> tuple[tuple[float, ...], str]:
    values, unit = np.atleast_1d(coordinate.values).astype(float), parse_unit(str(coordinate.attrs.get("units", "")))
    are_numbered = len(values) > 3 and (np.abs(np.diff(values)) == 1).all()
    if unit.base != "Pa" and (unit.base or are_numbered or values.max() < 10):
        raise InputError("is on model levels or heights; interpolate it to pressure levels")
    per_hectopascal = 100 / unit.scale if unit.base else 100 if values.max() > 1100 else 1
    return tuple((values / per_hectopascal).round(4).tolist()), "Pa" if per_hectopascal == 100 else "hPa"


def _times(coordinate: xr.DataArray) -> Times:
    values = np.atleast_1d(coordinate.values)
    if values.dtype.kind != "M":
        if (calendar := values[0].calendar) not in ("standard", "proleptic_gregorian"):
            raise InputError(f"has a {calendar} calendar, and not real dates; use xarray's convert_calendar on it")
        values = np.array([each.isoformat() for each in values], "datetime64[s]")
    # Times that were stored as fractions of days are a little off.
    return (values + 30 * HOUR // 3600).astype("datetime64[m]").astype("datetime64[s]")


def _leads(coordinate: xr.DataArray) -> tuple[float, ...]:
    values = coordinate.values
    if values.dtype.kind != "m":
        values = pd.to_timedelta(values, unit=coordinate.attrs.get("units", "hours")).to_numpy()
    return tuple((values / HOUR).tolist())


def _accumulation(
    dataset: xr.Dataset, array: xr.DataArray, roles: Roles, quantity: Quantity, times: Times | None
) -> float | None:
    methods = str(array.attrs.get("cell_methods", ""))
    if "accumulation_period" in array.attrs:
        return parse_hours(array.attrs["accumulation_period"])
    if not (quantity.accumulated or array.attrs.get("GRIB_stepType") == "accum" or "time: sum" in methods):
        return 0
    if stated := re.search(r"_(\d+)hr$", str(array.name)):
        return int(stated[1])
    bounds: Hashable = roles["time"].attrs.get("bounds") if "time" in roles else None
    if bounds in dataset.variables and len(spans := np.unique(np.diff(dataset[bounds].values))) == 1:
        return float(spans[0] / HOUR)
    # ERA5 states no period. Its hourly files accumulate over that hour, but so do those cut to every sixth.
    return 1 if times is not None and len(times) > 1 and np.abs(np.diff(times)).min() == HOUR else None


def _load(
    variable: xr.Variable,
    roles: Roles,
    times: NDArray,
    levels: Sequence[int],
    member: int,
    lead: int,
    window: tuple[slice, slice] = np.s_[:, :],
) -> Values:
    dims = {role: each.dims[0] for role, each in roles.items() if each.ndim}
    if "time" not in roles and (cycles := [role for role in _CYCLES if role in dims]):
        dates = pd.DatetimeIndex(times)
        slots = [roles[role].to_index().get_indexer(getattr(dates, _CYCLES[role])) for role in cycles]
        if np.min(slots) < 0:
            raise InputError(f"the climatology lacks a {' or '.join(cycles)} of the forecast")
        cells = (
            variable.isel({dims[role]: at for role, at in zip(cycles, slot, strict=True)})
            for slot in np.transpose(slots)
        )
        rest = {role: each for role, each in roles.items() if role not in cycles}
        return np.concatenate([_load(cell, rest, times[:1], levels, member, lead) for cell in cells])
    wanted = {"time": _as_slice(times), "level": _as_slice(np.array(levels)), "member": member, "lead": lead}
    wanted |= {"latitude": window[0], "longitude": window[1]}
    kept = [dims.get(role, f"no {role}") for role in ("expver", "time", "level", "latitude", "longitude")]
    chosen = {dim: 0 for dim in variable.dims if dim not in kept} | {
        dims[role]: wanted[role] for role in wanted.keys() & dims
    }
    with xr.set_options(file_cache_maxsize=MOST_OPEN_FILES):
        versions = variable.isel(chosen).compute().set_dims(kept).values
    # Each time is in one experiment version, final or preliminary, and missing from the other.
    values = versions[0] if len(versions) == 1 else np.where(np.isnan(versions[0]), versions[-1], versions[0])
    return np.broadcast_to(values, (len(times), *values.shape[1:]))


def _as_slice(numbers: NDArray) -> NDArray | slice:
    """Libraries read a slice much faster than a list."""
    is_run = numbers.dtype.kind == "i" and (np.diff(numbers) == 1).all()
    return slice(numbers[0], numbers[-1] + 1) if is_run else numbers
