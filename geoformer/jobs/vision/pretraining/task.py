"""The `pretraining` task of `train` and `evaluate`."""

from functools import partial

from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.networks import start_from
from geoformer.jobs.vision.pretraining.evaluating import evaluate
from geoformer.jobs.vision.pretraining.examples import UnlabelledExamples
from geoformer.jobs.vision.pretraining.model import Pretrainer, PretrainerConfig
from geoformer.jobs.vision.sources import UnlabelledData
from geoformer.nn.low_rank import merge_low_rank
from geoformer.runtime.tasks import Task

TASK = Task(
    PretrainerConfig,
    UnlabelledData,
    partial(adapting.build, Pretrainer),
    UnlabelledExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network),
    finish=lambda network, examples, device: merge_low_rank(network),
    start=partial(start_from, Pretrainer),
    schedule={"epochs": 10, "steps": 200, "batch_size": 32, "learning_rate": 2e-3},
)
