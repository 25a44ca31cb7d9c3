"""Sparse attention for tokens that are scattered over the map."""

from collections.abc import Sequence

import torch
from torch import Tensor

from geoformer.nn.attention import SelfAttention
from geoformer.nn.positions import Position
from geoformer.tokens import TokenSet

_ROWS_AT_ONCE = 1024
_DENSE_UP_TO = 24  # tokens for each neighbour; below it, masking a full product is faster than gathering


class NearestAttention(SelfAttention):
    """Every token looks at the `count` valid tokens that are nearest on the first two axes, itself among them."""

    def __init__(self, width: int, heads: int, position: Position, count: int) -> None:
        super().__init__(width, heads, position)
        self.count = count

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        sets, size = tokens.mask.shape
        near, whose = nearest(tokens, self.count), torch.arange(sets, device=tokens.mask.device)[:, None, None]
        if size <= _DENSE_UP_TO * self.count:
            is_near = near.new_zeros((len(near), size, size), dtype=torch.bool).scatter_(2, near, True)
            return self.attend(tokens, tokens, (is_near & tokens.mask[:, None])[:, None])
        query, key, value = self.project(tokens, tokens)
        query, key = (self.position.rotate(each, tokens.coords) for each in (query, key))
        # Each token becomes a set of one query, with its neighbours for keys.
        key, value = (each.transpose(1, 2)[whose, near].flatten(0, 1).transpose(1, 2) for each in (key, value))
        bias = self.position.bias(tokens.coords.flatten(0, 1)[:, None], tokens.coords[whose, near].flatten(0, 1))
        mask = tokens.mask[whose, near].flatten(0, 1)[:, None, None]
        return self.mix(query.transpose(1, 2).flatten(0, 1)[:, :, None], key, value, bias, mask).view(sets, size, -1)


def nearest(tokens: TokenSet, count: int) -> Tensor:
    """Token numbers [B, N, count], or [1, N, count] for whole sets that share their coordinates."""
    is_shared = not tokens.coords.stride(0) and bool(tokens.mask.all())
    places, mask = (each[:1] if is_shared else each for each in (tokens.coords[..., :2], tokens.mask))
    distances = (
        torch.cdist(rows, places, compute_mode="donot_use_mm_for_euclid_dist").masked_fill_(~mask[:, None], torch.inf)
        for rows in places.split(_ROWS_AT_ONCE, dim=1)
    )
    return torch.cat([each.topk(min(count, mask.shape[1]), largest=False).indices for each in distances], dim=1)
