"""Outputs that appear whole or not at all, from one writer at a time."""

import ctypes
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from data_pipelines.errors import InputError

StrPath = str | os.PathLike[str]

_PATIENCE = 2  # seconds to wait for another writer of the same file, which is enough for one of a cache
_HERE, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
_NEARLY_FULL = 1 << 20
_FULL = re.compile("No space left|quota exceeded|File too large|disk is full", re.IGNORECASE)
_FORBIDDEN = re.compile("Permission denied|Read-only file system", re.IGNORECASE)
_SYMPTOMS = re.compile("rasterio|pyogrio|builtins NetCDF")  # an error's module, and then its message


class UnwritableError(OSError):
    """No fault of any input, so a run keeps what it has done."""


def check_output(path: StrPath, overwrite: bool, suffixes: Collection[str] | None = None) -> None:
    """Refuse an output that cannot or must not be written. Call it before the work that it is to hold."""
    path = Path(path)
    if suffixes is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {', '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{path}: is a folder")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists; pass --overwrite to replace it")


@contextmanager
def locked(lock: Path, output: StrPath, patience: float = 0) -> Iterator[None]:
    """Be the one writer of `output`. The system frees the lock of a process that is killed."""
    from filelock import FileLock, Timeout  # slow to import

    try:
        held = FileLock(lock).acquire(timeout=patience)
    except Timeout:
        raise InputError(f"{output}: another run is writing it; wait for that one to end") from None
    with held:
        yield


@contextmanager
def explaining_full_disk(output: StrPath, only_writes: bool = False) -> Iterator[None]:
    """Each library reports a refused write as an error of its own, and many without the cause.

    Past a quota, GDAL and netCDF name only symptoms. Those are taken for a full disk in a block that `only_writes`.
    """
    try:
        yield
    except InputError, UnwritableError:
        raise
    except Exception as error:
        folder = next(each for each in Path(output).absolute().parents if each.exists())
        story = " ".join(map(str, _causes(error)))
        if _FULL.search(story) or shutil.disk_usage(folder).free < _NEARLY_FULL:
            raise UnwritableError(f"{output}: cannot be written, as the disk is full") from error
        if _FORBIDDEN.search(story) or not os.access(folder, os.W_OK):
            raise UnwritableError(f"{output}: cannot be written ({str(error)[:200]})") from error
        if only_writes and _SYMPTOMS.match(f"{type(error).__module__} {error}"):
            raise UnwritableError(f"{output}: cannot be written; is the disk full? ({str(error)[:200]})") from error
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def staged(path: StrPath, replaces_folder: bool = False) -> Iterator[Path]:
    """Yield a path to build a file or folder at, which becomes `path` if the block succeeds.

    Its parent is a scratch folder on the same file system.
    """
    path = Path(path)
    with _scratch(path) as scratch:
        yield (draft := scratch / path.name)
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        elif replaces_folder and path.is_dir():
            return replace_folder(draft, path)
        draft.replace(path)


@contextmanager
def atomic_output(path: StrPath, overwrite: bool, suffixes: Collection[str] | None = None) -> Iterator[Path]:
    """`staged`, for a result file that must not replace another unasked."""
    check_output(path, overwrite, suffixes)
    with staged(path) as draft:
        yield draft
        check_output(path, overwrite)


def replace_folder(new: Path, path: Path) -> None:
    """The old one ends up beside `new`, to be removed with the scratch folder that holds that."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if swap and swap(_HERE, os.fsencode(new), _HERE, os.fsencode(path), _EXCHANGE) == 0:
        return
    # Other systems, and NFS, cannot swap two folders in one step.
    old = new.with_name(f"old-{path.name}")
    try:
        path.replace(old)
        new.replace(path)
    finally:
        if not path.exists():
            old.replace(path)


def remove_folder(path: Path) -> None:
    """All at once, so that a kill leaves no half of it."""
    with _scratch(path) as scratch:
        path.replace(scratch / path.name)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """An empty folder beside `path`. Its name is fixed, so what a killed run left there goes with the next run."""
    root = path.absolute().with_name(f".{path.name}.partial")
    with explaining_full_disk(path, only_writes=True), locked(root / "lock", path, _PATIENCE):
        try:
            shutil.rmtree(scratch := root / "draft", ignore_errors=True)
            scratch.mkdir()
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):  # the next writer is there already
                (root / "lock").unlink()
                root.rmdir()
