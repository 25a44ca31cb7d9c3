"""Which images there are and what is said of each, from class folders or a table."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data_pipelines.errors import InputError, some_of
from data_pipelines.imagery.files import is_image, list_files
from data_pipelines.labels.splits import SPELLINGS
from data_pipelines.tables import Table, read_table

LABEL_COLUMNS = ("label", "labels", "class", "classes", "class_name", "category")
_FILE_COLUMNS = ("file", "path", "image", "file_name", "file_path", "image_path", "image_name")
_SPLIT_COLUMNS = ("split", "subset", "set")
_MOST_CLASSES = 5000
_YES, _NO = ("1", "1.0", "true", "yes", "y", "x"), ("0", "0.0", "false", "no", "n")


@dataclass(frozen=True)
class Listing:
    """`table` has one row or more for each of `files`; `owners` says whose each row is. Methods add to `problems`."""

    table: Table
    files: list[str]
    owners: NDArray[np.intp]
    problems: list[object]

    @classmethod
    def read(cls, source: str) -> Listing:
        """A table, whose paths are relative to its folder; or images in `[split/]class/` folders."""
        path = Path(source).expanduser()
        problems: list[object] = []
        if path.is_file() and not is_image(path) and path.suffix.lower() != ".zip":
            table = read_table(path, _FILE_COLUMNS)
            names = table.column(*_FILE_COLUMNS).astype(str)
            if len(blank := names.index[names == ""]):
                raise InputError(f"{path}: no file is named in line {some_of(blank)}")
            paths = [_find(path.parent, name) for name in names]
        else:
            paths, damaged = list_files(source)
            InputError.raise_all(damaged)
            table = _from_folders(source, paths := list(filter(is_image, paths)))
            empty = (each for each in path.glob("[!.]*/") if not any(map(is_image, each.rglob("*"))))
            problems += [f"{folder}: a class with no examples" for folder in empty if folder.name != "__MACOSX"]
        owners, files = pd.factorize(pd.Series(paths), sort=True)
        return cls(table, list(files), owners, problems)

    def cells(self, *columns: str) -> list[list[Any]]:
        """For each file, all that the first of `columns` holds about it."""
        found: list[list[Any]] = [[] for _ in self.files]
        for owner, cell in zip(self.owners, self.table.column(*columns), strict=True):
            found[owner] += cell if isinstance(cell, list) else [cell] * (cell != "")
        return found

    def report(self, cause: str, is_bad: Iterable[object]) -> None:
        """Add one problem that names the files for which `is_bad` holds."""
        if names := [Path(file).name for file, bad in zip(self.files, is_bad, strict=True) if bad]:
            self.problems.append(f"{self.table.name}: {cause} for {some_of(names)}")

    @cached_property
    def splits(self) -> NDArray[np.str_]:
        """Each file's, and `train` for all if none is given."""
        if not self.table.find(*_SPLIT_COLUMNS):
            return np.full(len(self.files), "train")
        named = [{SPELLINGS.get(str(cell).lower(), "") for cell in each} for each in self.cells(*_SPLIT_COLUMNS)]
        self.report("the split is not train, val or test", (not each or "" in each for each in named))
        self.report("two splits are given", (len(each) > 1 for each in named))
        return np.array([min(each, default="") for each in named], "U5")

    def classes(
        self, columns: Sequence[str], several: bool = False, known: Sequence[str] = ()
    ) -> tuple[list[str], NDArray[np.float32]]:
        """The classes, or a model's `known` ones, and [files, classes] of 0 and 1.

        If a file may have `several`, a cell lists them, or else each of `columns` says yes or no to one.
        """
        labels = self._labels(columns, several)
        names = list(known) or classes_in(name for each in labels for name in each)
        if len(names) > _MOST_CLASSES:
            raise InputError(f"{self.table.name}: {len(names):,} classes are past the limit of {_MOST_CLASSES:,}")
        places = {class_key(name): at for at, name in enumerate(names)}
        marks = np.zeros((len(labels), len(names)), np.float32)
        if unknown := {name for each in labels for name in each if class_key(name) not in places}:
            raise InputError(
                f"{self.table.name}: the model has no class {some_of(sorted(unknown))}; it has {some_of(names, 12)}"
            )
        for row, each in zip(marks, labels, strict=True):
            row[[places[class_key(name)] for name in each]] = 1
        return names, marks

    def class_amounts(self, columns: Sequence[str]) -> NDArray[np.float32] | None:
        """The marks of `classes`, if there are labels."""
        return self.classes(columns)[1] if columns or self.table.find(*LABEL_COLUMNS) else None

    def _labels(self, columns: Sequence[str], several: bool) -> list[list[str]]:
        if several and len(columns) > 1:
            ticks = [[str(each[0]).lower() if each else "0" for each in self.cells(column)] for column in columns]
            for column, marks in zip(columns, ticks, strict=True):
                self.report(f"{column} is not 0 or 1", (mark not in _YES + _NO for mark in marks))
            return [
                [name for name, mark in zip(columns, row, strict=True) if mark in _YES]
                for row in zip(*ticks, strict=True)
            ]
        texts = [list(map(str, each)) for each in self.cells(*(columns or LABEL_COLUMNS))]
        if several:
            between = r"[;|]" if any(re.search(r"[;|]", text) for each in texts for text in each) else ","
            return [
                [word for text in each for part in re.split(between, text) if (word := part.strip(" []'\""))]
                for each in texts
            ]
        self.report("no label is given", (not each for each in texts))
        self.report(
            "two labels are given (see task: multi_label)", (len({*map(class_key, each)}) > 1 for each in texts)
        )
        return texts

    def numbers(self, columns: Sequence[str]) -> NDArray[np.float32]:
        """[files, columns]."""
        rows = pd.concat([self.table.numbers(column) for column in columns], axis=1).groupby(self.owners)
        self.report("a value is missing or given twice", (rows.nunique() != 1).any(axis=1))
        return rows.first().to_numpy(np.float32)


def class_key(name: object) -> str:
    """One spelling for the names of a class that differ in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def classes_in(names: Iterable[object]) -> list[str]:
    """Each class once, in its commonest spelling and in alphabetical order."""
    spellings = pd.Series(list(map(str, names))).value_counts().sort_index().sort_values(kind="stable").index
    return [name for _, name in sorted({class_key(name): name for name in spellings}.items())]


def _find(folder: Path, name: str) -> str:
    """Tables from Windows have its slashes and its indifference to case."""
    if "://" in name:
        return name
    relative = Path(name.replace("\\", "/"))
    if not (path := folder / relative).exists() and not relative.is_absolute():
        path = next(folder.glob(glob.escape(str(relative)), case_sensitive=False), path)
    return os.path.abspath(path)  # noqa: PTH100


def _from_folders(source: str, files: Sequence[str]) -> Table:
    root = os.path.commonpath([Path(file).parent for file in files])
    folders = [Path(file).relative_to(root).parts[:-1] for file in files]
    columns = {
        "split": [next((part for part in parts if part.lower() in SPELLINGS), "") for parts in folders],
        "label": [next((part for part in parts if part.lower() not in SPELLINGS), "") for parts in folders],
    }
    rows = pd.DataFrame({"file": files} | {name: cells for name, cells in columns.items() if any(cells)}, dtype=object)
    return Table(source, rows)
