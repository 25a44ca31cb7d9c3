"""Mixers on scaled dot-product attention. A mixer maps tokens and their context to new features [B, N, D]."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.positions import Position
from geoformer.nn.windows import Group, Windows, windows_of
from geoformer.tokens import TokenSet

_FEW_KEYS = 128


class SelfAttention(nn.Module):
    """Every token looks at every valid token of its set."""

    def __init__(self, width: int, heads: int, position: Position) -> None:
        super().__init__()
        self.heads, self.position = heads, position
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        return self.attend(tokens, tokens, tokens.mask[:, None, None])

    def attend(self, tokens: TokenSet, seen: TokenSet, mask: Tensor) -> Tensor:
        """`mask` [B, 1, N or 1, M] says which of `seen` each token may look at."""
        query, key, value = self.project(tokens, seen)
        query, key = self.position.rotate(query, tokens.coords), self.position.rotate(key, seen.coords)
        return self.mix(query, key, value, self.position.bias(tokens.coords, seen.coords), mask)

    def mix(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, mask: Tensor) -> Tensor:
        return self.output(_attention(query, key, value, _masked(bias, mask, query.dtype)))

    def project(self, tokens: TokenSet, seen: TokenSet) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values by head."""
        asking = self.position.embed(tokens.features, tokens.coords)
        answering = asking if seen is tokens else self.position.embed(seen.features, seen.coords)
        return self.by_head(self.query(asking)), self.by_head(self.key(answering)), self.by_head(self.value(answering))

    def by_head(self, features: Tensor) -> Tensor:
        """[B, N, D] as [B, heads, N, D / heads]."""
        return features.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class CrossAttention(SelfAttention):
    """Every token looks at every valid token of the context."""

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        seen = TokenSet.concat(context)
        return self.attend(tokens, seen, seen.mask[:, None, None])


class CausalAttention(SelfAttention):
    """Every token looks at itself and the valid tokens that come before it in its set."""

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        return self.attend(tokens, tokens, tokens.mask[:, None, None].expand(-1, 1, tokens.mask.shape[1], -1).tril())


class LinearAttention(SelfAttention):
    """Attention with the kernel elu + 1 for the softmax, so that its cost grows linearly with the tokens."""

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        query, key, value = self.project(tokens, tokens)
        query, key = F.elu(query) + 1, (F.elu(key) + 1) * tokens.mask[:, None, :, None] / key.shape[2]
        # Rotated vectors can cancel, so the weights are normalised by the plain ones, as in RoFormer.
        total = query @ key.sum(dim=2)[..., None] + 1e-6
        mixed = self.position.rotate(query, tokens.coords) @ (self.position.rotate(key, tokens.coords).mT @ value)
        return self.output((mixed / total).transpose(1, 2).flatten(2))


class WindowAttention(SelfAttention):
    """Tokens on a grid look within windows of `sides` tokens, moved by half a window if `shifted`.

    The first coordinate runs along the grid's last axis. If it has a period, windows wrap around.
    """

    def __init__(self, width: int, heads: int, position: Position, sides: tuple[int, ...], shifted: bool) -> None:
        super().__init__(width, heads, position)
        self.sides, self.shifted = sides, shifted
        self.frozen_biases: list[Tensor | None] | None = None

    def freeze(self) -> None:
        """Keep the next call's biases, for inference on one grid."""
        self.frozen_biases = []

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        if tokens.grid is None:
            raise ValueError("window attention needs tokens on a grid")
        period, sides = tokens.axes[0].period, self.sides[-len(tokens.grid) :]
        windows = windows_of(tokens.grid, sides, self.shifted, bool(period), tokens.features.device)
        return windows.scatter(self.output(self._mixed(tokens, windows)))

    def _mixed(self, tokens: TokenSet, windows: Windows) -> Tensor:
        """In the windows' order."""
        # Sets that share their coordinates share their biases too.
        coords = windows.gather(tokens.coords if tokens.coords.stride(0) else tokens.coords[:1])
        coords[..., 0] += windows.laps * tokens.axes[0].period
        features = windows.gather(self.position.embed(tokens.features, tokens.coords))
        query, key = (
            self.position.rotate(self.by_head(layer(features)), coords).transpose(1, 2)
            for layer in (self.query, self.key)
        )
        parts = [windows.split(each) for each in (query, key, self.by_head(self.value(features)).transpose(1, 2))]
        masks = [None] * len(windows.groups) if tokens.mask.all() else windows.split(windows.gather(tokens.mask))
        mixed = list(
            map(
                self._attend_within,
                windows.groups,
                *parts,
                self._biases(windows, coords, key.dtype),
                masks,
                strict=True,
            )
        )
        return torch.cat(mixed, dim=1) if len(mixed) > 1 else mixed[0]

    def _biases(self, windows: Windows, coords: Tensor, dtype: torch.dtype) -> list[Tensor | None]:
        """[B or 1, bands x heads, slots, slots] for each group. No position tells apart the windows of a band."""
        if self.frozen_biases:
            return self.frozen_biases
        biases = []
        for group, places in zip(windows.groups, windows.split(coords), strict=True):
            bias = self.position.window_bias(places[:, 0].transpose(1, 2).flatten(0, 1), group.shape, dtype)
            biases.append(None if bias is None else bias.view(len(coords), -1, *bias.shape[2:]))
        if self.frozen_biases is not None:
            self.frozen_biases = biases
        return biases

    def _attend_within(
        self, group: Group, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, mask: Tensor | None
    ) -> Tensor:
        """Bands count as further heads, so that one bias is broadcast along each with no copy."""
        if bias is not None and len(bias) > 1:
            bias = bias.repeat_interleave(group.across, dim=0)
        if mask is not None:
            bias = _masked(bias, mask.flatten(0, 1).mT.repeat_interleave(self.heads, dim=1)[:, :, None], query.dtype)
        query, key, value = (each.flatten(3, 4).flatten(0, 1).transpose(1, 2) for each in (query, key, value))
        return _attention(query, key, value, bias).reshape(len(query) // group.across, math.prod(group.layout), -1)


def _masked(bias: Tensor | None, mask: Tensor, dtype: torch.dtype) -> Tensor:
    """A finite least logit keeps a window that is all masked from giving NaN."""
    return torch.where(mask, 0 if bias is None else bias, -1e4).to(dtype)


def _attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Vectors [B, heads, N, D / heads] to [B, N, D]."""
    # On a CPU, the fused kernel gives a bias no gradient, and its other gradients are slow unless there are many keys.
    if query.is_cpu and query.requires_grad and (key.shape[2] <= _FEW_KEYS or getattr(bias, "requires_grad", False)):
        logits = (query / math.sqrt(query.shape[-1])) @ key.contiguous().mT
        mixed = (logits if bias is None else logits.add_(bias)).softmax(dim=-1) @ value
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, bias)
    return mixed.transpose(1, 2).flatten(2)
