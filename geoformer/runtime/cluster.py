"""Jobs on the workers of a Dask scheduler. The scheduler imports this module too, so torch is imported late."""

import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import islice

from distributed import Client, Future, KilledWorker

from data_pipelines.errors import InputError, some_of

_CONNECTING, _FIRST_WORKER, _NEXT_WORKER, _LOOKING = 10, 30, 600, 2  # seconds


@contextmanager
def connect(address: str, device: str | None, precision: str | None) -> Iterator[Cluster]:
    try:
        # Not as the default, or the user's own Dask arrays would be sent to it too.
        client = Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({str(error)[:150]})") from error
    try:
        cluster = Cluster(client, address)
        cluster.check(device, precision)
        yield cluster
    finally:
        with suppress(OSError):
            client.close(timeout=1)


class Cluster:
    """`Workers` that Dask runs. It gives the job of a worker that dies to another."""

    hardware_here = "cpu", "fp32"

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._width, self._counted, self.arithmetic = 0, 0.0, ""

    @property
    def width(self) -> int:
        """Workers come and go."""
        if time.monotonic() - self._counted > _LOOKING:
            with self._explained():
                self._width, self._counted = 2 * sum(self._client.nthreads().values()), time.monotonic()
        return max(self._width, 1)

    def check(self, device: str | None, precision: str | None) -> None:
        """Unlike workers would give unlike numbers on the two sides of a window's edge."""
        try:
            self._client.wait_for_workers(1, _FIRST_WORKER)
        except TimeoutError:
            raise InputError(f"{self._address}: has no workers; start some with `dask worker`") from None
        with self._explained():
            answers = self._client.run(_abilities, device, precision, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):  # that one has just gone
                raise InputError(f"the worker {worker}: {answer}")
        found = {answer for answer in answers.values() if not isinstance(answer, Exception)}
        if others := {release for release, _ in found} - {version("geoformer")}:
            raise InputError(f"{self._address}: has workers with GeoFormer {min(others)}; install this release there")
        self.arithmetic = some_of(sorted(kind for _, kind in found), between="; ")
        if len(found) > 1:
            raise InputError(f"{self._address}: its workers differ ({self.arithmetic}); pass --precision fp32")

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        jobs, begun = iter(jobs), deque[Future]()
        while True:
            begun += [self._submit(pickle.dumps((work, job))) for job in islice(jobs, max(0, self.width - len(begun)))]
            if not begun:
                return
            result, failure = pickle.loads(self._outcome(begun.popleft()))
            if failure:
                raise failure
            yield result

    def _submit(self, task: bytes) -> Future:
        """As bytes, which the scheduler need not understand. Scattered, they would be lost with their worker."""
        with self._explained(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_run, task, pure=False)

    def _outcome(self, future: Future) -> bytes:
        last_worker_seen = time.monotonic()
        with self._explained():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(_LOOKING)  # `wait` needs a current client, which all the user's threads would get
                if self.width > 1:
                    last_worker_seen = time.monotonic()
                elif time.monotonic() - last_worker_seen > _NEXT_WORKER:
                    raise ClusterError(f"{self._address}: has had no workers for {_NEXT_WORKER // 60} minutes")
            return future.result()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                f"{self._address}: one job kills each worker that takes it; give them more memory"
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError | ConnectionError) or self._client.status != "running":
                raise ClusterError(f"{self._address}: the scheduler has gone") from error
            raise


class ClusterError(OSError):
    """No fault of any input, so the run stops, and keeps what it has done."""


def _abilities(device: str | None, precision: str | None) -> tuple[str, str]:
    from geoformer.runtime.hardware import arithmetic

    return version("geoformer"), arithmetic(device, precision)


def _run(task: bytes) -> bytes:
    """Bad input is a result: raised, Dask would log it with the task, and so with any signed address in that."""
    import torch

    from data_pipelines.imagery.strips import keeping_strips

    try:
        work, job = pickle.loads(task)
        with torch.inference_mode(), keeping_strips():
            return pickle.dumps((work(job), None))
    except InputError as error:
        return pickle.dumps((None, error))
