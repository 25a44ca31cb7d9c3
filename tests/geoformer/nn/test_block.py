from dataclasses import replace
from typing import get_args, get_type_hints

import pytest
import torch
from safetensors.torch import load, save

from geoformer.nn import neighbours
from geoformer.nn.attention import WindowAttention
from geoformer.nn.block import Block, BlockConfig
from geoformer.nn.correlation import AutoCorrelation
from geoformer.nn.deformable import DeformableAttention
from geoformer.nn.feed_forwards import Experts, balancing_loss
from geoformer.nn.norms import CONDITION_WIDTH
from geoformer.nn.positions import Position
from geoformer.nn.state_space import scan
from geoformer.nn.tables import EarthBias
from geoformer.tokenizers.patches import patch_tokens
from geoformer.tokens import TokenSet

WIDTH = 16
VARIANTS = [
    BlockConfig(**{"mixer": "window" if name in ("relative", "earth") else "self", slot: name}, window=4)
    for slot in ("mixer", "position", "feed_forward", "norm")
    for name in get_args(get_type_hints(BlockConfig)[slot])
] + [BlockConfig("shifted_window", "alibi", window=4), BlockConfig("cross", "alibi"), BlockConfig("window", "learned")]


def grid(rows=5, columns=7, spacing=10.0):
    return patch_tokens(
        torch.randn(2, rows * columns, WIDTH), (rows, columns), spacing, torch.rand(2, rows * columns) > 0.2
    )


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("config", VARIANTS, ids=str)
def test_the_contract_of_every_variant(config):
    block, tokens, context = Block(config, WIDTH, [WIDTH, WIDTH]), grid(), [grid(10, 14, 5.0), grid(3, 4, 20.0)]
    for each in block.mixer.parameters() if config.mixer == "afno" else ():
        torch.nn.init.normal_(each, std=0.3)  # as it starts, its small frequencies all shrink to nothing
    condition = torch.randn(CONDITION_WIDTH) if config.norm == "adaptive" else None
    result = block(tokens, context, condition)
    assert result.features.shape == tokens.features.shape and result.coords is tokens.coords

    def changed(change):
        first, *rest = map(change, [tokens, *context])
        return block(first, rest, condition).features[tokens.mask]

    def noisy_where_masked(each):
        return replace(each, features=each.features + 9 * torch.randn_like(each.features) * ~each.mask[..., None])

    torch.testing.assert_close(changed(noisy_where_masked), result.features[tokens.mask])
    moved = changed(lambda each: replace(each, coords=each.coords + torch.tensor([300.0, -70.0])))
    is_absolute = config.position in ("sinusoidal", "learned")
    assert torch.allclose(moved, result.features[tokens.mask], atol=1e-4, rtol=0) != is_absolute
    is_late = (torch.arange(35) >= 20)[:, None]
    altered = block(replace(tokens, features=tokens.features + is_late * torch.randn(WIDTH)), context, condition)
    is_causal = torch.equal(*(each.features[:, :20][tokens.mask[:, :20]] for each in (altered, result)))
    assert is_causal == (config.mixer in ("causal", "cross", "deformable", "state_space"))
    if config.position in ("rope", "alibi") and config.mixer not in (
        "deformable",
        "afno",
        "auto_correlation",
        "state_space",
    ):
        stretched = changed(lambda each: replace(each, coords=3 * each.coords))
        assert not torch.allclose(stretched, result.features[tokens.mask], atol=1e-3)

    result.features.square().sum().backward()
    assert all(each.grad.isfinite().all() for each in block.parameters())
    with torch.inference_mode():  # the fused kernel
        loaded = Block(config, WIDTH, [WIDTH, WIDTH]).eval()
        loaded.load_state_dict(load(save(block.state_dict())))
        torch.testing.assert_close(loaded(tokens, context, condition).features, result.features, atol=1e-5, rtol=0)


def test_the_balancing_loss_spreads_tokens_over_the_experts():
    mixture, tokens = Experts(WIDTH, 8, 4), grid(20, 20)
    with torch.no_grad():
        mixture.router.bias.copy_(torch.tensor([4.0, 4, 0, 0]))
    optimizer, losses = torch.optim.Adam(mixture.router.parameters(), 0.1), []
    for _ in range(60):
        mixture(tokens.features, tokens.mask)
        losses.append(mixture.imbalance.item())
        balancing_loss(mixture).backward()
        optimizer.step()
        optimizer.zero_grad()
    assert losses[0] > 1.9 and losses[-1] < 1.05


