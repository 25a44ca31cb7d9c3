"""What is understood of a file of places."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.figures import saved_figure
from data_pipelines.places import osm
from data_pipelines.places.options import TableOptions
from data_pipelines.places.pois import read_pois
from data_pipelines.places.records import SUFFIXES, Records
from data_pipelines.places.sensors import read_sensors
from data_pipelines.places.tracks import read_tracks

_ROLES = ("lon", "lat", "geometry", "polyline", "time", "name", "category", "track", "user", "venue", "sensor")


def is_places(source: object) -> bool:
    """By its name, or for JSON by not being STAC."""
    if not isinstance(source, str | Path) or not (path := Path(source)).is_file():
        return False
    if path.suffix.lower() == ".json":
        with path.open("rb") as file:
            return b'"FeatureCollection"' in (start := file.read(1 << 20)) and b'"stac_version"' not in start
    return path.suffix.lower() in SUFFIXES and not path.name.lower().endswith((".tar.gz", "_mtl.txt"))


def describe_places(path: Path, options: TableOptions) -> tuple[dict[str, Any], pd.DataFrame]:
    """Plain facts, and the rows as they are read."""
    kind, columns, records = _kind(path, options)
    facts: dict[str, Any] = {"name": str(path), "holds": kind} | ({"columns": columns} if columns else {})
    if kind == "readings":
        rows = read_sensors(path, options)
        step, missing = pd.Timedelta(rows.index.freq).total_seconds(), round(float(rows.isna().mean(axis=None)), 4)
        facts |= {"sensors": rows.shape[1], "steps": len(rows), "step (s)": round(step), "missing": missing}
    elif records and kind in ("check-ins", "positions"):
        rows = pd.DataFrame({"time": records.times()} if kind == "check-ins" else {}, records.table.rows.index)
        if records.has_places:
            rows["lon"], rows["lat"] = records.places()
        facts |= {"rows": len(rows)} | {
            f"{role}s": records.texts(role).nunique() for role in ("user", "venue") if role in columns
        }
    elif kind == "tracks":
        rows = read_tracks(path, options)
        facts |= {"tracks": rows["track"].nunique(), "points": len(rows)}
    else:
        rows = read_pois(path, options)
        categories = rows["category"][rows["category"] != ""].value_counts()
        facts |= {"POIs": len(rows), "categories": len(categories), "commonest": categories.head(5).to_dict() or None}
    times = rows.index if kind == "readings" else rows.get("time", pd.Series())
    if len(times := times.dropna()):
        facts["times"] = [times.min().isoformat(), times.max().isoformat()]
    if "lon" in rows:
        facts |= {name: [round(rows[name].min(), 6), round(rows[name].max(), 6)] for name in ("lon", "lat")}
    return facts | {"left out": rows.attrs.get("dropped") or None}, rows


def plot_places(tables: list[pd.DataFrame], path: StrPath, overwrite: bool) -> None:
    """Positions, or else the mean reading over time."""
    with saved_figure(path, (10, 9), overwrite) as figure:
        axes = figure.add_subplot()
        for rows in tables:
            if "lon" in rows:
                axes.plot(rows["lon"], rows["lat"], ".", markersize=max(0.5, 6 - len(rows) ** 0.15))
                axes.set(xlabel="longitude", ylabel="latitude", aspect=1 / np.cos(np.radians(rows["lat"].mean())))
            elif isinstance(rows.index, pd.DatetimeIndex):
                axes.plot(rows.mean(axis="columns"))
            else:
                raise InputError(f"{path}: there are no positions to draw")


def _kind(path: Path, options: TableOptions) -> tuple[str, dict[str, str], Records | None]:
    """And the column that plays each role."""
    if path.suffix.lower() in (".gpx", *osm.SUFFIXES):
        return "tracks" if path.suffix.lower() == ".gpx" else "POIs", {}, None
    records = Records.open(path, _ROLES, options)
    columns = {role: records.table.titles.get(key, key) for role in _ROLES if (key := records.find(role))}
    is_named = bool(columns.keys() & {"name", "category"})
    is_placed = records.has_places or "location" in records.table.rows
    roles: tuple[str, ...]
    if columns.keys() >= {"user", "venue", "time"}:
        kind, roles = "check-ins", ("user", "venue", "time")
    elif "polyline" in columns or (is_placed and "time" in columns and ("track" in columns or not is_named)):
        kind, roles = "tracks", ("track", "time", "polyline")
    elif "time" in columns and not is_placed:
        kind, roles = "readings", ("time", "sensor")
    elif is_named or not is_placed:
        kind, roles = "POIs", ("name", "category")
    else:
        kind, roles = "positions", ("sensor", "venue")
    return kind, {role: name for role, name in columns.items() if role in (*roles, "lon", "lat", "geometry")}, records
