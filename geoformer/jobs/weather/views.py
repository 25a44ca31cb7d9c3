"""The atmosphere's near symmetries, which make more examples out of a short series."""

from collections.abc import Sequence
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

    def apply(self, fields: Tensor, signs: Sequence[tuple[int, int]], undo: bool = False) -> Tensor:
        """`fields` [B, C, H, W] as seen in this view, or back from it. Each has its `signs` in the two swaps."""
        mirrored, backwards = self.mirrored.view(-1, 1, 1, 1), self.reversed.view(-1, 1, 1, 1)
        columns = torch.arange(fields.shape[-1], device=fields.device)
        columns = (torch.where(backwards, columns.flip(0), columns) + self.turned.view(-1, 1, 1, 1)) % len(columns)
        fields = fields.gather(-1, (columns.argsort() if undo else columns).expand_as(fields))
        in_mirror, in_reverse = fields.new_tensor(signs).T[..., None, None]
        sign = torch.where(mirrored, in_mirror, 1) * torch.where(backwards, in_reverse, 1)
        return torch.where(mirrored, fields.flip(-2), fields) * sign
