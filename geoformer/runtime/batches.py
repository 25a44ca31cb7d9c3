"""Running a model over many inputs, on the cores of this machine."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice

import torch

_MOST_ON_CPU, _MOST_ON_GPU = 8, 4  # jobs at once; each holds a batch's activations


def map_jobs[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], device: torch.device, at_once: int | None = None
) -> Iterator[Result]:
    """`work` on each job, in order and without gradients. Jobs are taken only a few ahead of the results.

    The cores take separate jobs: sharing each operation, they would all wait whenever one is busy reading. Given
    `at_once`, that many jobs share all the cores instead.

    After a failure or Ctrl-C nobody waits for the jobs that have begun, so `work` must not write.
    """
    run, threads, jobs = torch.inference_mode()(work), torch.get_num_threads(), iter(jobs)
    count = at_once or min(threads, _MOST_ON_CPU if device.type == "cpu" else _MOST_ON_GPU)
    first = list(islice(jobs, count))
    if len(first) < count or count == 1:
        yield from map(run, chain(first, jobs))
        return
    pool = _pool(count, threads if at_once else threads // count)
    try:
        yield from pool.map(run, chain(first, jobs), buffersize=2 * count)
    finally:
        torch.set_num_threads(threads)  # a worker's setting is also the default for threads started later


def map_batches[Input, Output](
    model: Callable[[Sequence[Input]], Output], inputs: Sequence[Input], device: torch.device, most: int
) -> list[Output]:
    """`model` of even batches of at most `most` inputs, as many for each core of a CPU."""
    cores = min(torch.get_num_threads(), _MOST_ON_CPU) if device.type == "cpu" else 1
    cores = cores if len(inputs) >= cores else 1
    count = min(len(inputs), cores * math.ceil(len(inputs) / most / cores))
    batches = (inputs[len(inputs) * at // count : len(inputs) * (at + 1) // count] for at in range(count))
    return list(map_jobs(model, batches, device, None if cores > 1 else 1))


@cache
def _pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    """Kept, because oneDNN prepares its kernels anew for each thread."""

    def start() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads(threads_each)

    return ThreadPoolExecutor(workers, initializer=start)
