"""The part of a block that works on each token alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Mlp(nn.Sequential):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


class SwiGlu(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(width, hidden), nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, features: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(features)) * self.up(features))


class Experts(nn.Module):
    """A mixture of experts: each valid token goes through the two of `count` MLPs that a router picks for it.

    In training, `imbalance` is the last call's load-balancing loss (Switch Transformer), which is 1 for even loads.
    """

    def __init__(self, width: int, hidden: int, count: int) -> None:
        super().__init__()
        if count < 2:
            raise ValueError(f"a mixture needs at least 2 experts, not {count}")
        self.router, self.experts = nn.Linear(width, count), nn.ModuleList(Mlp(width, hidden) for _ in range(count))
        self.imbalance: Tensor | None = None

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        flat, valid = features.flatten(0, 1), mask.flatten()[:, None]
        chances = self.router(flat).float().softmax(dim=-1) * valid
        picked = torch.zeros_like(chances, dtype=torch.bool).scatter_(1, chances.topk(2).indices, True) & valid
        if self.training:
            shares = picked.sum(dim=0) / picked.sum().clamp(min=1)
            self.imbalance = len(shares) * (shares * chances.sum(dim=0)).sum() / valid.sum().clamp(min=1)
        result = torch.zeros_like(flat)
        for expert, is_picked, gates in zip(self.experts, picked.T, chances.T, strict=True):
            rows = is_picked.nonzero()[:, 0]
            result.index_add_(0, rows, (expert(flat[rows]) * gates[rows, None]).to(flat.dtype))
        return result.view_as(features)


def balancing_loss(network: nn.Module) -> Tensor | float:
    """What to add to the loss of the last training step so that no expert falls idle."""
    mixtures = [each for each in network.modules() if isinstance(each, Experts)]
    loss = 0.01 * sum(each.imbalance for each in mixtures if each.imbalance is not None)
    for each in mixtures:
        each.imbalance = None
    return loss
