"""Refusing files that are cut short, before any work is spent on them."""

import logging
import math
import os
import struct
import tarfile
import zipfile
import zlib
from heapq import heappop, heappush
from typing import IO

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from data_pipelines.errors import InputError
from data_pipelines.imagery.files import file_of, open_bytes

_READING_GAPS_AS_ZEROS = ("ENVI", "HFA", "PCIDSK")  # GDAL's drivers
_PCIDSK_SECTOR, _PCIDSK_SPARE_TILES = 512, 17
_ERDAS_NODE = struct.Struct("<I8xIII64x32s")  # the next node, the first child, where its data is, how much, its type
_ERDAS_BLOCK = np.dtype([("file", "<u2"), ("start", "<u4"), ("size", "<u4"), ("is_written", "<u2"), ("coding", "<u2")])
_ERDAS_BLOCKS_START = 22  # in the data of a node that lists blocks
_MOST_LIST_BYTES = 1 << 26


def check_whole(name: str, dataset: DatasetReader) -> None:
    """Most drivers fail on the last pixel. For those that do not, the file is measured against its header."""
    corner = Window(dataset.width - 1, dataset.height - 1, 1, 1)
    dataset.read(dataset.count, window=corner)
    dataset.read_masks(1, window=corner)
    if dataset.driver not in _READING_GAPS_AS_ZEROS:
        return
    if "://" in name:
        logging.getLogger(__name__).warning("%s: in this format a failed request reads as black; download it", name)
    elif file_of(name).is_file():
        try:
            _check_sizes(name, dataset)
        except NotImplementedError:  # Windows packs large files with Deflate64, which GDAL reads and Python does not
            logging.getLogger(__name__).warning("%s: would read as black if it were cut short; unpack it", name)
        except (zipfile.BadZipFile, zlib.error, tarfile.TarError, EOFError) as error:
            raise InputError(f"{name}: the archive is truncated or damaged ({error})") from error


def _check_sizes(name: str, dataset: DatasetReader) -> None:
    for path, needed in _least_sizes(name, dataset).items():
        with open_bytes(path) as file:
            if file.seek(0, os.SEEK_END) < needed:
                raise InputError(f"{path}: the file is truncated; its header describes {needed:,} bytes")


def _least_sizes(path: str, dataset: DatasetReader) -> dict[str, int]:
    if dataset.driver == "ENVI":
        is_raw = dataset.tags(ns="ENVI").get("file_compression", "0") == "0"
        return {path: _pixel_bytes(dataset)} if is_raw else {}
    with open_bytes(path) as file:
        if dataset.driver == "PCIDSK":
            return {path: _pcidsk_size(file, dataset)}
        spilled = {each: _pixel_bytes(dataset) for each in dataset.files if each.lower().endswith(".ige")}
        return {path: _erdas_size(file)} | spilled


def _pixel_bytes(dataset: DatasetReader) -> int:
    bits = sum(
        int(dataset.tags(index, ns="IMAGE_STRUCTURE").get("NBITS", 8 * np.dtype(dtype).itemsize))
        for index, dtype in zip(dataset.indexes, dataset.dtypes, strict=True)
    )
    return dataset.width * dataset.height * bits // 8


def _pcidsk_size(file: IO[bytes], dataset: DatasetReader) -> int:
    """Where the rows of pixels end. A tiled file has only its whole size, with room for tiles that may not be there."""
    header = file.read(_PCIDSK_SECTOR)
    whole, first, count = (int(header[at : at + 16].strip() or 0) for at in (16, 304, 320))
    if count:
        return _PCIDSK_SECTOR * (first - 1 + count)
    tile = max(math.prod(dataset.block_shapes[0]), 256**2) * max(np.dtype(each).itemsize for each in dataset.dtypes)
    return _PCIDSK_SECTOR * whole - _PCIDSK_SPARE_TILES * tile


def _erdas_size(file: IO[bytes]) -> int:
    """Where the last node or block of pixels ends. The file is a tree of nodes, and GDAL tells of neither.

    Nodes are read in the file's order, as each step back in an archive's member inflates it from its start.
    """
    file.seek(16)
    file.seek(int.from_bytes(file.read(4), "little") + 8)
    pending, seen, lists = [int.from_bytes(file.read(4), "little")], {0}, []
    while pending:
        if (place := heappop(pending)) in seen:
            continue
        seen.add(place)
        file.seek(place)
        if len(node := file.read(_ERDAS_NODE.size)) < _ERDAS_NODE.size:
            return place + _ERDAS_NODE.size
        following, child, start, size, kind = _ERDAS_NODE.unpack(node)
        heappush(pending, following)
        heappush(pending, child)
        if kind.startswith(b"Edms_State\0"):
            lists.append((start, size))
    return max((max(start + size, _end_of_blocks(file, start, size)) for start, size in sorted(lists)), default=0)


def _end_of_blocks(file: IO[bytes], start: int, size: int) -> int:
    file.seek(start)
    count = int.from_bytes(file.read(_ERDAS_BLOCKS_START)[:4], "little")
    listed = file.read(min(count * _ERDAS_BLOCK.itemsize, size, _MOST_LIST_BYTES))
    blocks = np.frombuffer(listed, _ERDAS_BLOCK, len(listed) // _ERDAS_BLOCK.itemsize)
    ends = blocks["start"].astype(np.int64) + blocks["size"]
    return int(ends.max(initial=0, where=blocks["is_written"] > 0))
