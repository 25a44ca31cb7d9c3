"""The `road_finder` task of `train` and `evaluate`."""

from geoformer.jobs.roads.evaluating import evaluate
from geoformer.jobs.roads.finder.examples import FinderExamples
from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder
from geoformer.jobs.roads.splits import RoadData
from geoformer.runtime.tasks import Task

TASK = Task(FinderConfig, RoadData, RoadFinder, FinderExamples, evaluate)
