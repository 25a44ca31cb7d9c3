"""The `next_place` task of `train` and `evaluate`."""

from geoformer.jobs.places.next_place.evaluating import evaluate
from geoformer.jobs.places.next_place.examples import NextPlaceExamples
from geoformer.jobs.places.next_place.model import NextPlace, NextPlaceConfig
from geoformer.jobs.places.next_place.visits import NextPlaceData
from geoformer.runtime.tasks import Task

TASK = Task(
    NextPlaceConfig,
    NextPlaceData,
    lambda config, pretrained: NextPlace(config),
    NextPlaceExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network),
    schedule={"epochs": 12, "steps": 100, "batch_size": 1024, "learning_rate": 4e-3, "weight_decay": 0.3},
)
