"""Tables of embeddings, and the `similar` verb."""

import re
from os import PathLike
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipelines import figures, vectors
from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from geoformer.jobs.places.maps import draw_layer
from geoformer.jobs.places.outputs import check_outputs


def write_embeddings(table: gpd.GeoDataFrame, path: StrPath, overwrite: bool) -> None:
    """Formats that hold no lists get a column for each dimension."""
    if Path(path).suffix.lower() not in vectors.PARQUET_SUFFIXES:
        spread = pd.DataFrame(np.stack(table["embedding"]), table.index).add_prefix("embedding_")
        table = table.drop(columns="embedding").join(spread, suffixes=("_input", ""))
    vectors.write_features(table, path, overwrite)


def similar(
    embeddings: StrPath | gpd.GeoDataFrame,
    example: str | int | tuple[float, float],
    *,
    k: int = 10,
    output: StrPath | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """The `k` regions or trips that are most like one of them, with their `rank` and `distance`.

    Args:
        embeddings: the GeoParquet or table from `regions`, or from `predict` with `embeddings`.
        example: an id in its first column, or a longitude and latitude in a region.
    """
    if k < 1:
        raise InputError(f"-k must be 1 or more, not {k}")
    check_outputs(output, plot, overwrite)
    name = embeddings if isinstance(embeddings, str | PathLike) else "the table"
    table = vectors.read_features(embeddings) if isinstance(embeddings, str | PathLike) else embeddings
    if "embedding" not in table:
        raise InputError(f"{name}: has no embedding column; give the GeoParquet from regions or predict --embeddings")
    at, points = _row_of(table, example, name), np.stack(table["embedding"])
    distances = np.linalg.norm(points - points[at], axis=1)
    order = np.argsort(distances, kind="stable")
    order = order[order != at][:k]
    found = table.iloc[order].drop(columns=["embedding", "rank", "distance"], errors="ignore").reset_index(drop=True)
    found.insert(0, "rank", np.arange(1, len(found) + 1))
    found.insert(2, "distance", distances[order].astype(float).round(4))
    if plot:
        with figures.saved_figure(plot, (10, 10), overwrite) as figure:
            axes = figure.add_subplot(title=f"Most like {table.iat[at, 0]} (red)")
            draw_layer(axes, found, column="distance", cmap="winter", legend=True)
            draw_layer(axes, table.iloc[[at]], color="crimson")
            axes.margins(0.5)
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
            draw_layer(axes, table, color="0.85", zorder=0)
    if output:
        vectors.write_features(found, output, overwrite)
    return found


def _row_of(table: gpd.GeoDataFrame, example: str | int | tuple[float, float], name: object) -> int:
    text = ",".join(map(str, example)) if isinstance(example, tuple) else str(example)
    is_it = (table.iloc[:, 0].astype(str) == text).to_numpy()
    if not is_it.any() and (place := re.fullmatch(r"(-?\d+\.?\d*), *(-?\d+\.?\d*)", text)):
        is_it = shapely.intersects_xy(table.geometry.to_crs(WGS84).to_numpy(), float(place[1]), float(place[2]))
    if not is_it.any():
        raise InputError(f"{name}: nothing has the {table.columns[0]} {text!r}, or holds it as lon,lat")
    return int(is_it.argmax())
