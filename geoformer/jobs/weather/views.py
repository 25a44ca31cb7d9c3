"""The atmosphere's near symmetries, which make more examples out of a short series."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class View:
    """For each of B examples: how many columns it is `turned` east, and whether it is `mirrored` or `reversed`.

    Mirroring swaps north and south. Reversing swaps east and west for an example whose times run backwards, under
    which the equations of a frictionless, dry atmosphere hold as before.
    """

    turned: Tensor
    mirrored: Tensor
    reversed: Tensor

    def apply(self, fields: Tensor, signs: Tensor, undo: bool = False) -> Tensor:
        """`fields` [B, C, H, W] as seen in this view, or back from it. `signs` are [C, 2]."""
        mirrored, backwards = self.mirrored.view(-1, 1, 1, 1), self.reversed.view(-1, 1, 1, 1)
        columns = torch.arange(fields.shape[-1], device=fields.device)
        columns = (torch.where(backwards, columns.flip(0), columns) + self.turned.view(-1, 1, 1, 1)) % len(columns)
        fields = fields.gather(-1, (columns.argsort() if undo else columns).expand_as(fields))
        sign = torch.where(mirrored, signs[:, :1, None], 1) * torch.where(backwards, signs[:, 1:, None], 1)
        return torch.where(mirrored, fields.flip(-2), fields) * sign
