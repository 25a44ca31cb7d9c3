"""Work on many windows that goes on after a kill."""

import hashlib
from collections.abc import Buffer, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_pipelines.atomic import staged
from data_pipelines.imagery.strips import keeping_strips
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.workers import Workers


@dataclass(frozen=True)
class Walk:
    """Results wait in `folder`. `inputs` is whatever they depend on that neither the folder nor the job stands for."""

    folder: Path
    workers: Workers
    progress: bool
    inputs: Buffer = b""

    @keeping_strips()
    def run[Job](self, label: str, work: Callable[[Job], NDArray], jobs: Sequence[Job]) -> list[Path]:
        """The file with each job's result. Reading is part of the work, so one core reads while another computes."""
        inputs = hashlib.sha256(self.inputs).digest()
        paths = [self.folder / f"{hashlib.sha256(inputs + ascii(job).encode()).hexdigest()[:24]}.npy" for job in jobs]
        pending = {path: job for path, job in zip(paths, jobs, strict=True) if not path.exists()}
        with progress_bar(label, len(pending), self.progress) as advance:
            for result, path in zip(self.workers.map(work, pending.values()), pending, strict=True):
                with staged(path) as draft:
                    np.save(draft, result)
                advance(1)
        return paths
