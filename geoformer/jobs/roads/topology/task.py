"""The `road_topology` task of `train` and `evaluate`."""

from geoformer.jobs.roads.evaluating import evaluate
from geoformer.jobs.roads.topology.examples import TopologyData, TopologyExamples
from geoformer.jobs.roads.topology.model import RoadTopology, TopologyConfig
from geoformer.runtime.tasks import Task

TASK = Task(TopologyConfig, TopologyData, RoadTopology, TopologyExamples, evaluate)
