from copy import deepcopy

import numpy as np
import pytest
import torch

from geoformer.jobs.weather.domain import Domain, Map
from geoformer.jobs.weather.model import WeatherConfig, WeatherModel
from geoformer.jobs.weather.rollout import Rollout, last_steps
from geoformer.jobs.weather.views import View
from geoformer.tokenizers.fields import Lattice

NOW, KNOWN = torch.zeros(1, dtype=torch.float64), torch.ones(1, dtype=torch.bool)


def network(rows=9, columns=32, levels=(), periodic=True, **settings):
    """With random weights throughout, and a state for it."""
    torch.manual_seed(0)
    axes = np.linspace(90, -90, rows), np.arange(columns) * 360 / columns
    maps = (*(Map(name, level) for level in levels for name in "tv"), Map("msl"))
    domain = Domain(Lattice(levels, *(tuple(each.tolist()) for each in axes), periodic), maps, 2 * bool(levels))
    sizes = {"widths": (8, 8), "heads": (2, 2), "patch": (2, 2, 2), "window": (2, 2, 4), "depths": (2, 2, 0, 0)}
    model = WeatherModel(WeatherConfig(**sizes | settings, domain=domain))
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.2)
    return model.eval(), torch.randn(1, 2, len(maps), rows, columns)


@pytest.mark.parametrize("mixer", ["window", "afno"])
@pytest.mark.parametrize(("rows", "columns", "levels"), [(2, 3, ()), (7, 13, (500, 850)), (9, 22, (300, 500, 850))])
def test_any_grid_keeps_its_shape_and_every_cell_has_a_say(rows, columns, levels, mixer):
    model, state = network(rows, columns, levels, mixer=mixer, overlap=1)
    later = model(state.requires_grad_(), NOW, 24, KNOWN)
    later.square().sum().backward()
    assert later.shape == state.shape and later.all() and state.grad.all()


@pytest.mark.parametrize("settings", [{}, {"overlap": 1}], ids=str)
def test_a_global_model_has_no_seam(settings):
    model, state = network(levels=(500, 700, 850), **settings)
    turned = model(state.roll(16, -1), NOW, 24, KNOWN)
    torch.testing.assert_close(turned.roll(-16, -1), model(state, NOW, 24, KNOWN), atol=1e-4, rtol=0)


@pytest.mark.parametrize("periodic", [True, False])
def test_only_a_global_model_sees_across_its_edge(periodic):
    model, state = network(columns=64, periodic=periodic)
    model(state.requires_grad_(), NOW, 6, KNOWN)[0, -1, ..., 0].sum().backward()
    assert state.grad[..., -1].any() == periodic


def test_checkpointing_gives_the_same_gradients_and_steps_differ():
    model, state = network()
    (saving := deepcopy(model)).transformer.checkpointing = True
    for each in (model, saving):
        each(state, NOW, 6, KNOWN).square().sum().backward()
    torch.testing.assert_close(
        *([weights.grad for weights in each.transformer.stages.parameters()] for each in (model, saving))
    )
    assert not torch.allclose(model(state, NOW, 6, KNOWN)[:, -1], model(state, NOW, 24, KNOWN)[:, -1], atol=1e-3)


def test_a_view_swaps_sides_and_signs_and_can_be_undone():
    view = View(torch.tensor([3, 0]), torch.tensor([False, True]), torch.tensor([True, False]))
    fields, signs = torch.randn(2, 2, 3, 8), [(1, 1), (-1, -1)]
    seen = view.apply(fields, signs)
    torch.testing.assert_close(seen[1], fields[1].flip(1) * torch.tensor([1, -1])[:, None, None])
    torch.testing.assert_close(view.apply(seen, signs, undo=True), fields)


def test_long_leads_take_the_fewest_and_longest_steps():
    assert [last_steps((6, 24), 54)[lead] for lead in (18, 24, 30, 48, 54)] == [6, 24, 6, 24, 6]
    assert last_steps((6, 18, 24), 36)[36] == 18
    model, state = network()
    _, rest = Rollout({0: state}, NOW, KNOWN, [30, 54]).advance(model, 1)
    assert list(rest.states) == [24]
    values = rest.advance(model, 1)[0][54]
    for start, hours in ((0, 24), (24, 24), (48, 6)):
        state = model(state, NOW + start, hours, KNOWN)
    torch.testing.assert_close(values, state[:, -1])


def test_blending_shares_the_views_between_a_long_step_and_a_short_one():
    model, state = network(steps=(6, 12), views=4, blend=True)
    _, rest = Rollout({0: state}, NOW, KNOWN, [6, 24]).advance(model, 1)
    short = model.advance(model.advance(state, NOW, 6, KNOWN), NOW + 6, 6, KNOWN, 1, 2)
    blended = (model.advance(state, NOW, 12, KNOWN, 0, 2) + short) / 2
    torch.testing.assert_close(rest.advance(model, 1)[0][24], model.advance(blended, NOW + 12, 12, KNOWN)[:, -1])
    with pytest.raises(ValueError, match="two views"):
        network(blend=True)
