"""Regions, boxes, tracks, POIs and other vector layers, as flat arrays that the page draws itself."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import TABLE_SUFFIXES, Records
from data_pipelines.places.summary import describe_places
from data_pipelines.vectors import read_features
from geoformer.viewer.layers import Layer, without_folders

MOST_VERTICES = 5_000_000
_MOST_COLUMNS = 24


class Features(Layer):
    """`table` is in any CRS."""

    kind = "features"

    def __init__(self, path: Path, table: gpd.GeoDataFrame) -> None:
        if table.crs is None:
            raise InputError(f"{path}: has no CRS, so it has no place on a map")
        if shapely.get_num_coordinates(table.geometry.array).sum() > MOST_VERTICES:
            raise InputError(f"{path}: has over {MOST_VERTICES:,} vertices; view a part of it")
        self.name, self.table = path.name, table.to_crs(WGS84)
        west, south, east, north = np.nan_to_num(self.table.total_bounds).tolist()
        self.bounds = west, south, east, north

    @cached_property
    def shapes(self) -> bytes:
        """JSON. Each point, line and ring is a path, which has an `owner` among the rows."""
        parts, owners = shapely.get_parts(self.table.geometry.to_numpy(), return_index=True)
        is_area = shapely.get_dimensions(parts) == 2
        rings, whose = shapely.get_rings(parts[is_area], return_index=True)
        paths, owners = np.r_[parts[~is_area], rings], np.r_[owners[~is_area], owners[is_area][whose]]
        dimensions = np.r_[shapely.get_dimensions(parts[~is_area]), np.full(len(rings), 2)]
        arrays = {
            "points": shapely.get_coordinates(paths).round(7).ravel(),
            "sizes": shapely.get_num_coordinates(paths),
            "owners": owners,
            "dimensions": dimensions,
        }
        fields = {name: values.tolist() for name, values in arrays.items()} | {"columns": self._columns()}
        return json.dumps(fields, separators=(",", ":")).encode()

    def snapshot(self, queries: Sequence[str]) -> dict[str, Any]:
        return {"shapes": json.loads(self.shapes)}

    def _columns(self) -> dict[str, list[Any]]:
        table = pd.DataFrame(self.table.drop(columns=self.table.geometry.name))
        table = table.loc[:, ~table.columns.astype(str).str.fullmatch(r"embedding(_\d+)?")].iloc[:, :_MOST_COLUMNS]
        return {
            str(name): json.loads(
                (cells if cells.dtype.kind in "biuf" else cells.astype(str)).to_json(
                    orient="values", double_precision=6
                )
            )
            for name, cells in without_folders(table).items()
        }


def read_table(path: Path, options: TableOptions) -> gpd.GeoDataFrame:
    """A vector file as it is, or a table of places as its reader understands it."""
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".gpx", ".pbf", ".osm"):
        return read_features(path, "edges")
    if path.suffix.lower() in TABLE_SUFFIXES:
        records = Records.open(path, ("geometry", "lon", "polyline"), options)
        if records.find("geometry"):
            rows = records.table.rows.drop(columns=records.key("geometry")).rename(columns=records.table.titles)
            shapes = shapely.transform(records.shapes(), records.to_wgs84, interleaved=False)
            return gpd.GeoDataFrame(rows.apply(_numbers_if_all), geometry=shapes, crs=WGS84)
    facts, rows = describe_places(path, options)
    if "lon" not in rows:
        raise InputError(f"{path}: has no positions")
    if facts["holds"] != "tracks":
        return gpd.GeoDataFrame(rows, geometry=gpd.points_from_xy(rows["lon"], rows["lat"]), crs=WGS84).dropna(
            subset="lon"
        )
    tracks = rows.groupby("track").agg(start=("time", "first"), points=("lon", "size"), speed=("speed", "mean"))
    lines = shapely.linestrings(rows[["lon", "lat"]].to_numpy(), indices=rows["track"].cat.codes)
    return gpd.GeoDataFrame(tracks.reset_index(), geometry=lines, crs=WGS84)


def _numbers_if_all(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce")
    return numbers if numbers.notna().all() else cells
