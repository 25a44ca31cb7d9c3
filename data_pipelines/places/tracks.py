"""GPS tracks from tables of points, tables of polylines and GPX."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pandas.api.types import union_categoricals

from data_pipelines.errors import InputError
from data_pipelines.memory import release_freed_memory
from data_pipelines.places.drops import Drops
from data_pipelines.places.motion import cleaned
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source, Sources, each_source, name_of
from data_pipelines.vectors import read_features

_POLYLINE_STEP = np.timedelta64(15, "s")
_POLYLINES_AT_ONCE, _MANY_ROWS = 20_000, 1_000_000


def read_tracks(sources: Sources, options: TableOptions | None = None) -> pd.DataFrame:
    """`track, time, lon, lat, speed, heading` by track and time, in WGS 84, metres a second and degrees from north.

    Tracks without times keep their order, and have NaT and no speed.
    """
    drops, files = Drops(name_of(sources)), each_source(sources)
    stems = [Path(name_of(each)).stem for each in files]
    labels = stems if len(set(stems)) == len(stems) else list(map(name_of, files))
    parts = [_read(each, label, options or TableOptions(), drops) for each, label in zip(files, labels, strict=True)]
    points = pd.concat([part.drop(columns="track") for part in parts], ignore_index=True)
    points.insert(0, "track", union_categoricals([part["track"] for part in parts], sort_categories=True))
    del parts
    release_freed_memory()
    return drops.finish(cleaned(points, drops))


def _read(source: Source, label: str, options: TableOptions, drops: Drops) -> pd.DataFrame:
    """`label` names the tracks of a file that gives them no ids."""
    if isinstance(source, Path) and source.suffix.lower() == ".gpx":
        points = read_features(source, "track_points")
        points["track"] = label + " " + (points["track_fid"] + 1).astype(str)
        if points.empty:
            points = read_features(source, "route_points")
            points["track"] = label + " " + (points["route_fid"] + 1).astype(str)
        own = TableOptions(crs="EPSG:4326", timezone=options.timezone)
        records = Records.of(str(source), points[["track", "time", "geometry"]], own)
    else:
        records = Records.open(source, ("lon", "lat", "polyline", "geometry", "time"), options)
    rows = records.table.rows
    if len(rows) > _MANY_ROWS:
        release_freed_memory()
    is_timed = records.find("time") or "time" in options.columns
    times = (
        records.times() if is_timed else pd.Series(pd.NaT, rows.index, f"datetime64[us, {options.timezone or 'UTC'}]")
    )
    ids = records.texts("track", is_needed=False)
    if records.find("polyline") or (
        records.find("geometry") and shapely.get_dimensions(records.shapes()).max(initial=0)
    ):
        ids = ids.mask(ids == "", label + " " + rows.index.astype(str))
        return _from_lines(records, ids, times, drops)
    tracks = ids.astype("category")
    if records.find("track") == "id" and "track" not in options.columns and len(tracks.cat.categories) == len(ids):
        tracks = ids.str[:0].astype("category")  # it numbers the points
    lon, lat = records.places()
    tracks = tracks.cat.rename_categories(lambda name: name or label) if "" in tracks.cat.categories else tracks
    return pd.DataFrame({"track": tracks, "time": times, "lon": lon, "lat": lat})


def _from_lines(records: Records, ids: pd.Series, starts: pd.Series, drops: Drops) -> pd.DataFrame:
    """A polyline is a JSON list of [lon, lat], 15 s apart from the row's time. Other lines' vertices have no times."""
    if records.find("polyline"):
        texts = records.texts("polyline")
        cuts = range(0, len(texts), _POLYLINES_AT_ONCE)
        parts = [_vertices(texts.iloc[at : at + _POLYLINES_AT_ONCE], records.table.name) for at in cuts]
        vertices, counts = map(np.concatenate, zip(*parts, strict=True))
    else:
        vertices, counts = shapely.get_coordinates(shapes := records.shapes()), shapely.get_num_coordinates(shapes)
        starts = starts.mask(np.ones(len(starts), bool))
    drops.counts["empty trips"] += int((counts == 0).sum())
    owners = np.repeat(np.arange(len(counts)), counts)
    order = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    lon, lat = records.to_wgs84(*vertices.T)
    times = starts.array.take(owners) + order * _POLYLINE_STEP
    return pd.DataFrame({"track": ids.astype("category").array.take(owners), "time": times, "lon": lon, "lat": lat})


def _vertices(texts: pd.Series, name: str) -> tuple[np.ndarray, np.ndarray]:
    """All the vertices [N, 2], and how many each polyline has."""
    number = r"\s*-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\s*"
    if len(bad := texts[~texts.str.fullmatch(rf"(?:\[\s*(?:\[{number},{number}\]\s*,?\s*)*\])?")]):
        raise InputError(
            f"{name}: the polyline in line {bad.index[0]} is not a list such as [[-8.61,41.14],[-8.62,41.15]]"
        )
    counts = (texts.str.count(r"\[") - 1).clip(lower=0).to_numpy()
    numbers = pc.list_flatten(pc.split_pattern(pa.array(texts[counts > 0]), ","))
    return np.asarray(pc.utf8_trim(numbers, "[] \t\r\n").cast(pa.float64())).reshape(-1, 2), counts
