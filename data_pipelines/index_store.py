"""An index on disk: a folder with a JSON header and two LanceDB tables. docs/search.md gives the format."""

import hashlib
import json
import logging
import os
import uuid
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from data_pipelines.atomic import StrPath, explaining_full_disk, locked, staged
from data_pipelines.dates import Period
from data_pipelines.errors import InputError
from data_pipelines.memory import release_freed_memory

os.environ.setdefault("LANCEDB_LOG", "error")

FORMAT = 1
EXTRA_DIMENSIONS = 8  # after the embedding in `vector`; RaBitQ wants a multiple of eight

LOCK = "writer.lock"

_log = logging.getLogger(__name__)
_HEADER, _BACKDROP, _UNFINISHED = "index.json", "backdrop.npy", "unfinished"
_LEAST_ROWS_FOR_ANN = 30_000
_ROWS_PER_PARTITION, _PROBES = 4096, 84  # that many give a recall above 0.95 at a million tiles
_MOST_FRAGMENTS, _COMMITS_BETWEEN_MERGES = 64, 256
_COMPACTION = {"target_rows_per_fragment": 65_536}  # a merge holds about two such files in memory

VectorColumn = Literal["embedding", "vector"]
State = Literal["unfinished", "area", "complete"]


@dataclass(frozen=True)
class Header:
    """What never changes about an index. Queries must use the same model and prompt `templates`."""

    model: str
    fingerprint: str
    dimensions: int
    templates: tuple[str, ...]

    @staticmethod
    def read(index: StrPath) -> Header:
        fields = json.loads(Path(index, _HEADER).read_bytes())
        return Header(fields["model"], fields["fingerprint"], fields["dimensions"], tuple(fields["templates"]))


@dataclass(frozen=True)
class SceneRecord:
    """How a scene was indexed, and how to read it again.

    `recipe` stands for its files and every setting, and `mosaic` for the recipes of all the scenes it was joined to.
    """

    name: str
    state: State
    recipe: int
    mosaic: int
    files: list[str]
    options: dict[str, Any]
    stretch: dict[str, Any] | None
    grid: dict[str, Any]


def digest(*parts: object) -> int:
    """A 64-bit key for plain values. Filters hold these keys, so no user's text ever reaches SQL."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


def is_index(path: StrPath) -> bool:
    """Whether `path` claims to be an index. Other programs' folders have an index.json too."""
    return Path(path, _HEADER).is_file() and any(Path(path).glob("*.lance"))


def matrix(column: pa.ChunkedArray) -> NDArray[np.float32]:
    """A vector column as [rows, dimensions]."""
    return column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size).astype(np.float32)


