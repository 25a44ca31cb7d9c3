"""The `weather` task of `train` and `evaluate`."""

import torch

from geoformer.jobs.weather.evaluating import evaluate
from geoformer.jobs.weather.examples import WeatherExamples
from geoformer.jobs.weather.model import WeatherConfig, WeatherModel
from geoformer.jobs.weather.settings import WeatherData
from geoformer.runtime.int8_blocks import record_ranges
from geoformer.runtime.tasks import Task


def _finish(network: WeatherModel, examples: WeatherExamples, device: torch.device) -> None:
    """The ranges of 8-bit layers are stored, so that a forecast depends on its own start alone."""
    with record_ranges(network.to(device)):
        for batch in examples.validation():
            network.losses({name: values.to(device) for name, values in batch.items()})


TASK = Task(
    WeatherConfig,
    WeatherData,
    WeatherModel,
    WeatherExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network),
    finish=_finish,
    can_shard=True,
)
