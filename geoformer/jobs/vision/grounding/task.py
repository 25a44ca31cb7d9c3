"""The `grounding` task of `train` and `evaluate`."""

from functools import partial

from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.grounding.evaluating import evaluate
from geoformer.jobs.vision.grounding.examples import SentenceExamples
from geoformer.jobs.vision.grounding.model import Grounder, GrounderConfig
from geoformer.jobs.vision.grounding.pictures import BoxData
from geoformer.jobs.vision.networks import start_from
from geoformer.runtime.tasks import Task

TASK = Task(
    GrounderConfig,
    BoxData,
    partial(adapting.build, Grounder),
    SentenceExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network, device),
    start=partial(start_from, Grounder),
    schedule={"epochs": 12, "steps": 200, "batch_size": 4, "learning_rate": 2e-3},
)
