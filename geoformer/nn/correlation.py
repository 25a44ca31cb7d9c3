"""Autoformer's auto-correlation (Wu et al., 2021), for series at even steps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from geoformer.nn.attention import SelfAttention
from geoformer.tokens import TokenSet


class AutoCorrelation(SelfAttention):
    """Each head finds the few delays at which its series repeats best, and mixes the values at those delays."""

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        size = tokens.mask.shape[1]
        query, key, value = (
            torch.fft.rfft(each.float() * tokens.mask[:, None, :, None], dim=2) for each in self.project(tokens, tokens)
        )
        correlation = torch.fft.irfft((query * key.conj()).mean(dim=3), size) / math.sqrt(size)
        strongest, delays = correlation.topk(max(1, round(2 * math.log(size))))
        weights = torch.zeros_like(correlation).scatter(2, delays, strongest.softmax(dim=2))
        # A weighted sum of delayed copies is a circular convolution.
        mixed = torch.fft.irfft(value * torch.fft.rfft(weights)[..., None], size, dim=2)
        return self.output(mixed.transpose(1, 2).flatten(2).to(tokens.features.dtype))
