"""A selective state-space mixer in the form of Mamba-2 (Dao and Gu, 2024): causal, and linear in the tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.tokens import TokenSet
from geoformer.waves import spread

_STATE, _TAPS, _CHUNK = 16, 4, 64


class StateSpace(nn.Module):
    """Each token decides how much of every head's state to forget, what to write into it, and what to read."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, channels = heads, width + 2 * _STATE
        self.input, self.gate = nn.Linear(width, channels), nn.Linear(width, width)
        self.recent = nn.Conv1d(channels, channels, _TAPS, groups=channels)
        self.step = nn.Linear(width, heads)
        self.step.bias.data = spread((0.01, 0.5), heads).expm1().log()
        self.log_decay, self.skip = nn.Parameter(torch.zeros(heads)), nn.Parameter(torch.ones(heads))
        self.norm, self.output = nn.RMSNorm(width, 1e-5), nn.Linear(width, width)

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> Tensor:
        features, valid = tokens.features, tokens.mask[..., None]
        inputs = F.silu(self.recent(F.pad((self.input(features) * valid).mT, (_TAPS - 1, 0)))).mT.float()
        values, write, read = inputs.split([features.shape[2], _STATE, _STATE], dim=2)
        values, step = values.unflatten(2, (self.heads, -1)), F.softplus(self.step(features).float()) * valid
        with torch.autocast(features.device.type, enabled=False):
            mixed = scan(values * step[..., None], write, read, -step * self.log_decay.exp())
        gated = (mixed + values * self.skip[:, None]).flatten(2) * F.silu(self.gate(features))
        return self.output(self.norm(gated.to(features.dtype)))


def scan(values: Tensor, write: Tensor, read: Tensor, log_kept: Tensor) -> Tensor:
    """What `read` [B, N, S] finds in `state = exp(log_kept) * state + write * values`, for values [B, N, heads, P].

    Within a chunk the recurrence is one masked product, so only the states between chunks are a loop.
    """
    state, results = values.new_zeros(len(values), values.shape[2], write.shape[2], values.shape[3]), []
    for chunk, written, asked, logs in zip(
        *(each.split(_CHUNK, 1) for each in (values, write, read, log_kept)), strict=True
    ):
        chunk, since = chunk.transpose(1, 2), logs.cumsum(dim=1).mT[..., None]
        kept = (since - since.mT).clamp(max=0).exp().tril()
        results.append(((asked @ written.mT)[:, None] * kept) @ chunk + since.exp() * (asked[:, None] @ state))
        state = since[:, :, -1:].exp() * state + (written.mT[:, None] * kept[:, :, -1:]) @ chunk
    return torch.cat(results, dim=2).transpose(1, 2)
