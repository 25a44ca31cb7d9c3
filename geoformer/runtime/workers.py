"""Where a verb's jobs run: in this process, or on a Dask cluster.

Work is a picklable function of a job, such as a window of some files. It loads its model through `loaded_once`, and
writes nothing: the verb merges the results. So a job may run anywhere, and twice.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, wraps
from threading import Lock
from typing import Any, Protocol

import torch

from geoformer.runtime.batches import map_jobs
from geoformer.runtime.hardware import arithmetic, choose_device, choose_hardware


class Workers(Protocol):
    @property
    def hardware_here(self) -> tuple[str | None, str | None]:
        """The device and precision for what the verb does itself."""

    @property
    def arithmetic(self) -> str:
        """Results that were kept from an earlier run join theirs without a seam only if this is the same."""

    @property
    def width(self) -> int:
        """How many jobs keep them busy."""

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """The results in order. Jobs are taken only a few ahead of them."""


@dataclass(frozen=True)
class Threads:
    """This process. `at_once` is as in `map_jobs`."""

    device: str | None = None
    precision: str | None = None
    at_once: int | None = None

    @property
    def hardware_here(self) -> tuple[str | None, str | None]:
        return self.device, self.precision

    @property
    def arithmetic(self) -> str:
        return arithmetic(self.device, self.precision)

    @property
    def width(self) -> int:
        return self.at_once or 1

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        return map_jobs(work, jobs, choose_device(self.device), self.at_once)


@contextmanager
def open_workers(
    scheduler: str | None, device: str | None, precision: str | None, at_once: int | None = None
) -> Iterator[Workers]:
    """Those of the Dask scheduler at that address, or else `Threads`. All have the device and the precision."""
    if scheduler:
        from geoformer.runtime.cluster import connect  # slow to import

        with connect(scheduler, device, precision) as cluster:
            yield cluster
    else:
        choose_hardware(device, precision)  # refuses what this machine lacks, before any work
        yield Threads(device, precision, at_once)


def loaded_once[**Arguments, Model](load: Callable[Arguments, Model]) -> Callable[Arguments, Model]:
    """Keeps the last model, until `cache_clear`. Threads that ask together wait for one copy."""
    kept, lock = lru_cache(maxsize=1)(load), Lock()

    @wraps(load)
    def loaded(*arguments: Any, **options: Any) -> Model:
        with lock, torch.inference_mode(False):
            return kept(*arguments, **options)

    loaded.cache_clear = kept.cache_clear  # type: ignore[attr-defined]
    return loaded
