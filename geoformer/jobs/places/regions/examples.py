"""Units as batches, with parts of them hidden."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from data_pipelines.places.units import Units
from geoformer.jobs.places.regions.contents import Contents
from geoformer.runtime.tasks import Batch

_HIDDEN_TOKENS, _HIDDEN_SOURCES = 0.3, 0.2
_BATCH, _LEAST_VALIDATED, _MOST_VALIDATED = 128, 512, 2048


class RegionExamples:
    """All units are learnt from, as all are to be embedded. Validation hides other parts of them, always the same."""

    def __init__(self, units: Units, contents: Sequence[Contents], tokens: int) -> None:
        self.contents, self.middles = contents, units.middles
        self.largest = [each.largest(tokens) for each in contents]
        self.areas = units.layer.to_crs("EPSG:6933").area.to_numpy()
        self.log_areas = np.log(self.areas / np.median(self.areas)).astype(np.float32)
        self.facts: dict[str, Any] = {"units": len(units)}

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        chosen = random.choice(len(self.middles), min(size, len(self.middles)), replace=False)
        return {name: values.to(device) for name, values in self.of(chosen, random).items()}

    def validation(self) -> Iterator[Batch]:
        random = np.random.default_rng(0)
        chosen = np.resize(
            random.permutation(len(self.middles)), np.clip(len(self.middles), _LEAST_VALIDATED, _MOST_VALIDATED)
        )
        return (self.of(part, random) for part in np.array_split(chosen, len(chosen) // _BATCH))

    def whole(self) -> Iterator[Batch]:
        """All units in order, with nothing hidden."""
        return map(self.of, np.array_split(np.arange(len(self.middles)), len(self.middles) // _BATCH + 1))

    def of(self, units: NDArray[np.intp], random: np.random.Generator | None = None) -> Batch:
        arrays = {"middles": self.middles[units], "areas": self.log_areas[units]}
        for at, (source, largest) in enumerate(zip(self.contents, self.largest, strict=True)):
            entries, rows = largest[units], source.amounts[units]
            present = np.union1d(rows.indices, [0])
            arrays |= {
                f"things.{at}": source.amounts.indices[entries].astype(np.int64),
                f"amounts.{at}": source.amounts.data[entries] * (entries >= 0),
                f"places.{at}": source.places[entries],
                f"all_things.{at}": present,
                f"all_amounts.{at}": rows[:, present].toarray(),
            }
            if random:
                is_kept = random.random((len(units), 1)) > _HIDDEN_SOURCES
                arrays[f"shown.{at}"] = is_kept & (random.random(entries.shape) > _HIDDEN_TOKENS)
        return {name: torch.from_numpy(values) for name, values in arrays.items()}
