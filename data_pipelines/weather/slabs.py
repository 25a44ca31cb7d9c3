"""Files whose chunks hold many times. Read a time at once, each chunk would be decoded again for every one of them.

So the chunks of one run of times, a slab, are decoded once into a scratch file if they are asked for often.
"""

import math
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.weather.grids import Values
from data_pipelines.weather.pieces import Piece

_LEAST_TIMES = 8  # in a chunk; with fewer, the disk costs about as much as it saves
_DIRECT_READS = 2  # which is all that one forecast takes
_VALUES_AT_ONCE = 2**24

type _Key = tuple[Piece, int, tuple[int, ...], int, int]
type _Tile = tuple[tuple[slice, slice], int]


class Slabs:
    """The scratch file has no name, so that even a kill removes it. It takes at most half of the free disk."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._reads, self._tiles = Counter[_Key](), dict[_Key, list[_Tile]]()

    def quickened(self, piece: Piece) -> Piece:
        is_slow = piece.times is not None and piece.chunks[0] >= _LEAST_TIMES
        return replace(piece, load=partial(self._load, piece), chunks=(1, 1, 1)) if is_slow else piece

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._folder)

    def _load(self, piece: Piece, times: NDArray, levels: Sequence[int], member: int, lead: int) -> Values:
        values, slabs = np.empty((len(times), len(levels), *piece.grid.shape), np.float32), times // piece.chunks[0]
        with self._lock:
            for slab in np.unique(slabs).tolist():
                key, slots = (piece, slab, tuple(levels), member, lead), np.flatnonzero(slabs == slab)
                self._reads[key] += 1
                if self._reads[key] == _DIRECT_READS + 1:
                    self._store(key)
                if key not in self._tiles:
                    values[slots] = piece.load(times[slots], levels, member, lead)
                for slot, (window, offset) in product(slots, self._tiles.get(key, ())):
                    tile = values[slot, :, *window]
                    self._file.seek(offset + int(times[slot] % piece.chunks[0]) * tile.nbytes)
                    tile[:] = np.frombuffer(self._file.read(tile.nbytes), np.float32).reshape(tile.shape)
        return values

    def _store(self, key: _Key) -> None:
        """In tiles of whole chunks, as a slab may be larger than the memory."""
        piece, slab, levels, member, lead = key
        (span, rows, columns), (height, width), load = piece.chunks, piece.grid.shape, piece.load
        times: Any = np.arange(len(piece.times))[slab * span : (slab + 1) * span]  # type: ignore[arg-type]
        depth = len(times) * len(levels)
        if self._file.seek(0, 2) + 8 * depth * height * width > shutil.disk_usage(self._folder).free:
            return
        most = math.ceil(_VALUES_AT_ONCE / (depth * rows * columns))
        across = min(most, math.ceil(width / columns))
        rows, columns, tiles = rows * (most // across), columns * across, []
        for top, left in product(range(0, height, rows), range(0, width, columns)):
            window = slice(top, top + rows), slice(left, left + columns)
            tiles.append((window, self._file.tell()))
            self._file.write(np.ascontiguousarray(load(times, levels, member, lead, window=window), np.float32).data)  # type: ignore[call-arg]
        self._tiles[key] = tiles
