"""The `road_finder` task of `train` and `evaluate`."""

from geoformer.jobs.roads.evaluating import evaluate
from geoformer.jobs.roads.finder.examples import FinderData, FinderExamples
from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder
from geoformer.runtime.tasks import Task

TASK = Task(FinderConfig, FinderData, RoadFinder, FinderExamples, evaluate)
