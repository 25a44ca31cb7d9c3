"""Going on from a model that knew other venues or sensors."""

from collections.abc import Collection, Sequence

import pandas as pd
import torch
from torch import nn


@torch.no_grad()
def carry_over[Network: nn.Module](
    old: nn.Module, new: Network, old_ids: Sequence[str], new_ids: Sequence[str], by_id: Collection[str]
) -> Network:
    """Copy the parameters. Those named in `by_id` have a row for each id, and only shared ids are copied."""
    rows = torch.from_numpy(pd.Index(old_ids, str).get_indexer(new_ids))
    learnt, shared = dict(old.named_parameters()), (rows >= 0).nonzero()[:, 0]
    for name, parameter in new.named_parameters():
        if name in by_id:
            parameter[shared] = learnt[name][rows[shared]]
        else:
            parameter.copy_(learnt[name])
    return new
