"""A norm that is told what the block is asked for."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CONDITION_WIDTH = 16


class AdaptiveNorm(nn.Module):
    """adaLN: a layer norm whose gain and shift come from a `condition` [CONDITION_WIDTH], one for the whole batch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulation = nn.Parameter(torch.zeros(2, width, CONDITION_WIDTH))

    def affine(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        gain, shift = (self.modulation * condition).sum(dim=-1)
        return 1 + gain, shift

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        gain, shift = (each if features.is_cpu else each.to(features.dtype) for each in self.affine(condition))
        return F.layer_norm(features, features.shape[-1:], gain, shift)
