"""Boxes in scenes as rows of a table."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd

from data_pipelines.geodesy import WGS84, Floats
from data_pipelines.imagery.series import Series

PIXEL_COLUMNS = ["left", "top", "right", "bottom"]


def places_table(answers: pd.DataFrame, places: Sequence[tuple[Series, Floats]]) -> gpd.GeoDataFrame:
    """The `answers` for each series's pixel boxes [N, 4] in turn. Pictures with no CRS give no place or footprint."""
    names, centres, footprints = [], [], []
    for series, boxes in places:
        grid, middle = series.grid, (boxes[:, :2] + boxes[:, 2:]) / 2
        mosaic = series.mosaics[0]
        under = mosaic.scenes_under(np.c_[middle, middle + 1]) if len(mosaic.scenes) > 1 else [[0]] * len(boxes)
        names += [mosaic.scenes[min(each, default=0)].name for each in under]
        centres.append(np.column_stack(grid.lonlat(*middle.T)) if grid.crs else np.full(middle.shape, np.nan))
        footprints += list(grid.footprints(boxes)) if grid.crs and len(boxes) else [None] * len(boxes)
    lon, lat = np.vstack(centres).T
    pixels = pd.DataFrame(np.vstack([boxes for _, boxes in places]).round().astype(int), columns=PIXEL_COLUMNS)
    where = pd.DataFrame({"lon": lon, "lat": lat, "scene": names}).join(pixels)
    own = answers.rename(columns={name: f"predicted {name}" for name in (*where, "geometry")})
    return gpd.GeoDataFrame(own.join(where), geometry=footprints, crs=WGS84)