@pytest.mark.parametrize("position", ["rope", "alibi"])
def test_positions_come_from_coordinates_and_not_from_order(position):
    block, tokens, order = Block(BlockConfig("self", position), WIDTH), grid(), torch.randperm(35)
    shuffled = TokenSet(
        *(each[:, order] for each in (tokens.features, tokens.coords)), tokens.axes, tokens.mask[:, order], tokens.kinds
    )
    torch.testing.assert_close(block(shuffled).features, block(tokens).features[:, order])


@pytest.mark.parametrize(
    ("shifted", "rows", "columns"), [(False, range(4), range(4, 7)), (True, range(2, 5), range(2, 6))]
)
def test_a_token_reaches_just_its_window(shifted, rows, columns):
    tokens = patch_tokens(torch.randn(1, 35, WIDTH, requires_grad=True), (5, 7), 1.0)
    WindowAttention(WIDTH, 2, Position(), (4, 4), shifted)(tokens)[0, 3 * 7 + 5].sum().backward()
    reached = tokens.features.grad[0].abs().sum(dim=1).view(5, 7).nonzero().tolist()
    assert reached == [[row, column] for row in rows for column in columns]


def test_the_earth_bias_is_absolute_in_latitude_and_level_and_relative_in_longitude():
    position = EarthBias(2, (2, 3, 4))
    torch.nn.init.normal_(position.tables)
    places = torch.cartesian_prod(10 * torch.arange(4.0), torch.tensor([500.0, 700]), 10 * torch.arange(3.0))
    coords = places[None, :, [0, 2, 1]] + torch.tensor([[0.0, 0, 0], [90, 0, 0], [0, 30, 0], [0, 0, 200]])[:, None]
    here, east, north, lower = position.window_bias(coords, (2, 3, 4), torch.float32)
    assert torch.equal(here, east) and not torch.allclose(here, north) and not torch.allclose(here, lower)
    torch.testing.assert_close(here[:, :18, :18], here[:, 6:, 6:])
    assert len(here[0, :6].unique()) == 6 * 24


def test_deformable_attention_samples_at_the_token_s_place_at_any_scale():
    tokens, level = grid(3, 3), patch_tokens(torch.zeros(2, 120, 2), (10, 12), 4.0)
    mixer = DeformableAttention(2, 1, [2])
    with torch.no_grad():
        mixer.offsets.bias.zero_()
        for layer in (mixer.values[0], mixer.output):
            layer.weight.copy_(torch.eye(2))
            layer.bias.zero_()
    found = mixer(replace(tokens, features=tokens.features[..., :2]), [replace(level, features=level.coords)])
    torch.testing.assert_close(found, tokens.coords, atol=1e-4, rtol=0)


@pytest.mark.parametrize("position", ["rope", "alibi"])
def test_nearest_attention_reaches_just_the_nearest_valid_tokens_by_either_route(position, monkeypatch):
    block, tokens = Block(BlockConfig("nearest", position, neighbours=4), WIDTH), grid(12, 12)
    tokens = replace(tokens, coords=100 * torch.rand(2, 144, 2), features=tokens.features.requires_grad_())
    gathered = block(tokens).features
    at = tokens.mask[1].nonzero()[0].item()
    gathered[1, at].square().sum().backward()
    distances = (tokens.coords[1] - tokens.coords[1, at]).norm(dim=1) + 1e6 * ~tokens.mask[1]
    assert set(tokens.features.grad[1].any(dim=1).nonzero()[:, 0].tolist()) == set(distances.argsort()[:4].tolist())
    monkeypatch.setattr(neighbours, "_DENSE_UP_TO", 100)
    torch.testing.assert_close(block(tokens).features, gathered)


def test_the_chunked_scan_equals_the_recurrence():
    values, write, read = torch.randn(2, 150, 3, 4), torch.randn(2, 150, 5), torch.randn(2, 150, 5)
    log_kept, state, expected = -0.1 * torch.rand(2, 150, 3), torch.zeros(2, 3, 5, 4), []
    for at in range(150):
        state = log_kept[:, at, :, None, None].exp() * state + write[:, at, None, :, None] * values[:, at, :, None]
        expected.append((read[:, at, None, :, None] * state).sum(dim=2))
    torch.testing.assert_close(scan(values, write, read, log_kept), torch.stack(expected, 1), atol=1e-4, rtol=1e-4)


def test_auto_correlation_fills_a_gap_from_other_periods():
    mixer, series = AutoCorrelation(WIDTH, 1, Position()), torch.randn(1, 12, WIDTH).repeat(1, 8, 1)
    for layer in (mixer.query, mixer.key, mixer.value, mixer.output):
        layer.weight.data, layer.bias.data = torch.eye(WIDTH), torch.zeros(WIDTH)
    filled = mixer(patch_tokens(series, (1, 96), 1.0, (torch.arange(96) != 40)[None]))
    assert torch.cosine_similarity(filled[0, 40], series[0, 40], dim=0) > 0.99
