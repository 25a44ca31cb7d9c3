"""The `export` verb."""

import pyarrow as pa

from data_pipelines.atomic import StrPath
from data_pipelines.index_store import IndexStore
from data_pipelines.vectors import stream_geoparquet

_COLUMNS = ["scene", "date", "lon", "lat", "size", "embedding", "geometry"]


def export(index: StrPath, output: StrPath, *, overwrite: bool = False) -> int:
    """Write every tile's footprint, scene, date and float32 embedding as GeoParquet. Returns the number of tiles."""
    store = IndexStore.open(index).warn_if_unfinished()
    schema = store.tiles(_COLUMNS, "false").schema
    embedding = pa.field("embedding", pa.list_(pa.float32(), store.header.dimensions))
    schema = schema.set(schema.get_field_index("embedding"), embedding)
    model = {"geoformer:model": store.header.model, "geoformer:fingerprint": store.header.fingerprint}
    return stream_geoparquet(store.stream(_COLUMNS), schema.with_metadata(model), output, overwrite)
