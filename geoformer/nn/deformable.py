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
        # Sampling is in float32, since bf16 cannot name a place on a grid of hundreds of cells.
        offsets = self.offsets(tokens.features).float().unflatten(-1, (*self.layout, 2)).transpose(1, 2)
        logits = self.weights(tokens.features).float().unflatten(-1, (self.layout[0], -1))
        weights = logits.softmax(dim=-1).unflatten(-1, self.layout[1:]).transpose(1, 2).flatten(0, 1)
        blends = []
        for at, (level, layer) in enumerate(zip(context, self.values, strict=True)):
            if level.grid is None:
                raise ValueError("deformable attention needs its context on grids")
            values = (layer(level.features) * level.mask[..., None]).unflatten(-1, (self.layout[0], -1))
            # With channels last, each sample's values lie together in memory.
            maps = values.transpose(1, 2).float().reshape(len(weights), *level.grid, -1).permute(0, 3, 1, 2)
            first, last = level.coords[:, :1, :2], level.coords[:, -1:, :2]
            centres = (tokens.coords[..., :2] - first) / (last - first)
            places = centres[:, None, :, None] + offsets[:, :, :, at] / (offsets.new_tensor(level.grid[::-1]) - 1)
            samples = F.grid_sample(maps, 2 * places.flatten(0, 1).transpose(1, 2) - 1, align_corners=True)
            blends.append((samples * weights[:, None, :, at].transpose(2, 3)).sum(dim=2))
        blend = torch.stack(blends).sum(dim=0).view(len(offsets), -1, offsets.shape[2])
        return self.output(blend.transpose(1, 2).to(tokens.features.dtype))
