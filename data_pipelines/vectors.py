"""Vector layers in and out."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numpy.typing import ArrayLike

from data_pipelines.atomic import StrPath, atomic_output
from data_pipelines.errors import InputError
from data_pipelines.tables import check_rows

PARQUET_SUFFIXES = (".parquet", ".geoparquet")
SUFFIXES = (".geojson", ".json", ".gpkg", ".csv", *PARQUET_SUFFIXES)
_MOST_VERTICES = 200_000_000


def read_features(path: StrPath, preferred: str | None = None, **options: Any) -> gpd.GeoDataFrame:
    """The `preferred` layer of a vector file, or else its only one. `options` are those of GDAL's driver."""
    if not Path(path).exists():
        raise InputError(f"{path}: no such file")
    with _readable(path, "vector"):
        if Path(path).suffix.lower() in PARQUET_SUFFIXES:
            check_rows(path, sum(pq.read_metadata(file).num_rows for file in pq.ParquetDataset(path).files))
            features = gpd.read_parquet(path)
        else:
            layers = gpd.list_layers(path).dropna()["name"].tolist()
            if preferred not in layers and len(layers) != 1:
                raise InputError(f"{path}: must hold one layer with geometry, but has {', '.join(layers) or 'none'}")
            features = gpd.read_file(path, layer=preferred if preferred in layers else layers[0], **options)
    check_vertices(features.geometry.array, path, _MOST_VERTICES)
    return features


def check_vertices(shapes: ArrayLike, name: object, most: int) -> None:
    if (count := shapely.get_num_coordinates(shapes).sum()) > most:
        raise InputError(f"{name}: its {count:,} vertices are past the limit of {most:,}; simplify it or give a part")


def read_flat_parquet(path: Path) -> pd.DataFrame:
    """Nested fields become columns such as `names.primary`. Lists are not read, as Python would unpack each one."""
    with _readable(path, "Parquet"):
        file = pq.ParquetFile(path)
        check_rows(path, file.metadata.num_rows)
        plain = [each.path for each in file.schema if not each.max_repetition_level and "geometry" not in each.path]
        frame = file.read(plain).flatten().to_pandas(ignore_metadata=True)
        if b"geo" not in (file.schema_arrow.metadata or {}):
            return frame
        geometry = gpd.read_parquet(path, columns=[json.loads(file.schema_arrow.metadata[b"geo"])["primary_column"]])
    return gpd.GeoDataFrame(frame, geometry=geometry.geometry.array)


def write_features(features: gpd.GeoDataFrame, path: StrPath, overwrite: bool = False) -> None:
    """Write the format that the suffix names. CSV holds the geometry as WKT."""
    with atomic_output(path, overwrite, SUFFIXES) as draft:
        suffix = draft.suffix.lower()
        if suffix in PARQUET_SUFFIXES:
            features.to_parquet(draft)
        elif suffix == ".csv":
            features.to_wkt().map(_not_a_formula).rename(columns=_not_a_formula).to_csv(draft, index=False)
        elif suffix == ".gpkg":
            features.to_file(draft, driver="GPKG")
        else:  # by way of memory, since GDAL ends this format without a word on a full disk
            features.to_file(text := io.BytesIO(), driver="GeoJSON", layer=draft.stem)
            draft.write_bytes(text.getbuffer())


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


@contextmanager
def _readable(path: StrPath, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"{path}: not a readable {kind} file ({str(error).split(';')[0]})") from error


def _not_a_formula(cell: object) -> object:
    """Spreadsheets run a cell that starts with one of these, unless a quote comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
