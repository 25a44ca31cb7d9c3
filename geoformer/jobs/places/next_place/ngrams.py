"""An n-gram model of places, with Good-Turing discounts and Katz's back-off."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_RELIABLE = 5  # counts above this are not discounted


class Katz:
    """From `sequence`, whose items are below `size`. `trips` numbers each item's trip, and no n-gram spans two."""

    def __init__(self, sequence: NDArray[np.intp], trips: NDArray[np.intp], size: int, order: int = 3) -> None:
        counts = np.bincount(sequence, minlength=size) + 0.5
        self.unigram = counts / counts.sum()
        self.tables: list[dict[tuple[int, ...], tuple[NDArray[np.intp], NDArray[np.float64]]]] = []
        for length in range(2, min(order, len(sequence)) + 1):
            windows = np.lib.stride_tricks.sliding_window_view(sequence, length)[
                trips[length - 1 :] == trips[: 1 - length]
            ]
            grams, seen = np.unique(windows, axis=0, return_counts=True)
            contexts = pd.DataFrame(grams[:, :-1]).groupby(list(range(length - 1))).indices.values()
            kept = seen * _discounts(seen)[seen.clip(max=_RELIABLE + 1)]
            # A context with only reliable counts must still leave something for what it never saw.
            totals = [max(seen[rows].sum(), kept[rows].sum() + 0.1) for rows in contexts]
            self.tables.append(
                {
                    tuple(grams[rows[0], :-1].tolist()): (grams[rows, -1], kept[rows] / total)
                    for rows, total in zip(contexts, totals, strict=True)
                }
            )

    def probabilities(self, before: Sequence[int]) -> NDArray[np.float64]:
        """Of each item, after the trip so far."""
        shorter = self.unigram
        for length, table in enumerate(self.tables[: len(before)], start=1):
            if found := table.get(tuple(before[-length:])):
                items, shares = found
                unseen = 1 - shorter[items].sum()
                shorter = shorter * ((1 - shares.sum()) / max(unseen, 1e-12))
                shorter[items] = shares if unseen > 1e-12 else shares / shares.sum()
        return shorter


def _discounts(seen: NDArray[np.intp]) -> NDArray[np.float64]:
    """By count. Where too few n-grams make Katz's formula leave 0 to 1, half a count is taken off."""
    counts, how_many = np.arange(1, _RELIABLE + 1), np.bincount(seen, minlength=_RELIABLE + 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        cut = (_RELIABLE + 1) * how_many[_RELIABLE + 1] / how_many[1]
        ratios = ((counts + 1) * how_many[counts + 1] / (counts * how_many[counts]) - cut) / (1 - cut)
    return np.r_[1, np.where((ratios > 0) & (ratios < 1), ratios, 1 - 0.5 / counts), 1]
