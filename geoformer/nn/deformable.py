"""Multi-scale deformable attention (Zhu and others, 2021)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.tokens import TokenSet

_POINTS = 4


class DeformableAttention(nn.Module):
    """Each head of each token picks a few places near the token in every grid of the context, and blends them.

    The grids are at least 2 x 2, with the first coordinate along their rows. `context_widths` are their features.
    """

    def __init__(self, width: int, heads: int, context_widths: Sequence[int]) -> None:
        super().__init__()
        self.layout = heads, len(context_widths), _POINTS
        self.values = nn.ModuleList(nn.Linear(each, width) for each in context_widths)
        self.offsets = nn.Linear(width, 2 * math.prod(self.layout))
        self.weights = nn.Linear(width, math.prod(self.layout))
        self.output = nn.Linear(width, width)
        # At first each head looks along a ray of its own.
        rays = torch.polar(torch.arange(_POINTS) + 0.5, torch.arange(heads)[:, None, None] * 2 * math.pi / heads)
        self.offsets.bias = nn.Parameter(torch.view_as_real(rays.expand(self.layout).contiguous()).flatten())
        nn.init.zeros_(self.offsets.weight)
        nn.init.zeros_(self.weights.weight)

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet]) -> Tensor:
        # Places are in float32, since bf16 cannot name one on a grid of hundreds of cells.
        heads, levels, _ = self.layout
        offsets = self.offsets(tokens.features).float().unflatten(-1, (*self.layout, 2))
        logits = self.weights(tokens.features).float().unflatten(-1, (heads, -1))
        weights = logits.movedim(-1, 0).softmax(dim=0).unflatten(0, (levels, _POINTS))
        blends = []
        for at, (level, layer) in enumerate(zip(context, self.values, strict=True)):
            if level.grid is None:
                raise ValueError("deformable attention needs its context on grids")
            values = (layer(level.features) * level.mask[..., None]).unflatten(1, level.grid).unflatten(-1, (heads, -1))
            first, last = level.coords[:, :1, :2], level.coords[:, -1:, :2]
            centres = (tokens.coords[..., :2] - first) / (last - first) * (offsets.new_tensor(level.grid[::-1]) - 1)
            places = (
                offsets[:, :, :, at].permute(4, 3, 0, 1, 2).contiguous() + centres.movedim(2, 0)[:, None, ..., None]
            )
            blends.append(_blend(values, places, weights[at]))
        return self.output(sum(blends[1:], blends[0]).to(tokens.features.dtype))


def _blend(values: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    """Sums [B, N, heads * D] of bilinear samples of `values` [B, H, W, heads, D], which are zero outside the grid.

    `places` [2, P, B, N, heads] are columns and rows, and `weights` is [P, B, N, heads]. Summing each sample's four
    cells as a bag of embeddings is twice as fast as `grid_sample`, and stores no sample.
    """
    count, height, width, heads, depth = values.shape
    numbers = torch.arange(max(count, heads), dtype=torch.int32, device=values.device)
    cells, shares = numbers[:count, None, None] * height * width * heads + numbers[:heads], weights
    for place, size, stride in zip(places, (width, height), (heads, width * heads), strict=True):
        # At the rim the pair is moved inside the grid, and a cell that is then too far away gets no share.
        before = place.detach().nan_to_num().floor_().clamp_(0, size - 2)
        pair = torch.stack([before, before + 1])
        cells = cells + pair.int() * stride
        shares = shares * (1 - (place - pair).abs()).clamp(min=0)
        cells, shares = cells.unsqueeze(-5), shares.unsqueeze(-5)
    cells, shares = (each.reshape(4 * _POINTS, -1).T for each in (cells, shares))
    sums = F.embedding_bag(cells, values.reshape(-1, depth).float(), per_sample_weights=shares, mode="sum")
    return sums.view(count, -1, heads * depth)
