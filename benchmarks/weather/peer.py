"""PhysicsNeMo's Pangu, behind the interface of our Transformer."""

import torch
from physicsnemo.models.pangu import Pangu
from torch import Tensor, nn
from torch.nn import functional as F

_SURFACE, _UPPER = 7, 5  # it takes no other numbers; three of the surface's are masks


class Peer(nn.Module):
    """It gets our first fields, of which it predicts `outputs` at the surface and on each level."""

    def __init__(self, outputs: tuple[int, int], *settings: object, **named: object) -> None:
        super().__init__()
        self.outputs, self.pangu = outputs, Pangu(*settings, **named)

    def forward(self, surface: Tensor, upper: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        upper = F.pad(upper[:, :, : self.outputs[1]].transpose(1, 2), (0, 0, 0, 0, 0, 0, 0, _UPPER - self.outputs[1]))
        surface, upper = self.pangu(torch.cat([surface[:, :_SURFACE], upper.flatten(1, 2)], dim=1))
        return surface[:, : self.outputs[0]].float(), upper[:, : self.outputs[1]].transpose(1, 2).float()
