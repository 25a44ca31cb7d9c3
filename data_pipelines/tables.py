"""Tables as programs and spreadsheets save them."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from data_pipelines.errors import InputError, some_of

_MOST_ROWS, _MOST_COLUMNS = 200_000_000, 250_000
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50
_CELLS_AT_ONCE = 2_000_000
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
GAPS = ("", "NA", "N/A", "#N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "-")

csv.field_size_limit(2**31 - 1)  # one cell may hold a whole track


class EncodingError(InputError):
    """The file's bytes are not text in the encoding that was assumed."""


class HeaderError(InputError):
    """No row near the top has any of the columns that were looked for."""


@dataclass(frozen=True)
class Table:
    """`rows` are indexed by their line in the file and have `column_key`s for columns, spelt there as in `titles`.

    A cell is stripped text, or what a typed format held. `separator` is empty unless the file is a CSV.
    """

    name: str
    rows: pd.DataFrame
    separator: str = ""
    titles: dict[str, str] = field(default_factory=dict)

    def find(self, *names: str) -> str | None:
        """The first of the columns that exists."""
        return next((key for key in map(column_key, names) if key in self.rows), None)

    def column(self, *names: str) -> pd.Series:
        if not (key := self.find(*names)):
            columns = some_of((self.titles.get(key, key) for key in self.rows), 12)
            raise InputError(f"{self.name}: has no column {names[0]}; its columns are {columns}")
        return self.rows[key]

    def texts(self, name: str) -> pd.Series:
        """A column as text. Whole numbers have no decimals, so that ids match between formats."""
        cells = self.column(name)
        texts = (cells.convert_dtypes() if cells.dtype.kind == "f" else cells).astype(str).fillna("").str.strip()
        return texts.str.replace(r"^(\d+)\.0$", r"\1", regex=True) if texts.str.endswith(".0").any() else texts

    def numbers(self, name: str, may_be_grouped: bool = True, gaps: Sequence[str] = ("",)) -> pd.Series:
        """A column with decimal points or commas, and perhaps grouped thousands. Cells among `gaps` give NaN."""
        if pd.api.types.is_numeric_dtype(cells := self.column(name)):
            return cells.astype(float)
        texts = cells.astype(str)
        texts = texts.mask(texts.isin(gaps))
        if not may_be_grouped:
            texts = texts.str.replace(",", ".")
        try:  # nearly all files need no more than this, which is ten times as fast
            if may_be_grouped and self.separator == ";":
                raise ValueError
            values = texts.astype("float64[pyarrow]").astype(float)
        except ValueError:
            texts = texts.str.replace("[\\s\u00a0\u202f'\u2019]", "", regex=True).str.replace("\u2212", "-")
            decimal = self._decimal_mark(name, texts[texts.str.contains(r"[.,]")]) if may_be_grouped else "."
            plain = texts.str.replace("." if decimal == "," else ",", "").str.replace(",", ".")
            values = pd.to_numeric(plain, errors="coerce").astype(float)
        if len(bad := texts[~np.isfinite(values) & texts.notna()]):
            cells = some_of(f"{text!r} in line {line}" for line, text in bad.items())
            raise InputError(f"{self.name}: {name} must hold numbers, not {cells}")
        return values

    def numeric_keys(self, others: Collection[str]) -> list[str]:
        """The columns but `others` and those of words, such as names or notes."""

        def is_words(key: str) -> bool:
            top = self.rows[key].head(100).astype(str).dropna()
            return len(filled := top[~top.isin(GAPS)]) > 0 and not filled.str.fullmatch(r"[-+\d.,\s'eE]+").any()

        return [key for key in self.rows if key not in others and not is_words(key)]

    def matrix(self, keys: Sequence[str]) -> NDArray[np.float64]:
        """`numbers` [rows, keys] of columns that share one decimal mark."""
        cells = pd.concat([self.rows[key] for key in keys]).to_frame("cells")
        return Table(self.name, cells, self.separator).numbers("cells", gaps=GAPS).to_numpy().reshape(len(keys), -1).T

    def _decimal_mark(self, name: str, texts: pd.Series) -> str:
        """From the cells that have one reading, as 1,234 does not."""
        clear = texts[~texts.str.fullmatch(_GROUPED)]
        # The last mark is the decimal one, unless it is repeated.
        is_comma = clear.str.contains(r",[^.,]*$") ^ clear.str.contains(r"\..*\.[^,]*$|,.*,[^.]*$")
        marks = {"," if each else "." for each in is_comma.unique()}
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


def without_folders(paths: pd.Series) -> pd.Series:
    """The files' names, whichever system wrote the paths."""
    return paths.astype(str).str.replace(r".*[/\\]", "", regex=True)


def check_rows(name: object, count: int) -> None:
    if count > _MOST_ROWS:
        raise InputError(f"{name}: is past the limit of {_MOST_ROWS:,} rows; split it")