class IndexStore:
    """Readers need no lock, as each write is one atomic commit. Writers take `writing`."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.header = path, header
        self._tiles = _connect(path).open_table("tiles")
        self._scenes = _connect(path).open_table("scenes")
        self._commits = 0
        # LanceDB would load whatever model is named there, and may run that model's code.
        if any(b"embedding_functions" in (table.schema.metadata or {}) for table in (self._tiles, self._scenes)):
            raise ValueError("it asks to run a model of its own")

    @staticmethod
    def open(path: StrPath) -> IndexStore:
        """The same object for the same index, so that its caches stay warm between queries."""
        if not is_index(path):
            raise InputError(f"{path}: {'is not an index' if Path(path).exists() else 'no such index'}")
        try:
            text = Path(path, _HEADER).read_text(encoding="utf-8")
            if (version := json.loads(text)["format"]) <= FORMAT:
                return _open_store(Path(path).resolve(), text)
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"{path}: the index is damaged ({str(error)[:150]})") from error
        raise InputError(
            f"{path}: has format {version}, from a newer GeoFormer; this one reads {FORMAT}, so upgrade it"
        )

    @staticmethod
    def create(path: StrPath, header: Header, backdrop: NDArray[np.float32]) -> IndexStore:
        """An empty index. `backdrop` holds the text embeddings that every tile's score is set against."""
        tiles = pa.schema(
            {
                "key": pa.int64(),
                "block": pa.int64(),
                "sources": pa.list_(pa.int64()),
                "scene": pa.string(),
                "date": pa.date32(),
                "lon": pa.float64(),
                "lat": pa.float64(),
                "size": pa.float32(),
                "geometry": pa.binary(),
                "embedding": pa.list_(pa.float16(), header.dimensions),
                "vector": pa.list_(pa.float16(), header.dimensions + EXTRA_DIMENSIONS),
            }
        )
        scenes = pa.schema({"id": pa.int64(), "state": pa.string(), "record": pa.string()})
        with staged(path) as draft:
            _connect(draft).create_table("tiles", schema=tiles)
            _connect(draft).create_table("scenes", schema=scenes)
            np.save(draft / _BACKDROP, backdrop)
            fields = {"format": FORMAT, "id": uuid.uuid4().hex, **asdict(header)}
            (draft / _HEADER).write_text(json.dumps(fields, indent=2), encoding="utf-8")
        return IndexStore.open(path)

    @cached_property
    def backdrop(self) -> NDArray[np.float32]:
        return np.load(self.path / _BACKDROP)

    def __len__(self) -> int:
        return self._tiles.count_rows()

    def count(self, where: str) -> int:
        """How many tiles pass a filter."""
        with self._reading():
            return self._tiles.count_rows(where)

    def scenes(self, ids: Collection[int] | None = None) -> dict[str, SceneRecord]:
        """The scenes with these digests of their names, or all, by name."""
        with self._reading():
            rows = _select(self._scenes, ["record"], None if ids is None else among("id", ids)).to_arrow()
        return {(fields := json.loads(text))["name"]: SceneRecord(**fields) for text in rows["record"].to_pylist()}

    @property
    def is_unfinished(self) -> bool:
        """Whether the last run has not ended, or some scene is only partly there."""
        with self._reading():
            return (self.path / _UNFINISHED).exists() or self._scenes.count_rows("state = 'unfinished'") > 0

    def warn_if_unfinished(self) -> IndexStore:
        if self.is_unfinished:
            _log.warning("%s: is only partly indexed; run `geoformer index` again to finish", self.path)
        return self

    def tiles(self, columns: Sequence[str], where: str | None = None) -> pa.Table:
        """The tiles that pass a filter."""
        with self._reading():
            return _select(self._tiles, columns, where).to_arrow()

    def sources_at(self, lon: float, lat: float, scene: str) -> list[int]:
        """The ids of the scenes under a scene's tiles with exactly this centre."""
        rows = self.tiles(["sources"], f"lon = {float(lon)!r} AND lat = {float(lat)!r} AND {touching([scene])}")
        return sorted(set(rows["sources"].combine_chunks().flatten().to_pylist()))

    def stream(self, columns: Sequence[str], where: str | None = None) -> Iterator[pa.Table]:
        """`tiles`, a batch at a time."""
        with self._reading():
            for batch in _select(self._tiles, columns, where).to_batches(8192):
                yield pa.Table.from_batches([batch])

    def nearest(
        self, column: VectorColumn, weights: NDArray[np.float32], count: int, columns: Sequence[str], where: str | None
    ) -> pa.Table:
        """The `count` tiles whose `column` has about the largest dot product with `weights`."""
        query = self._tiles.search(weights, vector_column_name=column).distance_type("dot").limit(count)
        # The few tiles that pass a filter may lie in any partition, however far from the query.
        rows = len(self)
        probes = rows // _ROWS_PER_PARTITION + 1 if where else round(_PROBES * max(1, rows / 1e6) ** 0.5)
        query = query.select([*columns, "_distance"]).nprobes(probes)
        with self._reading():
            return (query.where(where, prefilter=True) if where else query).to_arrow()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """`tidy` removes files that a query in another process may still be reading."""
        try:
            yield
        except RuntimeError as error:
            if "Not found" not in str(error):
                raise
            raise InputError(
                f"{self.path}: lacks one of its files. If a run was writing to it, ask again; if not, it is damaged"
            ) from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep a second run from adding the same tiles. A run that stops after changing them leaves its mark."""
        with locked(self.path / LOCK, self.path), explaining_full_disk(self.path):
            mark, versions = self.path / _UNFINISHED, (self._tiles.version, self._scenes.version)
            was_marked = mark.exists()
            mark.touch()
            try:
                yield
            except Exception:  # after Ctrl-C a commit may still be on its way
                if not was_marked and versions == (self._tiles.version, self._scenes.version):
                    mark.unlink(missing_ok=True)
                raise
            mark.unlink()

    def add_tiles(self, columns: dict[str, Any]) -> None:
        """Append rows in one commit. Vector columns are [rows, dimensions]."""
        for name in ("embedding", "vector"):
            values = columns[name].astype(np.float16)
            columns = columns | {name: pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])}
        self._tiles.add(pa.table(columns, schema=self._tiles.schema))
        self._commits += 1
        if not self._commits % _COMMITS_BETWEEN_MERGES:
            self._merge_files()

    def delete_tiles(self, where: str) -> None:
        self._tiles.delete(where)

    def put_scenes(self, records: Collection[SceneRecord]) -> None:
        """Add or replace records in one commit."""
        rows = [{"id": digest(each.name), "state": each.state, "record": json.dumps(asdict(each))} for each in records]
        if rows:
            self._scenes.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def tidy(self) -> None:
        """Merge small files, and bring the approximate search up to date once a scan would be slow."""
        from lancedb.index import IvfRq

        self._merge_files()
        for column in self.needs_training:
            release_freed_memory()
            config = IvfRq("dot", len(self) // _ROWS_PER_PARTITION, num_bits=5, max_iterations=15, sample_rate=64)
            self._tiles.create_index(column, config=config)

    def _merge_files(self) -> None:
        """Each commit stores a list of all files, so without this the lists would grow with the square of a run."""
        for table in (self._tiles, self._scenes):
            if table.stats()["fragment_stats"]["num_fragments"] > _MOST_FRAGMENTS:
                release_freed_memory()
                # Kept, the small files would double the size. A query that was reading one must be asked again.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    table.optimize(cleanup_older_than=timedelta(0), compaction_options=_COMPACTION)

    @property
    def needs_training(self) -> list[str]:
        """The vector columns that are large enough for an approximate index, and lack one or have outgrown it."""
        if len(self) < _LEAST_ROWS_FOR_ANN:
            return []
        stats = {column: self._tiles.index_stats(f"{column}_idx") for column in ("vector", "embedding")}
        return [name for name, each in stats.items() if not each or each.num_unindexed_rows > _LEAST_ROWS_FOR_ANN / 3]


def among(column: str, keys: Collection[int]) -> str:
    """A filter for rows whose `column` is one of `keys`."""
    return f"{column} IN ({', '.join(str(int(key)) for key in keys)})" if len(keys) else "false"


def touching(scene_names: Collection[str]) -> str:
    """A filter for tiles with pixels from any of these scenes."""
    return f"array_has_any(sources, {[digest(name) for name in scene_names]})"


def around(lon: float, lat: float) -> str:
    """A filter for tiles centred within about their own size of a point."""
    east, north = 110_000 * np.cos(np.radians(lat)), 110_000  # the least metres in a degree
    return f"abs(lat - ({lat:f})) * {north} < size AND (180 - abs(180 - abs(lon - ({lon:f})))) * {east:f} < size"


def within(bounds: tuple[float, float, float, float] | None, period: Period | None) -> str | None:
    """A filter for tiles centred in west, south, east, north and dated in `period`."""
    clauses = []
    if bounds:
        west, south, east, north = map(float, bounds)
        clauses += [
            f"lat >= {south} AND lat <= {north}",
            f"(lon >= {west} {'AND' if west <= east else 'OR'} lon <= {east})",
        ]
    if period:
        clauses.append(f"date >= date '{period.first}' AND date <= date '{period.last}'")
    return " AND ".join(clauses) or None


@lru_cache(maxsize=4)
def _open_store(path: Path, header_text: str) -> IndexStore:
    """The text, which holds an id, tells an index from the one that it replaced."""
    return IndexStore(path, Header.read(path))


def _connect(path: Path) -> Any:
    import lancedb  # slow to import

    session = lancedb.Session(metadata_cache_size_bytes=64 << 20)  # a long run would fill the default gigabyte
    return lancedb.connect(path, read_consistency_interval=timedelta(0), session=session)


def _select(table: Any, columns: Sequence[str], where: str | None) -> Any:
    query = table.search().select(list(columns)).limit(None)
    return query.where(where) if where else query
