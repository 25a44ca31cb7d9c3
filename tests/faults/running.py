"""Running a command in a process that meets a fault. Processes are forks of one that has done the slow imports."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

_IMPORTS = [
    *(f"geoformer.jobs.{name}" for name in ("search.indexing", "search.searching", "search.encoder", "weather.task")),
    *(f"geoformer.jobs.{name}" for name in ("roads.extracting", "roads.finder.mapping", "weather.forecasting")),
    *("geoformer.jobs.vision.predicting", "geoformer.runtime.fitting", "geoformer.cli.main", __name__),
    *("dask.array", "lancedb", "matplotlib.figure", "open_clip", "torch._dynamo", "zarr"),
]
_CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(_IMPORTS)


@dataclass(frozen=True)
class Trap:
    """At its change number `at` to the folder that it runs in, the process is killed, or the folder is made read-only.

    Chance would seldom hit the moment between two such changes. `most_bytes` is the size that no file may pass.
    """

    kind: str = ""
    at: int = 0
    most_bytes: int | None = None


class Run:
    """After `wait`: the exit `status`, the `errors` printed, the `seconds` taken and the `changes` made."""

    def __init__(self, words, folder, trap=Trap()):
        self._changes, self._log = _forks.RawValue("i"), folder.with_name(f"{time.monotonic_ns()}.log")
        ear, mouth = _forks.Pipe(duplex=False)
        self._process = _forks.Process(target=_run, args=(words, folder, trap, self._log, self._changes, mouth))
        self._process.start()
        mouth.close()
        ear.recv()
        self._started = time.monotonic()

    def signal_after(self, seconds, number):
        """From then on, `seconds` counts from the signal."""
        self._process.join(seconds)
        if self._process.is_alive():
            os.kill(self._process.pid, number)
        self._started = time.monotonic()
        return self

    def wait(self):
        self._process.join(120)
        self.status, self.seconds = self._process.exitcode, time.monotonic() - self._started
        self._process.kill()
        self.errors, self.changes = self._log.read_text(), self._changes.value
        return self


def set_writable(folder, is_writable):
    for path in (folder, *folder.rglob("*")):
        path.chmod(path.stat().st_mode | 0o200 if is_writable else path.stat().st_mode & ~0o222)


def _run(words, folder, trap, log, changes, mouth):
    from geoformer.cli import main

    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background inherits an order to ignore it
    if trap.most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (trap.most_bytes,) * 2)
    if trap.kind == "read-only" and os.geteuid() == 0:
        _obey_permissions()
    numbers = count(1)

    def watch(event, arguments):
        is_change = event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if (
            is_change
            and not isinstance(arguments[0], int)
            and Path(os.fsdecode(arguments[0])).absolute().is_relative_to(folder)
        ):
            changes.value = number = next(numbers)
            if number == trap.at:
                os.kill(os.getpid(), signal.SIGKILL) if trap.kind == "kill" else set_writable(folder, False)

    sys.addaudithook(watch)
    sys.argv, parse = ["geoformer", *words], main.parse_arguments
    main.parse_arguments = lambda words: mouth.send(None) or parse(words)  # the clock starts once the command has
    main.run()


def _obey_permissions():
    """Root keeps only its right to read everything, as Python may be installed where nobody else can."""
    version_3, read_search = 0x20080522, 1 << 2
    assert (
        ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)(read_search, read_search))
        == 0
    )
