"""Time, memory and growth of every verb.

python -m benchmarks.verbs FOLDER [CASE...]

FOLDER keeps the inputs for the next run. A CASE is the start of a name, as in `index` or `"roads, city"`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import torch

import geoformer
from benchmarks.support import run_module, show
from benchmarks.verbs.cases import CASES, Call


class ModelClock:
    """Adds up the cores' seconds within outermost modules, backward passes and the optimiser's own steps."""

    def __init__(self) -> None:
        self.seconds, self._thread = 0.0, threading.local()
        for owner, name in ((torch.nn.Module, "__call__"), (torch.Tensor, "backward"), (torch, "_fused_adamw_")):
            setattr(owner, name, self._timed(getattr(owner, name)))

    def _timed(self, work: Any) -> Any:
        def timed(*arguments: Any, **options: Any) -> Any:
            if getattr(self._thread, "is_inside", False):
                return work(*arguments, **options)
            self._thread.is_inside, started = True, time.thread_time()
            try:
                return work(*arguments, **options)
            finally:
                self._thread.is_inside = False
                self.seconds += (time.thread_time() - started) * torch.get_num_threads()

        return timed


def call_of(name: str, folder: Path, scale: int) -> Call:
    return CASES[name](lambda find, scale=scale: str(find(folder, scale)), scale)


@contextmanager
def in_scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        yield


def through_python(name: str, folder: Path) -> dict[str, float]:
    """After a first call, which imports and loads."""
    clock, seconds = ModelClock(), []
    for scale in (1, 1, 10):
        verb, arguments, options = call_of(name, folder, scale)
        with in_scratch():
            clock.seconds, started = 0, time.perf_counter()
            getattr(geoformer, verb)(*arguments, **options)
            seconds.append(time.perf_counter() - started)
    outside = 1 - clock.seconds / seconds[2] / torch.get_num_threads()
    return {"Python": seconds[1], "Python 10x": seconds[2], "growth": seconds[2] / seconds[1], "outside": outside}


def measure(name: str, folder: Path) -> dict[str, Any]:
    calls, costs = [call_of(name, folder, scale) for scale in (1, 10)], []
    for each in calls:
        with in_scratch():
            costs.append(run_module("geoformer", *each.words()))
    command = [sys.executable, "-m", __package__, folder, name, "--python"]
    warm = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    row = {"case": name, "start-up": costs[0].seconds - warm["Python"]}
    row |= {"command": costs[0].seconds, "command 10x": costs[1].seconds}
    return row | warm | {"MB": round(costs[0].megabytes), "MB 10x": round(costs[1].megabytes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("cases", nargs="*", default=[""])
    parser.add_argument("--python", action="store_true", help="time only the first case, and only from Python")
    arguments = parser.parse_args()
    names = [name for name in CASES if name.startswith(tuple(arguments.cases))]
    if arguments.python:
        print(json.dumps(through_python(arguments.cases[0], arguments.folder)))
        return
    rows = []
    for name in names:
        rows.append(measure(name, arguments.folder))
        print(*(f"{value:.2f}" if isinstance(value, float) else value for value in rows[-1].values()), flush=True)
    show(f"Seconds on {os.process_cpu_count()} cores", rows)


if __name__ == "__main__":
    main()
