"""From paths, folders, globs, zips, URLs and datasets to pieces. A file's kind is told by its content."""

import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.imagery.files import matching_paths, public_name
from data_pipelines.weather.datasets import MOST_OPEN_FILES, pieces_of
from data_pipelines.weather.grids import check_points
from data_pipelines.weather.kinds import kind_of
from data_pipelines.weather.pieces import Piece

type Source = StrPath | xr.Dataset | xr.DataArray
type Sources = Source | Sequence[Source | Piece]
type Found = Iterator[Piece | InputError]

_MOST_COORDINATES = 10_000_000


def find_pieces(sources: Sources, scratch: Path, group: str | None = None) -> Found:
    """Zips are unpacked into `scratch`, which must last as long as the pieces. `group` names a part of a file."""
    for source in [sources] if isinstance(sources, str | PathLike | xr.Dataset | xr.DataArray) else sources:
        if isinstance(source, Piece):
            yield source
        elif isinstance(source, xr.Dataset | xr.DataArray):
            yield from _checked(source if isinstance(source, xr.Dataset) else source.to_dataset(), "the dataset")
        elif "://" in (text := str(source)):
            yield from _checked(_open(text, public_name(text), "zarr", group), public_name(text))
        else:
            for match in matching_paths(Path(source).expanduser(), text):
                yield from _pieces_at(match, str(match), scratch, group)


def _checked(dataset: xr.Dataset, name: str) -> Found:
    for piece in pieces_of(dataset, name):
        if isinstance(piece, Piece):
            check_points(name, *piece.grid.shape)
        yield piece


def _open(path: StrPath, name: str, engine: str, group: str | None) -> xr.Dataset:
    """Lazily, and with no cache, so that memory does not grow with what has been read."""
    options: dict[str, Any] = {"engine": engine, "group": group, "cache": False, "decode_timedelta": False}
    try:
        with warnings.catch_warnings(action="ignore"), xr.set_options(file_cache_maxsize=MOST_OPEN_FILES):
            dataset = xr.open_dataset(path, create_default_indexes=False, **options)  # which would read the axes
            axes = {key: each.variable for key, each in dataset.coords.items() if each.dims == (key,)}
            if not (vast := [key for key, axis in axes.items() if axis.size > _MOST_COORDINATES]):
                return dataset.assign_coords(xr.Coordinates(axes))
    except ImportError as error:
        raise InputError(f"{name}: needs `pip install gcsfs s3fs`, or the store's https:// address") from error
    except Exception as error:  # each format's library has errors of its own
        cause = str(error).replace(str(path), name)[:200]
        raise InputError(
            f"{name}: not a readable {'Zarr store' if engine == 'zarr' else 'NetCDF file'} ({cause})"
        ) from error
    raise InputError(f"{name}: its axis {vast[0]} is past the limit of {_MOST_COORDINATES:,} values")


def _pieces_at(path: Path, name: str, scratch: Path, group: str | None) -> Found:
    match kind_of(path):
        case "zarr":
            yield from _checked(_open(path, name, "zarr", group), name)
        case "netcdf":
            dataset = _open(path, name, "netcdf4", group)
            _check_length(dataset, path, name)
            yield from _checked(dataset, name)
        case "grib":
            from data_pipelines.weather.grib import grib_pieces  # slow to import

            yield from grib_pieces(path, name)
        case "zip":
            folder = Path(tempfile.mkdtemp(dir=scratch))
            try:
                with zipfile.ZipFile(path) as archive:
                    if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
                        raise InputError(f"{name}: is too large to unpack in {scratch.parent}; unpack it elsewhere")
                    archive.extractall(folder)
            except zipfile.BadZipFile as error:
                raise InputError(f"{name}: the archive is truncated or damaged ({error})") from error
            yield from _pieces_at(folder, name, scratch, group)
        case "folder":
            for file in sorted(path.iterdir()):
                if not file.name.startswith((".", "__")) and kind_of(file):
                    yield from _pieces_at(file, f"{name}/{file.name}", scratch, group)
        case _:
            raise InputError(f"{name}: not NetCDF, GRIB, Zarr or a zip of them")


def _check_length(dataset: xr.Dataset, path: Path, name: str) -> None:
    """The NetCDF library reads what is missing from a classic file as zeros."""
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    needed = sum(each.size * np.dtype(each.encoding.get("dtype", "i1")).itemsize for each in dataset.variables.values())
    if is_classic and needed > path.stat().st_size:
        raise InputError(f"{name}: the file is cut short; download it again")
