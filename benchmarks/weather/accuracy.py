"""Test RMSE of sea level pressure in each number format that this CPU has, beside the baselines.

python -m benchmarks.weather.accuracy MODEL CONFIG.yaml
"""

import sys

import torch

from benchmarks.support import show
from geoformer.jobs.weather.evaluating import score_split
from geoformer.jobs.weather.fast import load_model
from geoformer.jobs.weather.task import TASK
from geoformer.runtime.configs import RawConfig
from geoformer.runtime.hardware import choose_precision, float_precision
from geoformer.runtime.model_files import ModelFolder


def main(model: str, config: str) -> None:
    data, cpu, rows = TASK.settings(RawConfig.read(config)).data, torch.device("cpu"), {}
    for precision in dict.fromkeys(["fp32", float_precision(cpu), choose_precision(cpu, bears_7_bits=True)]):
        errors = score_split(load_model(ModelFolder.open(model), "cpu", precision), data, "test").by_field()["msl"][
            "rmse"
        ]
        rows |= {baseline: errors[baseline] for baseline in ("persistence", "climatology")}
        rows[precision] = errors["forecast"]
    show("RMSE (Pa) by lead (h)", [{"": name} | row.to_dict() for name, row in rows.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
