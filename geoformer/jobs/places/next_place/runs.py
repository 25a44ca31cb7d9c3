"""People's visits as arrays, and runs of them as batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from geoformer.runtime.tasks import Batch

type Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class Histories:
    """Visits by person and time: each one's `places` number and `points` row, and where its person's visits start."""

    places: Numbers
    points: NDArray[np.float64]
    starts: Numbers

    def batch(self, runs: Sequence[Numbers], history: int) -> Batch:
        """Each of `runs` names visits of one person, in order. It is read up to its last, with at most `history`."""
        ends, counts = np.array([run[-1] for run in runs]), np.array([len(run) for run in runs])
        firsts = np.maximum(self.starts[ends], ends + 1 - history)
        rows = firsts[:, None] + np.arange((ends - firsts).max() + 1)
        asked = np.stack([np.pad(run, (0, int(counts.max()) - len(run)), mode="edge") for run in runs])
        following, read = np.minimum(asked + 1, len(self.places) - 1), np.minimum(rows, ends[:, None])
        arrays = {
            "places": self.places[read],
            "points": self.points[read],
            "mask": rows == read,
            "asked": asked - firsts[:, None],
            "when": self.points[following, 2],
            "answers": np.where(np.arange(counts.max()) < counts[:, None], self.places[following], -1),
        }
        return {name: torch.from_numpy(values) for name, values in arrays.items()}

    def runs(self, asked: Numbers, history: int, shift: int = 0) -> list[Numbers]:
        """`asked` in runs that leave each visit half of `history` or all there is. `shift` moves the cuts."""
        half = max(history // 2, 1)
        part = np.maximum((asked - self.starts[asked] + shift % half) // half, 1)
        return np.split(asked, np.flatnonzero(np.diff(part) | np.diff(self.starts[asked])) + 1)

    def grouped(self, runs: Sequence[Numbers], history: int, visits: int) -> Iterator[list[int]]:
        """The numbers of runs of like lengths, in groups that read about `visits` visits."""
        lengths, group = [min(run[-1] + 1 - self.starts[run[-1]], history) for run in runs], []
        for at in np.argsort(lengths, kind="stable").tolist():
            group.append(at)
            if len(group) * lengths[at] >= visits:
                yield group
                group = []
        if group:
            yield group
