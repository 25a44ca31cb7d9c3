"""The design's one idea: every model of ours relates a `TokenSet` through the shared block."""

from pathlib import Path

import pytest
import torch
from torch import nn

import geoformer
from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder
from geoformer.jobs.roads.topology import model as topology
from geoformer.jobs.vision.classification.model import Classifier, ClassifierConfig
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.grounding.model import Grounder, GrounderConfig
from geoformer.jobs.vision.pretraining.model import Pretrainer, PretrainerConfig
from geoformer.jobs.vision.segmentation.model import Segmenter, SegmenterConfig
from geoformer.jobs.weather.model import WeatherConfig, WeatherModel
from geoformer.nn.attention import SelfAttention
from geoformer.nn.block import Block
from geoformer.tokens import Kind, TokenSet
from tests.geoformer.jobs.places import test_cuda as places

ON_CLIP_ALONE = {"vision/alignment", "vision/zero_shot"}
OWN_ENCODER = {"backbone": None, "depth": 1, "width": 16, "size": 32, "imagery": Imagery(chip=32)}
PIXELS = 255 * torch.rand(1, 3, 32, 32)


def of_batch(network, batch):
    return network, lambda: network.losses(batch)["loss"]


def finder():
    network = RoadFinder(FinderConfig("resnet10t", width=48))
    return network, lambda: network(PIXELS, torch.ones(1, 32, 32))


def vertices():
    network, present = topology.RoadTopology(topology.TopologyConfig()), torch.ones(1, 4, dtype=torch.bool)
    batch = {
        "features": torch.rand(1, 4, topology.FEATURES),
        "profiles": torch.ones(1, 3, 4, topology.PROFILE),
        "views": torch.ones(1, 3, 2, topology.VIEW_PIXELS, topology.VIEW_PIXELS),
        "places": torch.rand(1, 4, 2),
    }
    return network, lambda: network(batch | {"present": present, "joinable": present})[1]


def weather():
    network = WeatherModel(WeatherConfig(depths=(1, 1, 1, 1)))
    times, known = torch.zeros(1, dtype=torch.float64), torch.ones(1, dtype=torch.bool)
    return network, lambda: network(torch.randn(1, 2, 1, 2, 2), times, 6, known)


def classifier():
    network = Classifier(ClassifierConfig(**OWN_ENCODER))
    return network, lambda: network.answers(PIXELS)


def segmenter():
    network = Segmenter(SegmenterConfig(**OWN_ENCODER))
    return network, lambda: network(PIXELS[None], torch.zeros(1, 1))


def grounder():
    network = Grounder(GrounderConfig(**OWN_ENCODER, text_width=8))

    def choice():
        maps = network.maps(PIXELS[0])
        found = network.candidates(maps, *network.propose(maps)[1:])
        return network.choose(found, TokenSet.of(Kind.TEXT, torch.rand(1, 3, 8)), [0])

    return network, choice


MODELS = {
    "places/flows": lambda: of_batch(*places.flow(5)),
    "places/next_place": lambda: of_batch(*places.next_place()),
    "places/regions": lambda: of_batch(*places.regions()),
    "roads/finder": finder,
    "roads/topology": vertices,
    "vision/classification": classifier,
    "vision/grounding": grounder,
    "vision/pretraining": lambda: of_batch(
        Pretrainer(PretrainerConfig(**OWN_ENCODER)), {"pixels": PIXELS, "order": torch.rand(1, 16)}
    ),
    "vision/segmentation": segmenter,
    "weather": weather,
}


def test_no_model_is_left_out():
    jobs = Path(geoformer.__file__).parent / "jobs"
    assert {path.parent.relative_to(jobs).as_posix() for path in jobs.rglob("model.py")} == {*MODELS, *ON_CLIP_ALONE}


@pytest.mark.parametrize("name", MODELS)
def test_an_answer_comes_from_tokens_through_the_shared_block(name):
    network, answer = MODELS[name]()
    blocks, given = [each for each in network.eval().modules() if isinstance(each, Block)], []
    for block in blocks:
        block.register_forward_pre_hook(lambda block, arguments: given.append(type(arguments[0])))
    answer().sum().backward()
    assert set(given) == {TokenSet}
    assert all(weights.grad is not None for block in blocks for weights in block.mixer_norm.parameters())

    outside = set(network.modules()) - {each for block in blocks for each in block.modules()}
    assert not [each for each in outside if isinstance(each, SelfAttention | nn.MultiheadAttention | nn.RNNBase)]
