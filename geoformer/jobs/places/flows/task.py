"""The `flow` task of `train` and `evaluate`."""

from geoformer.jobs.places.flows.evaluating import evaluate
from geoformer.jobs.places.flows.examples import FlowExamples
from geoformer.jobs.places.flows.model import Flow, FlowConfig
from geoformer.jobs.places.flows.settings import FlowData
from geoformer.runtime.tasks import Task

TASK = Task(
    FlowConfig,
    FlowData,
    lambda config, pretrained: Flow(config),
    FlowExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network),
    schedule={"epochs": 12, "steps": 100, "batch_size": 8, "learning_rate": 3e-3, "weight_decay": 0.1},
)
