import pytest
import torch

from geoformer.runtime.hardware import choose_precision
from geoformer.runtime.int8 import Int8Linear
from geoformer.runtime.int8_resnet import _Convolution

pytestmark = pytest.mark.skipif(
    choose_precision(torch.device("cpu"), bears_7_bits=True) != "int8", reason="this CPU has no AVX2"
)


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize(("rows", "width"), [(1, 2), (3, 66), (200, 768)])
def test_the_largest_inputs_overflow_no_sum(rows, width, dither):
    """Alternate signs let every weight take all 8 bits, and overflow if a kernel pairs other weights than we expect."""
    random = torch.Generator().manual_seed(0)
    signs = torch.randn(40, width, generator=random).sign()
    signs[:20, 1::2] = -signs[:20, ::2]
    weight, ones = signs / width, torch.ones(width)
    layer = Int8Linear(weight, torch.zeros(40), torch.zeros(1, width), 0 * ones, ones, dither=dither)
    codes = 255 * (torch.rand(rows, width, generator=random) < 0.7).to(torch.uint8)
    expected = codes.float() @ weight.T
    torch.testing.assert_close(layer(codes)[:, :20], expected[:, :20], atol=1e-3, rtol=0)
    torch.testing.assert_close(layer(codes), expected, atol=0.5, rtol=0.01)


@pytest.mark.parametrize(("channels", "side"), [(3, 7), (64, 3), (64, 1)])
@torch.no_grad()
def test_nor_do_they_in_a_convolution(channels, side):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(channels, 32, side)
    layer.weight.sign_()[:, 1::2] = -layer.weight[:, :-1:2]
    codes = 255 * (torch.rand(1, channels, 16, 16) < 0.7).to(torch.uint8)
    expected = layer(codes.float())
    fast = _Convolution(layer, (1.0, 0), expected)
    step, zero = fast.output
    torch.testing.assert_close((fast(codes).float() - zero) * step, expected, atol=1.5 * step, rtol=0)
