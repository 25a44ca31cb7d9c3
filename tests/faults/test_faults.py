"""Seeded faults in the commands that write. GEOFORMER_FAULTS says how many; the default is one of each kind."""

import os
import random
import re
import shutil
import signal
import sys
import time
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import pytest

from tests.faults.commands import COMMANDS, contents, says_it_is_unfinished, write_inputs
from tests.faults.running import Run, Trap, set_writable
from tests.faults.surroundings import FileServer, small_disk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are made with Linux's means")

QUICK = {
    "kill": "index",
    "kill at a change": "forecast in Zarr",
    "Ctrl-C": "index afresh",
    "full disk": "predict",
    "read-only": "forecast in Zarr",
    "truncation": "predict",
    "dropped connection": "index afresh",
    "two writers": "index",
}


def planned(total):
    """After the quick ones, every pair of a fault and a command that can meet it, round after round."""
    pairs = [
        (fault, name)
        for fault in QUICK
        for name, command in COMMANDS.items()
        if {"truncation": command.fragile, "dropped connection": "URL/" in command.words}.get(fault, True)
    ]
    random.Random(0).shuffle(pairs)
    return [(*pair, seed) for seed, pair in enumerate([*QUICK.items(), *pairs * total][:total])]


@pytest.fixture(scope="module")
def world(tmp_path_factory, tiny_model, tiny_words):
    inputs = tmp_path_factory.mktemp("inputs")
    write_inputs(inputs, tiny_model, tiny_words)
    server = FileServer(inputs)

    def words(text, is_served):
        return text.replace("URL/", f"{server.url}/" if is_served else "IN/").replace("IN/", f"{inputs}/").split()

    @cache
    def unbroken(name, is_served):
        """The folder with the earlier result, and the run from there that meets no fault."""
        command, root = COMMANDS[name], tmp_path_factory.mktemp("unbroken")
        (earlier := root / "earlier").mkdir()
        assert (run := Run(words(command.earlier, False), earlier).wait()).status == 0, run.errors
        server.drop(())
        run = Run(words(command.words, is_served), folder := shutil.copytree(earlier, root / "whole")).wait()
        assert run.status == 0, run.errors
        run.before, run.after = contents(earlier / command.output), contents(folder / command.output)
        run.requests, run.bytes = next(server.numbers), sum(file.stat().st_size for file in folder.rglob("*"))
        assert run.before != run.after
        return earlier, run

    yield SimpleNamespace(inputs=inputs, server=server, words=words, unbroken=unbroken)
    server.shutdown()


def meet(fault, command, words, folder, whole, world, chance, stack):
    """The runs that met the fault. `stack` undoes it."""
    moment, change = chance.uniform(0, whole.seconds), chance.randint(1, max(whole.changes, 1))
    match fault:
        case "kill" | "Ctrl-C":
            return [
                Run(words, folder).signal_after(moment, signal.SIGKILL if fault == "kill" else signal.SIGINT).wait()
            ]
        case "kill at a change":
            return [Run(words, folder, Trap("kill", change)).wait()]
        case "read-only":
            stack.callback(set_writable, folder, True)
            return [Run(words, folder, Trap("read-only", change)).wait()]
        case "full disk":
            # Half of the time it fills among the last bytes, whose loss a library is likeliest to miss.
            copies = chance.choice([1, 2]) * whole.bytes
            free = int(chance.choice([2 * whole.bytes * chance.random() ** 2, max(0, copies - 9000 * chance.random())]))
            if not world.leave_free:
                return [Run(words, folder, Trap(most_bytes=free + 1000)).wait()]
            world.leave_free(free)
            stack.callback(world.leave_free, 1 << 28)
        case "truncation":
            path = world.inputs / chance.choice(command.fragile.split())
            data, facts = path.read_bytes(), path.stat()
            stack.callback(os.utime, path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
            stack.callback(path.write_bytes, data)
            path.write_bytes(data[: chance.randrange(len(data))])
        case "dropped connection":
            first = chance.randrange(whole.requests)
            world.server.drop(range(first, first + chance.choice([1, 3, 10**6])), is_midway=chance.random() < 0.5)
            stack.callback(world.server.drop, ())
        case "two writers":
            first = Run(words, folder)
            time.sleep(moment / 2)
            runs = [Run(words, folder).wait(), first.wait()]
            assert any(run.status == 0 for run in runs), [run.errors for run in runs]
            return runs
    return [Run(words, folder).wait()]


@pytest.mark.parametrize(("fault", "name", "seed"), planned(int(os.environ.get("GEOFORMER_FAULTS", len(QUICK)))))
def test_a_fault_damages_nothing_and_the_rerun_is_right(world, tmp_path, fault, name, seed):
    command, chance, is_served = COMMANDS[name], random.Random(seed), fault == "dropped connection"
    words, (earlier, whole) = world.words(command.words, is_served), world.unbroken(name, is_served)
    (folder := tmp_path / "work").mkdir()
    with ExitStack() as disk:
        world.leave_free = disk.enter_context(small_disk(folder)) if fault == "full disk" else None
        is_first = not command.grows and chance.random() < 0.25
        if not is_first:
            shutil.copytree(earlier, folder, dirs_exist_ok=True)
        with ExitStack() as stack:
            runs = meet(fault, command, words, folder, whole, world, chance, stack)

        output = folder / command.output
        found, before = contents(output), None if is_first else whole.before
        print(f"status {[run.status for run in runs]}", *(run.errors for run in runs))
        for run in runs:
            lines = [line for line in run.errors.splitlines() if not re.match(r"epoch \d|_tiff\w+Proc: ", line)]
            assert all(line.startswith("geoformer: ") for line in lines) and len(lines) <= 1 + command.grows
            assert run.status in {"Ctrl-C": (0, 130), "kill": (0, -9), "kill at a change": (0, -9)}.get(fault, (0, 1))
            assert lines or run.status <= 0, "it failed without a word"
            assert fault != "Ctrl-C" or run.seconds < 2
            assert run.status != 0 or found == whole.after, "it claimed to succeed"
        if found not in (before, whole.after):
            names_what_it_lacks = command.grows and "b.tif: " in runs[0].errors
            assert says_it_is_unfinished(output) or names_what_it_lacks, "a part looks like the whole"
            assert (before or set()) <= found <= whole.after, "the earlier result is damaged"

        assert (rerun := Run(words, folder).wait()).status == 0, rerun.errors
        assert contents(output) == whole.after and not says_it_is_unfinished(output)
        assert [path.name for path in folder.iterdir()] == [command.output]
