"""The processes that train one model together: those that `torchrun` started, or some that the first one starts."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from data_pipelines.errors import InputError
from geoformer.runtime.hardware import choose_device

_MOST_PROCESSES = 64
_MEETING = "GEOFORMER_MEETING"  # a file, where `torchrun` would name a port
_LONGEST_WAIT = timedelta(days=2)  # one process may take much longer than another to prepare its data


@dataclass(frozen=True)
class Team:
    """This process is number `rank` of `size`. Each machine has `per_machine`, and the first process writes."""

    device: torch.device
    rank: int = 0
    size: int = 1
    per_machine: int = 1
    group: Any = None

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gathered[Value](self, value: Value) -> list[Value]:
        """Every process's value. All must ask together."""
        if self.size == 1:
            return [value]
        values = [value] * self.size
        dist.all_gather_object(values, value, self.group)
        return values


@contextmanager
def join_team(device_name: str | None, processes: int, again: Callable[[], object]) -> Iterator[Team]:
    """`again` is what the other processes call, if this one starts them. It leads them here too."""
    device, is_started = choose_device(device_name), _MEETING in os.environ or dist.is_torchelastic_launched()
    count = int(os.environ["LOCAL_WORLD_SIZE"]) if is_started else processes
    if not 1 <= count <= _MOST_PROCESSES:
        raise InputError(f"--devices is from 1 to {_MOST_PROCESSES}, not {count}")
    if device.type == "cuda" and count > torch.cuda.device_count():
        raise InputError(f"{count} processes need as many GPUs, and there are {torch.cuda.device_count()} here")
    if is_started:
        rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        with _joined(os.environ.get(_MEETING, "env://"), device, rank, size, count) as team:
            yield team
    elif count > 1:
        with _others(count, again) as meeting, _joined(meeting, device, 0, count, count) as team:
            yield team
    else:
        yield Team(device)


@contextmanager
def _joined(meeting: str, device: torch.device, rank: int, size: int, per_machine: int) -> Iterator[Team]:
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", rank % per_machine))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", meeting, rank=rank, world_size=size)
    try:
        yield Team(device, rank, size, per_machine, dist.new_group(timeout=_LONGEST_WAIT, backend="gloo"))
    finally:
        dist.destroy_process_group()


@contextmanager
def _others(count: int, again: Callable[[], object]) -> Iterator[str]:
    """Lightning would start them by running the user's whole script again, which a notebook does not have."""
    threads, loopback = torch.get_num_threads(), socket.if_indextoname(1)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        meeting, log = (folder / "meeting").as_uri(), stack.enter_context((folder / "log").open("a+"))
        for name in {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} - os.environ.keys():
            os.environ[name] = loopback
            stack.callback(os.environ.pop, name)
        torch.set_num_threads(max(1, threads // count))
        stack.callback(torch.set_num_threads, threads)
        shared = {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "OMP_NUM_THREADS": torch.get_num_threads()}
        others: list[Any] = []
        for rank in range(1, count):
            told = os.environ | {
                name: str(value) for name, value in (shared | {"RANK": rank, _MEETING: meeting}).items()
            }
            command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            others.append(stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=told)))
            stack.callback(others[-1].kill)
            others[-1].stdin.write(pickle.dumps(again))
            others[-1].stdin.flush()
        try:
            if not all(other.stdout.readline() for other in others):
                raise RuntimeError("Connection closed before it was made")
            yield meeting
        except RuntimeError as error:
            if not (isinstance(error, dist.DistError) or "Connection" in str(error)):
                raise
            time.sleep(1)  # for it to finish its last words
            log.seek(0)
            said = log.read().splitlines()
            is_killed = any((other.poll() or 0) < 0 for other in others)
            cause = "it was killed, perhaps for lack of memory" if is_killed or not said else said[-1]
            raise ChildProcessError(f"another process of the training stopped: {cause}") from error


def _follow() -> None:
    """Until the first process ends, however it does."""
    again = pickle.load(sys.stdin.buffer)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    print(flush=True)
    os.dup2(2, 1)
    again()


if __name__ == "__main__":
    _follow()
