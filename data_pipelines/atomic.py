"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from data_pipelines.errors import InputError

StrPath = str | os.PathLike[str]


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
def staged(path: StrPath, replaces_folder: bool = False) -> Iterator[Path]:
    """Yield a path to build a file or folder at, which becomes `path` if the block succeeds.

    Its parent is a scratch folder on the same file system, removed in any case.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        elif replaces_folder and path.is_dir():  # one folder cannot be renamed over another
            path.replace(draft.with_name(f"old-{path.name}"))
        draft.replace(path)


@contextmanager
def atomic_output(path: StrPath, overwrite: bool, suffixes: Collection[str] | None = None) -> Iterator[Path]:
    """`staged`, for a result file that must not replace another unasked."""
    check_output(path, overwrite, suffixes)
    with staged(path) as draft:
        yield draft
        check_output(path, overwrite)
