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
from data_pipelines.places.records import SUFFIXES, Records, name_of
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


def open_places(path: Path, options: TableOptions) -> Records | Path:
    """GPX and OSM stay paths, as their readers choose the layers."""
    return path if path.suffix.lower() in (".gpx", *osm.SUFFIXES) else Records.open(path, _ROLES, options)


def describe_places(source: Records | Path, options: TableOptions) -> tuple[dict[str, Any], pd.DataFrame]:
    """Plain facts about what `open_places` gave, and the rows as they are read."""
    kind, columns = _kind(source)
    facts: dict[str, Any] = {"name": name_of(source), "holds": kind} | ({"columns": columns} if columns else {})
    if kind == "readings":
        rows = read_sensors(source, options)
        step = pd.Timedelta(rows.index.freq).total_seconds()
        missing = round(float(rows.isna().mean(axis=None)), 4)
        facts |= {"sensors": rows.shape[1], "steps": len(rows), "step (s)": round(step), "missing": missing}
    elif isinstance(source, Records) and kind in ("check-ins", "positions"):
        rows = pd.DataFrame({"time": source.times()} if kind == "check-ins" else {}, source.table.rows.index)
        if source.has_places:
            rows["lon"], rows["lat"] = source.places()
        facts |= {"rows": len(rows)} | {
            f"{role}s": source.texts(role).nunique() for role in ("user", "venue") if role in columns
        }
    elif kind == "tracks":
        rows = read_tracks(source, options)
        facts |= {"tracks": rows["track"].nunique(), "points": len(rows)}
    else:
        rows = read_pois(source, options)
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


def _kind(records: Records | Path) -> tuple[str, dict[str, str]]:
    """And the column that plays each role."""
    if isinstance(records, Path):
        return "tracks" if records.suffix.lower() == ".gpx" else "POIs", {}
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
    return kind, {role: name for role, name in columns.items() if role in (*roles, "lon", "lat", "geometry")}
