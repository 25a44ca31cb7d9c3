"""Running a model over many inputs."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import torch

_MOST_WORKERS = 8  # each holds a batch's activations


def map_batches[Input, Output](
    model: Callable[[Sequence[Input]], Output], inputs: Sequence[Input], device: torch.device, most: int
) -> list[Output]:
    """`model` of even batches of at most `most` inputs, in order and without gradients.

    On a CPU the cores take separate batches. Sharing each operation, they would all wait whenever one is busy reading.
    """
    threads = torch.get_num_threads()
    workers = min(threads, _MOST_WORKERS) if device.type == "cpu" else 1
    if len(inputs) < workers:
        workers = 1
    count = min(len(inputs), workers * math.ceil(len(inputs) / most / workers))
    batches = [inputs[len(inputs) * at // count : len(inputs) * (at + 1) // count] for at in range(count)]
    run = torch.inference_mode()(model)
    if workers == 1:
        return list(map(run, batches))
    futures = [_pool(workers, threads // workers).submit(run, batch) for batch in batches]
    try:
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])  # so that none writes after a failure is reported
        torch.set_num_threads(threads)  # a worker's setting is also the default for threads started later


@cache
def _pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    """Kept, because oneDNN prepares its kernels anew for each thread."""

    def start() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads(threads_each)

    return ThreadPoolExecutor(workers, initializer=start)
