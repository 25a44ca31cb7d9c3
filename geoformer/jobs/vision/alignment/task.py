"""The `alignment` task of `train` and `evaluate`."""

import torch

from geoformer.jobs.vision.alignment.evaluating import build, evaluate
from geoformer.jobs.vision.alignment.examples import CaptionData, PairExamples
from geoformer.jobs.vision.alignment.model import Aligner, AlignerConfig
from geoformer.runtime.tasks import Task


def _encoded(network: Aligner, examples: PairExamples, device: torch.device) -> Aligner:
    examples.encode(network.config, device, examples.progress)
    return network


TASK = Task(
    AlignerConfig,
    CaptionData,
    build,
    PairExamples,
    evaluate,
    tailor=_encoded,
    schedule={"epochs": 1, "steps": 100, "batch_size": 128, "learning_rate": 2e-4},
)
