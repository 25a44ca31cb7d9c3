"""LoRA: training a small correction to linear layers whose own weights stay as they are."""

import torch
from torch import Tensor, nn


class LowRank(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down, self.up = (
            nn.Linear(base.in_features, rank, bias=False),
            nn.Linear(rank, base.out_features, bias=False),
        )
        nn.init.zeros_(self.up.weight)

    def forward(self, features: Tensor) -> Tensor:
        return self.base(features) + self.up(self.down(features))


def add_low_rank(network: nn.Module, rank: int) -> None:
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                setattr(parent, name, LowRank(layer, rank))


@torch.no_grad()
def merge_low_rank(network: nn.Module) -> None:
    """Leaves plain linear layers that give the same results."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, LowRank):
                layer.base.weight += layer.up.weight @ layer.down.weight
                setattr(parent, name, layer.base)
