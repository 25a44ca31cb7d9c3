"""Work on many windows that goes on after a kill."""

import hashlib
from collections.abc import Buffer, Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from geoformer.runtime.batches import map_batches
from geoformer.runtime.progress import progress_bar

_JOBS_AT_ONCE = 16


@dataclass(frozen=True)
class Walk:
    """Results wait in `folder`. `inputs` is whatever they depend on that the folder does not stand for."""

    folder: Path
    device: torch.device
    progress: bool
    inputs: Buffer = b""

    def run[Job](self, label: str, work: Callable[[Job], NDArray], jobs: Sequence[Job]) -> list[Path]:
        """The file with each job's result. Reading is part of the work, so one core reads while another computes."""
        key = hashlib.sha256(self.inputs).hexdigest()[:16]
        paths = [self.folder / f"{key}-{number}.npy" for number in range(len(jobs))]
        pending = [number for number, path in enumerate(paths) if not path.exists()]

        def store(numbers: Sequence[int]) -> None:
            for number in numbers:
                np.save(draft := paths[number].with_suffix(".draft.npy"), work(jobs[number]))
                draft.replace(paths[number])

        with progress_bar(label, len(pending), self.progress) as advance:
            for group in batched(pending, _JOBS_AT_ONCE, strict=False):
                map_batches(store, group, self.device, 1)
                advance(len(group))
        return paths
