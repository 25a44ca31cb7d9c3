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
from data_pipelines.vectors import check_vertices
from geoformer.viewer.layers import Layer, shareable

_MOST_VERTICES, _MOST_COLUMNS = 5_000_000, 24


class Features(Layer):
    """`table` is in any CRS."""

    kind = "features"

    def __init__(self, path: Path, table: gpd.GeoDataFrame) -> None:
        if table.crs is None:
            raise InputError(f"{path}: has no CRS, so it has no place on a map")
        check_vertices(table.geometry.array, path, _MOST_VERTICES)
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
        return {str(name): _plain(cells) for name, cells in shareable(table).items()}


def _plain(cells: pd.Series) -> list[Any]:
    """Numbers or text, with None for what is missing."""
    cells = cells if cells.dtype.kind in "biuf" else cells.astype(str)
    return json.loads(cells.to_json(orient="values", double_precision=6))
