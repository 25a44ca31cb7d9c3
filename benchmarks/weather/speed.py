"""The paper's size beside PhysicsNeMo's Pangu: a forward step, a training step, and a step at 0.25 degrees.

python -m benchmarks.weather.speed
"""

import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from multiprocessing import get_context
from typing import Any

import numpy as np
import torch

from benchmarks.support import show
from data_pipelines.memory import reusing_memory
from geoformer.jobs.weather.domain import Domain, Map
from geoformer.jobs.weather.fast import sped_up
from geoformer.jobs.weather.model import WeatherModel
from geoformer.jobs.weather.task import TASK
from geoformer.runtime.configs import RawConfig
from geoformer.runtime.hardware import DTYPES, choose_precision, float_precision, trains_in_bf16
from geoformer.runtime.int8_blocks import record_ranges
from geoformer.runtime.loading import channels_last
from geoformer.tokenizers.fields import Lattice

CPU, SMALL, FULL = torch.device("cpu"), (121, 240), (721, 1440)
_NOW, _KNOWN = torch.zeros(1, dtype=torch.float64), torch.ones(1, dtype=torch.bool)


def ours(shape: tuple[int, int], checkpointing: bool = False) -> tuple[WeatherModel, torch.Tensor]:
    """The whole model of the `pangu` config with random weights, and a state for it."""
    settings = TASK.settings(RawConfig.read("configs/weather/pangu.yaml"))
    levels, axes = tuple(settings.data.levels), (np.linspace(90, -90, shape[0]), np.arange(shape[1]) * 360 / shape[1])
    maps = (*(Map(name, level) for level in levels for name in "zqtuv"), *map(Map, ("msl", "u10", "v10", "t2m")))
    lattice = Lattice(levels, tuple(axes[0].tolist()), tuple(axes[1].tolist()), periodic=True)
    domain = Domain(lattice, maps, 5, tuple(map(Map, settings.data.statics)))
    model = WeatherModel(replace(settings.model, domain=domain, checkpointing=checkpointing, drop_path=0))
    torch.nn.init.normal_(model.transformer.recovery.upper, std=0.02)
    return channels_last(model), torch.randn(1, 1, len(maps), *shape)


def peer() -> tuple[Any, torch.Tensor]:
    from physicsnemo.models.pangu import Pangu

    return Pangu(SMALL), torch.randn(1, 72, *SMALL)


def our_forward(precision: Any, shape: tuple[int, int] = SMALL) -> Callable[[], object]:
    """The ranges of 8-bit layers, which training would have stored, come from the small grid."""
    small, state = ours(SMALL)
    with record_ranges(small.eval()):
        small(state, _NOW, 6, _KNOWN)
    model, state = ours(shape)
    model.transformer.load_state_dict(small.transformer.state_dict())
    sped_up(model, CPU, precision)
    return torch.inference_mode()(lambda: model.advance(state, _NOW, 6, _KNOWN))


def peer_forward(precision: str) -> Callable[[], object]:
    model, state = (each.to(DTYPES[precision]) for each in peer())
    return torch.inference_mode()(lambda: model.eval()(state))


def training(is_ours: bool, checkpointing: bool = False) -> Callable[[], object]:
    """Both have fused AdamW, the allocator's settings of `train`, and mixed bf16 if the CPU has it."""
    model, state = ours(SMALL, checkpointing) if is_ours else peer()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> None:
        with torch.autocast("cpu", enabled=trains_in_bf16(CPU)):
            outputs = [model(state, _NOW, 6, _KNOWN)] if is_ours else model(state)
        torch.stack([each.float().square().mean() for each in outputs]).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def measure(repeats: int, make: Callable[..., Callable[[], object]], *arguments: object) -> dict[str, float]:
    """The median after a first call, and the process's peak memory."""
    work, seconds = make(*arguments), []
    with reusing_memory() if make is training else nullcontext():
        for _ in range(1 + repeats):
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    return {
        "seconds": statistics.median(seconds[1:]),
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main() -> None:
    fastest, floats = choose_precision(CPU, bears_7_bits=True), sorted({"fp32", float_precision(CPU)})
    cases: dict[str, tuple[Any, ...]] = {f"PhysicsNeMo, forward, {each}": (3, peer_forward, each) for each in floats}
    cases |= {f"ours, forward, {each}": (3, our_forward, each) for each in dict.fromkeys([*floats, fastest])}
    cases["PhysicsNeMo, training"] = 2, training, False
    cases["ours, training"] = 2, training, True
    cases["ours, training with checkpointing"] = 2, training, True, True
    cases[f"ours, forward, {fastest}, 721 x 1440"] = 1, our_forward, fastest, FULL
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [{"work": name} | pool.submit(measure, *case).result() for name, case in cases.items()]
    show(f"121 x 240 x 13, {torch.get_num_threads()} threads", rows)


if __name__ == "__main__":
    main()
