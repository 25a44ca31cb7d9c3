"""Vector layers in and out."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq

from data_pipelines.atomic import StrPath, atomic_output
from data_pipelines.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".geoparquet")
SUFFIXES = (".geojson", ".json", ".gpkg", ".csv", *PARQUET_SUFFIXES)


def read_features(path: StrPath, preferred: str | None = None, **options: Any) -> gpd.GeoDataFrame:
    """The `preferred` layer of a vector file, or else its only one. `options` are those of GDAL's driver."""
    if not Path(path).exists():
        raise InputError(f"{path}: no such file")
    try:
        if Path(path).suffix.lower() in PARQUET_SUFFIXES:
            return gpd.read_parquet(path)
        layers = gpd.list_layers(path).dropna()["name"].tolist()
        if preferred in layers or len(layers) == 1:
            return gpd.read_file(path, layer=preferred if preferred in layers else layers[0], **options)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a readable vector file ({str(error).split(';')[0]})") from error
    raise InputError(f"{path}: must hold one layer with geometry, but has {', '.join(layers) or 'none'}")


def write_features(features: gpd.GeoDataFrame, path: StrPath, overwrite: bool = False) -> None:
    """Write the format that the suffix names. CSV holds the geometry as WKT."""
    with atomic_output(path, overwrite, SUFFIXES) as draft:
        suffix = draft.suffix.lower()
        if suffix in PARQUET_SUFFIXES:
            features.to_parquet(draft)
        elif suffix == ".csv":
            features.to_wkt().map(_not_a_formula).rename(columns=_not_a_formula).to_csv(draft, index=False)
        else:
            features.to_file(draft, driver="GPKG" if suffix == ".gpkg" else "GeoJSON")


def stream_geoparquet(batches: Iterable[pa.Table], schema: pa.Schema, path: StrPath, overwrite: bool = False) -> int:
    """Write batches whose `geometry` column is WKB in WGS 84, one at a time. Returns the number of rows."""
    geometry = {"encoding": "WKB", "geometry_types": ["Polygon", "MultiPolygon"]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    schema = schema.with_metadata({**(schema.metadata or {}), "geo": json.dumps(geo)})
    rows = 0
    with atomic_output(path, overwrite, PARQUET_SUFFIXES) as draft, pq.ParquetWriter(draft, schema) as writer:
        for batch in batches:
            writer.write_table(batch.select(schema.names).cast(schema))
            rows += len(batch)
    return rows


def _not_a_formula(cell: object) -> object:
    """Spreadsheets run a cell that starts with one of these, unless a quote comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
