"""These import only what a bare GPU node has."""

import pytest
import torch

from geoformer.jobs.places.flows.model import Flow, FlowConfig
from geoformer.jobs.places.next_place.model import NextPlace, NextPlaceConfig
from geoformer.jobs.places.regions.model import RegionConfig, Regions, Vocabulary
from geoformer.nn.block import BlockConfig
from geoformer.tokenizers.ground import Frame
from geoformer.tokens import Kind

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def somewhere(*shape):
    return torch.tensor([13.4, 52.5]) + 0.02 * torch.randn(*shape, 2, dtype=torch.float64)


def next_place(**options):
    network = NextPlace(NextPlaceConfig(places=tuple(map(str, range(50))), **options))
    network.locations.copy_(somewhere(50))
    places, seconds = torch.randint(50, (4, 91)), 1.6e9 + 9e4 * torch.rand(4, 91, dtype=torch.float64).cumsum(1)
    points = torch.cat([network.locations[places], seconds[..., None], torch.rand(4, 91, 3)], dim=2)
    visits = {"places": places[:, :90], "points": points[:, :90], "mask": torch.ones(4, 90, dtype=torch.bool)}
    return network, visits | {"asked": torch.arange(90).repeat(4, 1), "when": seconds[:, 1:], "answers": places[:, 1:]}


def flow(count, **options):
    network = Flow(FlowConfig(sensors=tuple(map(str, range(count))), **options))
    network.locations.copy_(somewhere(count))
    network.least.fill_(-torch.inf)
    past, future = torch.randn(2, 3, count, 12).where(torch.rand(2, 3, count, 12) > 0.1, torch.nan)
    seconds = 1.6e9 + torch.arange(3, dtype=torch.float64)
    return network, {"past": past, "future": future, "usual": torch.randn(3, count, 24), "seconds": seconds}


def regions():
    network = Regions(RegionConfig(), [Vocabulary(Kind.POI, torch.randn(9, 5), 4.0)], Frame(13.4, 52.5))
    amounts = torch.rand(6, 9).round()
    tokens = {"things.0": torch.arange(9).repeat(6, 1), "amounts.0": amounts, "places.0": somewhere(6, 9)}
    whole = {"all_things.0": torch.arange(9), "all_amounts.0": amounts}
    return network, {"middles": somewhere(6), "areas": torch.randn(6), **tokens, **whole}


MODELS = {
    "causal": next_place,
    "state space": lambda: next_place(block=BlockConfig("state_space")),
    "lstm": lambda: next_place(network="lstm"),
    "few sensors": lambda: flow(40, time_block=BlockConfig("auto_correlation", "none")),
    "many sensors": lambda: flow(600),
    "regions": regions,
}


@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_gives_the_cpu_s_loss_and_trains_in_bf16(name):
    torch.manual_seed(0)
    network, batch = MODELS[name]()
    expected = network.eval().losses(batch)["loss"].item()
    network, batch = network.cuda(), {key: values.cuda() for key, values in batch.items()}
    assert network.losses(batch)["loss"].item() == pytest.approx(expected, rel=2e-3)
    with torch.autocast("cuda", torch.bfloat16):
        assert network.losses(batch)["loss"].item() == pytest.approx(expected, rel=0.05)
        loss = network.train().losses(batch)["loss"]
    loss.backward()
    assert all(each.grad.isfinite().all() for each in network.parameters())
