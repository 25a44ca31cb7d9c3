import torch
from torch import nn

from geoformer.tokenizers.patches import PatchTokenizer


def test_patches_equal_a_strided_convolution_and_are_placed_in_metres():
    convolution, linear = nn.Conv2d(5, 7, 4, stride=4), nn.Linear(80, 7)
    linear.load_state_dict({"weight": convolution.weight.flatten(1), "bias": convolution.bias})
    pixels, valid = torch.randn(2, 5, 8, 12), torch.ones(2, 8, 12, dtype=torch.bool)
    valid[0, :5, :5] = False

    tokens = PatchTokenizer(linear, 4)(pixels, torch.tensor([0.5, 10]), valid)

    torch.testing.assert_close(tokens.features, convolution(pixels).flatten(2).mT)
    assert tokens.grid == (2, 3)
    assert tokens.coords[:, 0].tolist() == [[-2, 1], [-40, 20]]
    assert tokens.mask[0].tolist() == [False] + [True] * 5
