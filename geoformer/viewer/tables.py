"""Vector files and tables of places, as shapes to show."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.places import osm
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import TABLE_SUFFIXES, Records
from data_pipelines.places.summary import describe_places, open_places
from data_pipelines.vectors import read_features


def read_shapes(path: Path, options: TableOptions) -> gpd.GeoDataFrame:
    """A vector file as it is, or a table of places as its reader understands it."""
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".gpx", *osm.SUFFIXES):
        return read_features(path, "edges")
    source = open_places(path, options)
    if isinstance(source, Records) and source.find("geometry"):
        rows = source.table.rows.drop(columns=source.key("geometry")).rename(columns=source.table.titles)
        shapes = shapely.transform(source.shapes(), source.to_wgs84, interleaved=False)
        return gpd.GeoDataFrame(rows.apply(_numbers_if_all), geometry=shapes, crs=WGS84)
    facts, rows = describe_places(source, options)
    if "lon" not in rows:
        raise InputError(f"{path}: has no positions")
    if facts["holds"] != "tracks":
        rows = rows.dropna(subset="lon")
        return gpd.GeoDataFrame(rows, geometry=gpd.points_from_xy(rows["lon"], rows["lat"]), crs=WGS84)
    tracks = rows.groupby("track").agg(start=("time", "first"), points=("lon", "size"), speed=("speed", "mean"))
    lines = shapely.linestrings(rows[["lon", "lat"]].to_numpy(), indices=rows["track"].cat.codes)
    return gpd.GeoDataFrame(tracks.reset_index(), geometry=lines, crs=WGS84)


def _numbers_if_all(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce")
    return numbers if numbers.notna().all() else cells
