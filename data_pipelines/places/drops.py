"""Counting the rows that a reader leaves out."""

import logging
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from data_pipelines.errors import InputError


class Drops:
    def __init__(self, name: str) -> None:
        self.name, self.counts = name, Counter[str]()

    def without(self, rows: pd.DataFrame, unwanted: ArrayLike, what: str) -> pd.DataFrame:
        """`what` names the unwanted rows in the plural."""
        unwanted = np.asarray(unwanted, bool)
        self.counts[what] += int(unwanted.sum())
        return rows[~unwanted] if unwanted.any() else rows

    def finish(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with the counts in `attrs["dropped"]`, which are also logged."""
        counts = dict(+self.counts)
        listed = ", ".join(f"{what}: {count:,}" for what, count in counts.items())
        if rows.empty:
            raise InputError(f"{self.name}: has no usable rows" + (f" ({listed})" if counts else ""))
        if counts:
            logging.getLogger(__name__).warning("%s: left out %s", self.name, listed)
        rows.attrs = {"dropped": counts}
        return rows
