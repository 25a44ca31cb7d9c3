"""The `classification`, `multi_label` and `regression` tasks of `train` and `evaluate`."""

from functools import partial

from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.classification.evaluating import evaluate
from geoformer.jobs.vision.classification.examples import ChipExamples
from geoformer.jobs.vision.classification.model import Classifier, ClassifierConfig
from geoformer.jobs.vision.networks import start_from
from geoformer.jobs.vision.sources import ChipData, calibration_chips
from geoformer.runtime.tasks import Task

TASK = Task(
    ClassifierConfig,
    ChipData,
    partial(adapting.build, Classifier),
    ChipExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network),
    solve=lambda network, examples, device: examples.probe(network, device),
    finish=lambda network, examples, device: adapting.finish(
        network, network.encoder.describe, calibration_chips(examples.chips)
    ),
    start=partial(start_from, Classifier),
    schedule={"epochs": 5, "steps": 150, "batch_size": 16, "learning_rate": 3e-3},
)
