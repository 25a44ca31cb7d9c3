"""The variables of a GRIB file, from one pass over its messages' headers.

cfgrib's own datasets need a pass for each kind of level, which takes minutes on a GFS file.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import cfgrib
import eccodes
import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.weather.grids import LatLonGrid, Values, check_points
from data_pipelines.weather.pieces import Piece
from data_pipelines.weather.quantities import Quantity, quantity_named
from data_pipelines.weather.times import Times

_PER_HECTOPASCAL = {"isobaricInhPa": 1, "isobaricInPa": 100}
_STEPS_PER_HOUR = {0: 60, 13: 3600}  # by the code of the unit; ecCodes counts all other steps in hours


def grib_pieces(path: Path, source: str) -> Iterator[Piece | InputError]:
    """A piece for each variable and level, or the reason why it cannot be one."""
    _silence_eccodes()
    stream = cfgrib.FileStream(str(path), errors="raise")  # it also finds the fields that share a message
    grids: dict[str, LatLonGrid | None] = {}
    headers, places = dict[Any, dict[str, str]](), defaultdict(list)
    try:
        for place, message in stream.items():
            if (grid := message["md5GridSection"]) not in grids:
                grids[grid] = _grid(message, source)
            hours = _accumulated_hours(message)
            key = grid, hours, *(message[each] for each in ("paramId", "typeOfLevel", "level:float", "stepType"))
            if key not in headers:
                headers[key] = {each: message[each] for each in ("cfVarName", "name", "units", "gridType")}
            day, time = f"{message['validityDate']:08}", f"{message['validityTime']:04}"
            valid = np.datetime64(f"{day[:4]}-{day[4:6]}-{day[6:]}T{time[:2]}:{time[2:]}", "s")
            places[key].append((valid, message.get("number") or 0, place))
    except InputError:
        raise
    except (eccodes.CodesInternalError, EOFError, KeyError, ValueError) as error:
        count = sum(map(len, places.values()))
        raise InputError(f"{source}: GRIB message {count + 1} is damaged or cut short ({error})") from error
    for key, header in headers.items():
        grid, hours, _, kind, level, statistic = key
        name = header["cfVarName"]
        if (points := grids[grid]) is None:
            cause = "reduced Gaussian" if header["gridType"] == "reduced_gg" else "projected or spectral"
            yield InputError(
                f"{source}: {name} is on a {cause} grid ({header['gridType']}); regrid it to a regular one"
            )
        elif name != "unknown":
            quantity = _quantity(name, kind, level, statistic)
            levels = (level / _PER_HECTOPASCAL[kind],) if kind in _PER_HECTOPASCAL else (None,)
            times, table = _table(places[key])
            attrs, load = {"units": header["units"], "long_name": header["name"]}, partial(_load, stream, table)
            yield Piece(source, name, quantity, points, load, times, levels, "hPa", attrs, hours, len(table[0]))


@cache
def _silence_eccodes() -> Any:
    """Its complaints reach the user as our own one line. The file must outlive this call."""
    sink = Path(os.devnull).open("w")  # noqa: SIM115
    eccodes.codes_context_set_logging(sink)
    return sink


def _accumulated_hours(message: cfgrib.Message) -> float:
    if message["stepType"] != "accum":
        return 0
    steps, per_hour = message["endStep:int"] - message["startStep:int"], _STEPS_PER_HOUR.get(message["stepUnits:int"])
    return steps / per_hour if per_hour else steps


def _grid(message: cfgrib.Message, source: str) -> LatLonGrid | None:
    if message["gridType"] not in ("regular_ll", "regular_gg"):
        return None
    check_points(source, message["Nj"], message["Ni"])
    latitudes, longitudes = (_as_rows(message, message[key]) for key in ("latitudes", "longitudes"))
    return LatLonGrid.of(latitudes[:, 0], longitudes[0])


def _as_rows(message: cfgrib.Message, values: Any) -> NDArray:
    order: Any = "F" if message.get("jPointsAreConsecutive") else "C"
    return np.reshape(values, (message["Nj"], message["Ni"]), order=order)


def _quantity(name: str, kind: str, level: float, statistic: str) -> Quantity:
    """Temperature at the tropopause, say, must not pass for temperature."""
    quantity = quantity_named(name, level if kind == "heightAboveGround" else None)
    if kind == "surface" and quantity.name == "z":
        return quantity_named("orog")
    if statistic not in ("instant", "accum"):
        name = f"{name}_{statistic}"
    elif (
        kind in _PER_HECTOPASCAL
        or not quantity.aloft
        or (kind in ("surface", "heightAboveGround") and not quantity.units)
    ):
        return quantity
    return Quantity(f"{name}_{kind}{f'_{level:g}' if level and kind not in _PER_HECTOPASCAL else ''}".lower())


def _table(places: list[tuple[np.datetime64, int, Any]]) -> tuple[Times, list[list[Any]]]:
    """The times, and at each the place of every member's message, or None. A time that comes twice has two rows."""
    members = sorted({member for _, member, _ in places})
    rows: dict[tuple[np.datetime64, int], list[Any]] = defaultdict(lambda: [None] * len(members))
    for time, member, place in places:
        column, repeat = members.index(member), 0
        while rows[time, repeat][column] is not None:
            repeat += 1
        rows[time, repeat][column] = place
    return np.array([time for time, _ in rows]), list(rows.values())


def _load(stream: Any, table: list[list[Any]], times: NDArray, levels: Sequence[int], member: int, lead: int) -> Values:
    fields = []
    for row in times:
        if (place := table[row][member]) is None:
            raise LookupError(f"member {member} lacks a time")
        message = stream[place]
        values = _as_rows(message, message["values"])
        if message.get("alternativeRowScanning"):  # every second line is stored backwards, and ecCodes leaves it so
            lines = values.T if message.get("jPointsAreConsecutive") else values
            lines[1::2] = lines[1::2, ::-1]
        fields.append(np.where(values == message["missingValue:float"], np.nan, values).astype(np.float32))
    return np.stack(fields)[:, None]
