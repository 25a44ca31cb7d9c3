"""Tables as programs and spreadsheets save them."""

import csv
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from data_pipelines.errors import InputError, some_of

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    """`rows` are indexed by their line in the file and have `column_key`s for columns.

    A cell is stripped text, or what JSON held. `separator` is empty unless the file is a CSV.
    """

    name: str
    rows: pd.DataFrame
    separator: str = ""

    def find(self, *names: str) -> str | None:
        """The first of the columns that exists."""
        return next((key for key in map(column_key, names) if key in self.rows), None)

    def column(self, *names: str) -> pd.Series:
        if not (key := self.find(*names)):
            raise InputError(f"{self.name}: has no column {names[0]}; its columns are {some_of(self.rows, 12)}")
        return self.rows[key]

    def numbers(self, name: str) -> pd.Series:
        """A column with decimal points or commas, and perhaps grouped thousands. Empty cells give NaN."""
        texts = self.column(name).astype(str).str.replace(r"[\s'\u2019]", "", regex=True).str.replace("\u2212", "-")
        decimal = self._decimal_mark(name, texts[texts.str.contains(r"[.,]")])
        plain = texts.str.replace("." if decimal == "," else ",", "").str.replace(",", ".")
        values = pd.to_numeric(plain, errors="coerce").astype(float)
        if len(bad := texts[~(values.abs() < float("inf")) & (texts != "")]):
            cells = some_of(f"{text!r} in line {line}" for line, text in bad.items())
            raise InputError(f"{self.name}: {name} must hold numbers, not {cells}")
        return values

    def _decimal_mark(self, name: str, texts: pd.Series) -> str:
        """From the cells that have one reading, as 1,234 does not."""
        clear = texts[~texts.str.fullmatch(_GROUPED)]
        last = clear.str.extract(r"([.,])[^.,]*$")[0]
        is_repeated = clear.str.contains(r"\..*\.[^,]*$|,.*,[^.]*$")
        marks = {*last[~is_repeated], *last[is_repeated].map({".": ",", ",": "."})}
        if len(marks) > 1:
            raise InputError(f"{self.name}: {name} has both decimal points and decimal commas; use one")
        if marks or texts.empty:
            return marks.pop() if marks else "."
        usual = "," if self.separator == ";" else "."
        if not texts.str.contains(usual, regex=False).all():
            raise InputError(
                f"{self.name}: {texts.iloc[0]} in line {texts.index[0]} could be a fraction or thousands; "
                f"save {name} without grouping and with the decimal mark {usual!r}"
            )
        return usual


def column_key(name: object) -> str:
    """One spelling for `File name`, `file_name` and `FILENAME`."""
    return re.sub(r"[\s_-]", "", str(name)).casefold()


def read_table(path: Path, keys: Collection[str]) -> Table:
    """CSV, JSON lines or Excel's first sheet. The header is the first row that holds one of the columns `keys`."""
    wanted = set(map(column_key, keys))
    try:
        if path.suffix.lower() == ".xlsx":
            cells = pd.read_excel(path, header=None, dtype=str, na_filter=False).to_numpy().tolist()
            table = _under_header(str(path), list(enumerate(cells, start=1)), wanted, "")
        else:
            with path.open(encoding="utf-8-sig", newline="") as file:
                lines = file.readlines()
            is_json = path.suffix.lower() in (".jsonl", ".ndjson")
            table = _from_json(str(path), lines) if is_json else _from_csv(str(path), lines, wanted)
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from None
    except (csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path}: not a readable table ({error})") from None
    if table is None or not table.find(*keys):
        raise InputError(f"{path}: needs a header with a column named {' or '.join(islice(keys, 4))}")
    if table.rows.empty:
        raise InputError(f"{path}: has no rows")
    return table


def _from_json(name: str, lines: Iterable[str]) -> Table:
    records = {}
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                records[number] = {column_key(key): _cell(value) for key, value in json.loads(line).items()}
        except ValueError, AttributeError:
            raise InputError(f"{name}: line {number} is not one JSON object") from None
    return Table(name, pd.DataFrame(list(records.values()), list(records), dtype=object).fillna(""))


def _cell(value: Any) -> Any:
    return value if isinstance(value, list | dict) else "" if value is None else str(value).strip()


def _from_csv(name: str, lines: list[str], wanted: set[str]) -> Table | None:
    def header_width(separator: str) -> int:
        rows = csv.reader(lines[:_MOST_TITLE_ROWS], delimiter=separator, skipinitialspace=True)
        return max((len(row) for row in rows if wanted & set(map(column_key, row))), default=0)

    separator = max(_SEPARATORS, key=header_width)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return _under_header(name, [(reader.line_num, row) for row in reader], wanted, separator)


def _under_header(name: str, rows: Sequence[tuple[int, list[str]]], wanted: set[str], separator: str) -> Table | None:
    filled = [(line, cells) for line, row in rows if any(cells := [cell.strip() for cell in row])]
    headers = [at for at, (_, row) in enumerate(filled[:_MOST_TITLE_ROWS]) if wanted & set(map(column_key, row))]
    if not headers:
        return None
    first = max(headers, key=lambda at: sum(map(bool, filled[at][1])))  # a title may be just "Images"
    keys = [column_key(cell) for cell in filled[first][1]]
    if twice := {key for key in keys if key and keys.count(key) > 1}:
        raise InputError(f"{name}: has two columns named {min(twice)}")
    body = {line: row for line, row in filled[first + 1 :] if row != filled[first][1]}
    if long := [line for line, row in body.items() if any(row[len(keys) :])]:
        raise InputError(f"{name}: line {long[0]} has more cells than the header; quote cells that hold {separator!r}")
    frame = pd.DataFrame([(row + [""] * len(keys))[: len(keys)] for row in body.values()], list(body), keys, object)
    return Table(name, frame.drop(columns="", errors="ignore"), separator)
