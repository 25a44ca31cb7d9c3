"""The adaptive Fourier neural operator (Guibas and others, 2022)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.tokens import TokenSet

_SPARSITY = 0.01


class FourierMixer(nn.Module):
    """Mixes a whole grid: each frequency goes through one complex MLP, in `blocks` separate groups of features."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        size = width // blocks
        self.weights = nn.Parameter(0.02 * torch.randn(2, blocks, size, size, 2))
        self.biases = nn.Parameter(torch.zeros(2, blocks, size, 2))

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        if tokens.grid is None:
            raise ValueError("the Fourier mixer needs tokens on a grid")
        # Zeros keep apart the ends of the last axis, unless they meet.
        sizes = (*tokens.grid[:-1], tokens.grid[-1] * (1 if tokens.axes[0].period else 2))
        axes, valid = tuple(range(1, 1 + len(sizes))), tokens.features * tokens.mask[..., None]
        spectrum = torch.fft.rfftn(valid.float().unflatten(1, tokens.grid), sizes, axes, norm="ortho")
        weights, biases = torch.view_as_complex(self.weights.float()), torch.view_as_complex(self.biases.float())
        values = spectrum.unflatten(-1, biases.shape[1:])
        for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            parts = torch.view_as_real(torch.einsum("...bi,bio->...bo", values, weight) + bias)
            values = torch.view_as_complex(F.softshrink(parts, _SPARSITY) if layer else parts.relu())
        mixed = torch.fft.irfftn(values.flatten(-2), sizes, axes, norm="ortho")[..., : tokens.grid[-1], :]
        return mixed.flatten(1, -2).to(valid.dtype) + valid