def read_table(path: Path, keys: Collection[str], encoding: str | None = None) -> Table:
    """CSV, JSON lines or Excel's first sheet. The header is the row near the top that holds a column of `keys`."""
    wanted = set(map(column_key, keys))
    with _readable(path, encoding):
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            with _text(path, encoding) as lines:
                table: Table | None = _from_json(str(path), lines)
        else:
            table = _under_header(_cells(path, encoding, wanted), wanted)
    if table is None or not table.find(*keys):
        raise HeaderError(f"{path}: needs a header with a column named {' or '.join(islice(keys, 4))}")
    if table.rows.empty:
        raise InputError(f"{path}: has no rows")
    return table


def read_matrix(path: Path) -> NDArray[np.float64]:
    """A table of numbers with no header."""
    with _readable(path, None):
        table = _cells(path, None, set())
    if table.rows.empty:
        raise InputError(f"{path}: has no rows")
    return table.matrix([key for key in table.rows if (table.rows[key] != "").any()])


@contextmanager
def _readable(path: Path, encoding: str | None) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        yield
    except UnicodeError:
        raise EncodingError(f"{path}: is not {encoding or 'UTF-8'} text; save it as CSV UTF-8") from None
    except (csv.Error, pd.errors.ParserError, zipfile.BadZipFile, KeyError, OSError) as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _too_long(str(path), line[1]) from None
        raise InputError(f"{path}: not a readable table ({error})") from None


def _text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """Unpacked, if its name says that it is compressed."""
    return io.TextIOWrapper(pa.input_stream(path), encoding or "utf-8-sig", newline="")


def _from_json(name: str, lines: Iterable[str]) -> Table:
    records = {}
    for number, line in enumerate(lines, start=1):
        check_rows(name, number)
        try:
            if line.strip():
                records[number] = {column_key(key): _cell(value) for key, value in json.loads(line).items()}
        except ValueError, AttributeError:
            raise InputError(f"{name}: line {number} is not one JSON object") from None
    return Table(name, pd.DataFrame(list(records.values()), list(records), dtype=object).fillna(""))


def _cell(value: Any) -> Any:
    return value if isinstance(value, list | dict) else "" if value is None else str(value).strip()


def _cells(path: Path, encoding: str | None, wanted: set[str]) -> Table:
    """Every row that is not empty, with numbered columns."""
    if path.suffix.lower() == ".xlsx":
        sheet = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
        return Table(str(path), _filled(sheet))
    with _text(path, encoding) as file:
        top = list(islice(file, 2 * _MOST_TITLE_ROWS))
    rows = {each: list(csv.reader(top, delimiter=each, skipinitialspace=True)) for each in _SEPARATORS}

    def fit(separator: str) -> int:
        if not wanted:  # with no header to go by, a comma may be a decimal mark
            return (separator != ",") and any(row[1:] for row in rows[separator])
        return max((len(row) for row in rows[separator] if wanted & set(map(column_key, row))), default=0)

    separator = max(_SEPARATORS, key=fit)
    if not (wanted == set() or fit(separator)) or not (width := max(map(len, rows[separator]), default=0)):
        return Table(str(path), pd.DataFrame())
    if width > _MOST_COLUMNS:
        raise InputError(f"{path}: is past the limit of {_MOST_COLUMNS:,} columns")
    options: dict[str, Any] = {"dtype": str, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    parts, rows_at_once = [], _CELLS_AT_ONCE // width + 1
    with _text(path, encoding) as file:
        for chunk in pd.read_csv(file, sep=separator, names=range(width), chunksize=rows_at_once, **options):
            parts.append(_filled(chunk))
            check_rows(path, sum(map(len, parts)))
    return Table(str(path), pd.concat(parts), separator)


def _filled(cells: pd.DataFrame) -> pd.DataFrame:
    cells = pd.DataFrame({key: column.fillna("").str.strip() for key, column in cells.items()})
    return cells.set_axis(cells.index + 1)[(cells != "").any(axis="columns").to_numpy()]


def _under_header(cells: Table, wanted: set[str]) -> Table | None:
    top = cells.rows.head(_MOST_TITLE_ROWS).to_numpy().tolist()
    known = [len(wanted & set(map(column_key, row))) for row in top]
    if not any(known):
        return None
    # A title may be just "Images", and a category "station".
    first = max(range(len(top)), key=lambda at: (known[at], sum(map(bool, top[at]))))
    titles = {at: title for at, title in enumerate(top[first]) if column_key(title)}
    keys = [column_key(title) for title in titles.values()]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"{cells.name}: has two columns named {min(twice)}")
    body = cells.rows.iloc[first + 1 :]
    if (is_header := (body == top[first]).all(axis="columns")).any():  # as in files that were joined end to end
        body = body[~is_header]
    if (is_long := (body.iloc[:, max(titles) + 1 :] != "").any(axis="columns")).any():
        raise _too_long(cells.name, is_long.idxmax())
    rows = body[list(titles)].set_axis(keys, axis="columns")
    return Table(cells.name, rows, cells.separator, dict(zip(keys, titles.values(), strict=True)))


def _too_long(name: str, line: object) -> InputError:
    return InputError(f"{name}: line {line} has more cells than the header; quote cells that hold the separator")
