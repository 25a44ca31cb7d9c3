"""Linear layers in 8-bit integers on oneDNN, fitted to sample inputs.

Input ranges are fixed when a layer is fitted. That lets oneDNN apply an activation and quantise its result inside the
matrix product, and makes a row's result independent of the rest of its batch. Activations are unsigned, because
oneDNN has no fast kernel for signed ones.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.norms import AdaptiveNorm
from geoformer.runtime.hardware import has_vnni

Activation = Literal["swish", "gelu"]


def to_codes(scaled: Tensor) -> Tensor:
    """It overwrites `scaled`. Torch vectorises the cast to int16 and from it, but not the one straight to uint8."""
    return scaled.clamp_(0, 255).to(torch.int16).to(torch.uint8)


def weight_steps(weight: Tensor) -> Tensor:
    """The finest step [N] for each output's weights in `weight` [N, K, ...].

    Without VNNI, the products of each two neighbouring inputs are summed in 16 bits. That holds 255 x 128, so the sum
    of their weights must fit a code too, which costs less than giving up a bit of every weight.
    """
    reach = weight.abs()
    if not has_vnni():
        # With an odd K, a convolution may pair weights from different cells of its kernel.
        pairs = 2 * weight if weight.shape[1] % 2 else weight[:, ::2] + weight[:, 1::2]
        reach = torch.cat([reach, pairs.abs()], dim=1)
    return reach.flatten(1).amax(dim=1).clamp_min(1e-12) / 127


class Int8Linear(nn.Module):
    """`x @ weight.T + bias`, for inputs [..., K] coded as `low + step * code` with a code of 0 to 255."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor,
        samples: Tensor,
        low: Tensor,
        step: Tensor,
        dtype: torch.dtype = torch.float32,
        dither: bool = False,
    ) -> None:
        """`samples` [M, K] are typical inputs, `low` and `step` are [K], and `dtype` is the output's.

        `dither` carries each weight's rounding error to the next, where it cancels if neighbouring inputs are alike,
        as pixels are.
        """
        super().__init__()
        self.dtype = dtype
        self.gain, self.shift = 1 / step, 0.5 - low / step  # the half turns truncation into rounding
        scaled = weight * step
        self.scales = weight_steps(scaled)
        scaled /= self.scales[:, None]
        if dither:
            codes = scaled.cumsum(dim=1).round_().diff(dim=1, prepend=torch.zeros(len(weight), 1)).clamp_(-127, 127)
        else:
            codes = scaled.round_()
        self.packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), None)
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        # The bias takes up `low`, and with it the mean error that rounding causes on the samples.
        mean_code = self.encode(samples).sum(dim=0, dtype=torch.float32) / len(samples)
        self.bias = bias + weight @ samples.mean(dim=0) - self.scales * (codes @ mean_code)

    @classmethod
    def fit(cls, weight: Tensor, bias: Tensor, samples: Tensor, dtype: torch.dtype = torch.float32) -> Int8Linear:
        return cls(weight, bias, samples, *cls.coding(weight, samples), dtype)

    @staticmethod
    def coding(weight: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
        """A `low` and `step` for each input channel that share its range evenly with its weights (SmoothQuant)."""
        centre = samples.mean(dim=0)
        reach = (samples - centre).abs_().amax(dim=0).clamp_min(1e-6)
        balance = (reach / weight.abs().amax(dim=0).clamp_min(1e-4)).sqrt()
        step = balance * (reach / balance).max() / 127
        return centre - 128 * step, step

    def encode(self, x: Tensor) -> Tensor:
        """The codes of `x`, which may be codes already."""
        return x if x.dtype == torch.uint8 else to_codes(torch.addcmul(self.shift, x, self.gain))

    def multiply(
        self, codes: Tensor, activation: Activation | None = None, coding: tuple[float, int] | None = None
    ) -> Tensor:
        """The layer's output for input `codes`: activated, and coded by (step, code of zero), where those are given."""
        step, zero = coding or (1.0, 0)
        return torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, 0, self.packed, self.scales, self.zero_points, self.bias,
            step, zero, torch.uint8 if coding else self.dtype,
            activation or "none", [], "none" if activation == "gelu" else "",
        )  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        """[..., K] to [..., N]."""
        return self.multiply(self.encode(x))


class CodingNorm(nn.Module):
    """A layer norm whose gain and shift also turn its output into the codes of `layer`."""

    def __init__(self, norm: nn.LayerNorm | AdaptiveNorm, layer: Int8Linear) -> None:
        super().__init__()
        self.norm, self.gain, self.shift = norm, layer.gain, layer.shift

    def forward(self, features: Tensor, *condition: Tensor) -> Tensor:
        norm = self.norm
        gain, shift = norm.affine(*condition) if isinstance(norm, AdaptiveNorm) else (norm.weight, norm.bias)
        coded = gain * self.gain, shift * self.gain + self.shift
        return to_codes(F.layer_norm(features.float(), gain.shape, *coded, getattr(norm, "eps", 1e-5)))


class Int8FeedForward(nn.Module):
    """`down(activation(sharpness * up(x)) / sharpness)` with the wide hidden layer never leaving 8 bits.

    QuickGELU is swish with a sharpness of 1.702.
    """

    def __init__(
        self,
        up: nn.Linear,
        down: nn.Linear,
        activation: Activation,
        sharpness: float,
        samples: Tensor,
        hidden: Tensor | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        """`hidden` are samples of the hidden layer, if those of `samples` would not span its range."""
        super().__init__()
        self.activation: Activation = activation
        self.up = Int8Linear.fit(up.weight * sharpness, up.bias * sharpness, samples)
        hidden = self.up.multiply(self.up.encode(samples), activation) if hidden is None else hidden
        low, high = min(hidden.min().item(), 0.0), max(hidden.max().item(), 1e-6)
        step = (high - low) / 255
        self.coding = (step, round(-low / step))
        steps = torch.full((down.in_features,), step)
        self.down = Int8Linear(down.weight / sharpness, down.bias, hidden, -self.coding[1] * steps, steps, dtype)

    def forward(self, x: Tensor) -> Tensor:
        """[..., D] to [..., D]."""
        return self.down(self.up.multiply(self.up.encode(x), self.activation, self.coding))
