"""Mixers on scaled dot-product attention. A mixer maps tokens and their context to new features [B, N, D]."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from geoformer.nn.positions import Position
from geoformer.tokens import TokenSet

_FEW_KEYS = 128


class SelfAttention(nn.Module):
    """Every token looks at every valid token of its set."""

    def __init__(self, width: int, heads: int, position: Position) -> None:
        super().__init__()
        self.heads, self.position = heads, position
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        return self.attend(tokens, tokens)

    def attend(self, tokens: TokenSet, seen: TokenSet) -> Tensor:
        query, key, value = (
            layer(source.features).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for layer, source in ((self.query, tokens), (self.key, seen), (self.value, seen))
        )
        query, key = self.position.rotate(query, tokens.coords), self.position.rotate(key, seen.coords)
        mask = seen.mask[:, None, None]
        if (bias := self.position.bias(tokens.coords, seen.coords)) is not None:
            mask = bias.masked_fill(~mask, -math.inf).to(query.dtype)
        # On a CPU, the fused kernel's gradients cost more than the plain ones unless there are many keys.
        is_plain = query.is_cpu and query.requires_grad and key.shape[2] <= _FEW_KEYS
        with sdpa_kernel(SDPBackend.MATH) if is_plain else nullcontext():
            mixed = F.scaled_dot_product_attention(query, key, value, mask)
        return self.output(mixed.transpose(1, 2).flatten(2))


class CrossAttention(SelfAttention):
    """Every token looks at every valid token of the context."""

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        return self.attend(tokens, TokenSet.concat(context))


class WindowAttention(SelfAttention):
    """Tokens on a grid look within windows of `side` tokens, moved by half a window if `shifted`."""

    def __init__(self, width: int, heads: int, position: Position, side: int, shifted: bool) -> None:
        super().__init__(width, heads, position)
        self.side, self.shift = side, side // 2 if shifted else 0

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        if tokens.grid is None:
            raise ValueError("window attention needs tokens on a grid")
        members, is_real, places = _windows(tokens.grid, self.side, self.shift, tokens.features.device)

        def split(values: Tensor) -> Tensor:
            return values.index_select(1, members).reshape(-1, is_real.shape[1], *values.shape[2:])

        mask = split(tokens.mask) & is_real.repeat(len(tokens.mask), 1)
        windows = TokenSet(split(tokens.features), split(tokens.coords), tokens.axes, mask, split(tokens.kinds))
        return self.attend(windows, windows).view(len(tokens.mask), len(members), -1).index_select(1, places)


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # the cached tensors also serve training
def _windows(grid: tuple[int, ...], side: int, shift: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The token in each slot of each window, which slots [windows, slots] are no padding, and each token's slot."""
    padding = [amount for size in reversed(grid) for amount in (shift, -(size + shift) % side)]
    numbers = F.pad(torch.arange(math.prod(grid), device=device).view(grid), padding, value=-1)
    for axis in range(len(grid)):
        numbers = numbers.unfold(axis, side, side)
    members = numbers.flatten()
    return members.clamp(min=0), members.view(-1, side ** len(grid)) >= 0, members.argsort()[-math.prod(grid) :]
