"""Striped files stay open between windows, so that the next one along finds their decoded rows in GDAL's cache.

Otherwise each window would decode rows as wide as the scene, and the time would grow with the square of its width.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock

from rasterio.io import DatasetReader

from data_pipelines.imagery.gdal import open_dataset, reading

_MOST_OPEN_FILES = 16
# The CRS takes two thirds of the time to open a TIFF. This skips it, and any .aux.xml.
# The @ lets other formats ignore the option.
_PIXELS_ONLY = {"@GEOREF_SOURCES": "NONE"}


@dataclass
class _Kept:
    """Threads take turns at one dataset, as each of their own would decode the rows again."""

    dataset: DatasetReader
    turn: Lock = field(default_factory=Lock)


_kept: dict[tuple[str, str], _Kept] = {}  # a dataset that is dropped from it closes once its last reader is done
_keepers: list[None] = []
_lock = Lock()


@contextmanager
def keeping_strips() -> Iterator[None]:
    """They are closed when the last such block ends, in whichever thread."""
    _keepers.append(None)
    try:
        yield
    finally:
        with _lock:
            _keepers.pop()
            if not _keepers:
                _kept.clear()


@contextmanager
def dataset_at(path: str, version: str, has_sidecars: bool) -> Iterator[DatasetReader]:
    """For its pixels, and for this thread alone. `version` changes when the file does."""
    with reading(path):
        kept = _kept.get((path, version)) or _Kept(open_dataset(path, **({} if has_sidecars else _PIXELS_ONLY)))
        if kept.dataset.block_shapes[0][1] >= kept.dataset.width:
            with _lock:
                kept = _kept.pop((path, version), kept)
                if _keepers:
                    _kept[path, version] = kept
                if len(_kept) > _MOST_OPEN_FILES:
                    del _kept[next(iter(_kept))]
        with kept.turn:
            yield kept.dataset
