"""On the simulated Held-Suarez atmosphere: four designs given equal training time, and a 30-day rollout.

python -m benchmarks.weather.simulated HELD_SUAREZ.nc [SECONDS_EACH [DESIGN...]]
"""

import sys
import tempfile
import time
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.support import show
from benchmarks.weather.peer import Peer
from data_pipelines.weather.times import HOUR
from geoformer.jobs.weather.evaluating import score_split
from geoformer.jobs.weather.examples import WeatherExamples
from geoformer.jobs.weather.fast import sped_up
from geoformer.jobs.weather.model import WeatherModel
from geoformer.jobs.weather.starts import Starts
from geoformer.jobs.weather.task import TASK
from geoformer.runtime.configs import RawConfig
from geoformer.runtime.fitting import Fit
from geoformer.runtime.loading import channels_last
from geoformer.runtime.tasks import Schedule
from geoformer.runtime.team import Team

CPU = torch.device("cpu")
_FIELDS = ("msl", "z 500 hPa", "t 850 hPa", "u 250 hPa")
_DESIGNS: dict[str, dict[str, Any]] = {
    "3DEST": {},
    "relative bias": {"position": "relative"},
    "AFNO": {"mixer": "afno"},
}


def networks(examples: WeatherExamples) -> dict[str, WeatherModel]:
    """All share our statistics, residual, loss and loop. The peer has its fixed 16 blocks, at about our size."""
    config, made = examples.config, {}
    for name, changes in (_DESIGNS | {"PhysicsNeMo's Pangu": {}}).items():
        torch.manual_seed(0)
        made[name] = WeatherModel(replace(config, **changes))
        made[name].load_state_dict({key: torch.as_tensor(each) for key, each in examples.buffers.items()}, strict=False)
    peer: Any = Peer((1, 4), examples.series.grid.shape, config.patch, 64, (2, 4, 4, 2), config.window)
    made["PhysicsNeMo's Pangu"].transformer = peer
    return made


def train_for(seconds: float, network: WeatherModel, examples: WeatherExamples, schedule: Schedule) -> dict[str, Any]:
    """The steps that fit are found from two short trials."""

    def run(model: WeatherModel, steps: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started, plan = time.perf_counter(), replace(schedule, epochs=1, steps=steps)
            Fit(channels_last(model).train(), examples, plan, Path(folder, "last.ckpt"), Team(CPU), False).run()
            return time.perf_counter() - started

    _, short, long = (run(deepcopy(network), steps) for steps in (1, 5, 45))
    steps = round(5 + (seconds - short) * 40 / (long - short))
    return {"steps": steps, "seconds": run(network, steps)}


def errors(network: WeatherModel, examples: WeatherExamples, method: str = "forecast") -> dict[str, float]:
    """Test RMSE at 24 h, and its mean and greatest share of persistence's over all 53 fields."""
    fields = {
        name: each["rmse"].loc[24] for name, each in score_split(network, examples.data, "test").by_field().items()
    }
    shares = [each[method] / each["persistence"] for each in fields.values()]
    return {name: fields[name][method] for name in _FIELDS} | {"mean share": np.mean(shares), "worst": max(shares)}


def rollout(network: WeatherModel, examples: WeatherExamples) -> list[dict[str, Any]]:
    """Day 30 from eight test starts, beside the simulation at those times.

    The variance is about the training mean. The seam is the squared step between two columns, over that of others.
    """
    series, starts = examples.series, examples.splits["test"][:224:28]
    source = Starts(series.weather, network, regrid=False)
    made = np.concatenate([values for *_, values in source.forecasts([(start, 0) for start in starts], [720])])
    names = [f"{each.name} {each.level:g} hPa" if each.level else each.name for each in network.config.domain.maps]
    both = {"model": made, "truth": series.read(starts + 720 * HOUR)}
    variances = {
        key: ((each - network.mean.mean(0).numpy()) ** 2).mean(axis=(0, 3)) @ series.grid.areas
        for key, each in both.items()
    }
    jumps = ((made - np.roll(made, 1, axis=-1)) ** 2).mean(axis=(0, 2))
    # Every edge between patches may show a little, so the seams are set beside the other edges.
    edges = jumps[:, :: network.config.patch[2]]
    shares = variances["model"] / variances["truth"]
    show("Variance over all fields", [{"mean share": shares.mean(), "least": shares.min()}])
    return [
        {"field": name, "variance share": shares[at]}
        | {f"{key} {end.__name__}": end(each[:, at]) for key, each in both.items() for end in (np.min, np.max)}
        | {"0 E": edges[at, 0] / edges[at].mean(), "180 E": edges[at, edges.shape[1] // 2] / edges[at].mean()}
        | {"greatest other edge": edges[at, 1:].max() / edges[at].mean()}
        for name, at in ((name, names.index(name)) for name in _FIELDS)
    ]


def main(series: str, seconds: str = "240", *designs: str) -> None:
    settings = TASK.settings(RawConfig.read("configs/weather/held_suarez.yaml", {"data.files": series}))
    with tempfile.TemporaryDirectory() as folder:
        examples, rows = WeatherExamples(settings, Path(folder), progress=False), []
        for name, network in networks(examples).items():
            if designs and name not in designs:
                continue
            cost = train_for(float(seconds), network, examples, settings.training)
            rows.append({"model": name} | cost | errors(network.eval(), examples))
            if name == "3DEST":
                TASK.finish(network, examples, CPU)
                rows.append({"model": "3DEST in int8"} | errors(sped_up(deepcopy(network), CPU, "int8"), examples))
                rows.append({"model": "persistence"} | errors(network, examples, "persistence"))
                show("30 days on", rollout(network, examples))
            show("RMSE at 24 h, simulated", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
