"""The `segmentation` task of `train` and `evaluate`."""

from functools import partial

from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.networks import start_from
from geoformer.jobs.vision.segmentation.evaluating import evaluate
from geoformer.jobs.vision.segmentation.examples import CropExamples
from geoformer.jobs.vision.segmentation.model import Segmenter, SegmenterConfig
from geoformer.jobs.vision.segmentation.settings import SceneData
from geoformer.runtime.tasks import Task

TASK = Task(
    SegmenterConfig,
    SceneData,
    partial(adapting.build, Segmenter),
    CropExamples,
    evaluate,
    tailor=lambda network, examples, device: examples.tailored(network),
    finish=lambda network, examples, device: adapting.finish(network, network.losses, examples.calibration()),
    start=partial(start_from, Segmenter),
    schedule={"epochs": 8, "steps": 100, "batch_size": 4, "learning_rate": 2e-3},
)
