"""The POIs and photos of an index: one Arrow file for each source, replaced whole and read by memory map."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from data_pipelines.atomic import staged
from data_pipelines.errors import InputError
from data_pipelines.index_store import digest

type LayerKind = Literal["pois", "photos"]

FORMAT = 1


@dataclass(frozen=True)
class Layer:
    """`rows` have `lon, lat, embedding`. `model` made the embeddings, and `size` is a place's side in metres."""

    kind: LayerKind
    source: str
    model: str
    fingerprint: str
    size: float
    rows: pa.Table

    def column(self, name: str) -> NDArray:
        return self.rows[name].to_numpy()

    @property
    def embeddings(self) -> NDArray:
        """As they are stored, with no copy."""
        column = self.rows["embedding"]
        return column.chunk(0).flatten().to_numpy().reshape(-1, column.type.list_size)

    def write(self, index: Path) -> None:
        facts = {"format": FORMAT} | {name: value for name, value in vars(self).items() if name != "rows"}
        rows = self.rows.combine_chunks().replace_schema_metadata({"geoformer": json.dumps(facts)})
        path = index / "layers" / f"{self.kind}-{digest(self.source):x}.arrow"
        with staged(path) as draft, pa.ipc.new_file(draft, rows.schema) as writer:
            writer.write_table(rows)


def vector_column(vectors: NDArray) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(np.ravel(vectors), vectors.shape[1])


def read_layers(index: Path) -> list[Layer]:
    return [_read(path) for path in sorted(index.glob("layers/*.arrow"))]


def _read(path: Path) -> Layer:
    try:
        rows = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        facts = json.loads(rows.schema.metadata[b"geoformer"])
        if facts.pop("format") <= FORMAT:
            return Layer(rows=rows, **facts)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: the layer is damaged ({str(error)[:150]}); delete it and index it again") from None
    raise InputError(f"{path}: is from a newer GeoFormer; upgrade")
