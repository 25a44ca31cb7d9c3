"""Tables that are already counted by unit."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from data_pipelines.errors import InputError
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source
from data_pipelines.places.units import Units
from data_pipelines.tables import column_key


def read_counts(source: Source, units: Units, options: TableOptions) -> pd.DataFrame:
    """A row for each unit, of zeros if the table lacks it, and the table's columns of amounts."""
    records = _open(source, units, options, ("unit",))
    table, ids = records.table, records.texts("unit")
    if not (keys := sorted(table.numeric_keys([records.key("unit"), "geometry"]))):
        raise InputError(f"{table.name}: has no columns of numbers beside the units' ids")
    amounts = _amounts(table.matrix(keys), table.name)
    rows = pd.DataFrame(amounts, _numbers(ids, units, table.name), [table.titles.get(key, key) for key in keys])
    return rows.groupby(level=0).sum().reindex(range(len(units)), fill_value=0).set_axis(units.ids)


def read_trips(source: Source, units: Units, options: TableOptions) -> sparse.csr_array:
    """[origins, destinations], from rows of `origin, destination[, trips]` or from a matrix with origins by row.

    A matrix's columns are named by the ids, perhaps after a prefix as in `to_17`.
    """
    records = _open(source, units, options, ("unit", "origin"))
    name = records.table.name
    if records.find("origin") and records.find("destination"):
        ends = [_numbers(records.texts(role), units, name) for role in ("origin", "destination")]
        key = records.find("value")
        amounts = _amounts(records.table.numbers(key).to_numpy(), name) if key else np.ones(len(ends[0]))
        is_inside = np.minimum(*ends) >= 0
        return sparse.csr_array((amounts[is_inside], [each[is_inside] for each in ends]), (len(units),) * 2)
    counts = read_counts(source, units, options)
    known = pd.Index(units.ids.map(column_key))
    titles = pd.Index(counts.columns.map(column_key))
    if not titles.isin(known).any():
        titles = counts.columns.map(lambda title: column_key(re.sub(r"^[^\W\d_]+[\s_-]?", "", title)))
    if not known.is_unique or not titles.isin(known).any():
        raise InputError(f"{name}: its columns must be the destinations' ids, or origin, destination and trips")
    return sparse.csr_array(counts.T.groupby(titles).sum().reindex(known, fill_value=0).to_numpy().T)


def _open(source: Source, units: Units, options: TableOptions, roles: tuple[str, ...]) -> Records:
    is_named = "unit" in options.columns or units.id_title == "unit"
    columns = options.columns if is_named else options.columns | {"unit": units.id_title}
    return Records.open(source, roles, TableOptions(columns=columns, encoding=options.encoding))


def _numbers(ids: pd.Series, units: Units, name: str) -> np.ndarray:
    """Spreadsheets strip the zeros that census codes start with."""
    known = units.ids.str.lstrip("0")
    numbers = known.get_indexer(ids.str.lstrip("0").mask(ids == "")) if known.is_unique else units.ids.get_indexer(ids)
    if (numbers < 0).all():
        raise InputError(f"{name}: its ids, such as {ids.iloc[0]!r}, are not the units', such as {units.ids[0]!r}")
    return numbers


def _amounts(values: np.ndarray, name: str) -> np.ndarray:
    if (values < 0).any():
        raise InputError(f"{name}: holds a negative number, and so not counts")
    return np.nan_to_num(values)
