"""How attention learns where tokens are. Each encoding reads coordinates, never a token's number."""

import math

import torch
from torch import Tensor, nn


class Position(nn.Module):
    """No encoding, and the base of the others. Their `scales` are the least and greatest distance that matter."""

    def rotate(self, vectors: Tensor, coords: Tensor) -> Tensor:
        """Queries or keys [B, heads, N, head width] at `coords` [B, N, A]."""
        return vectors

    def bias(self, queries: Tensor, keys: Tensor) -> Tensor | None:
        """What to add to the attention logits [B, heads, N, M] between coordinates [B, N, A] and [B, M, A]."""
        return None

    def window_bias(self, coords: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor | None:
        """`bias` within windows of `shape`, whose `coords` [B, slots, A] have the grid's last axis slowest."""
        bias = self.bias(coords, coords)
        return None if bias is None else bias.to(dtype)


class Rotary(Position):
    """2-D RoPE over the first two axes, so that attention depends on the offset between two tokens."""

    def __init__(self, head_width: int, scales: tuple[float, float]) -> None:
        super().__init__()
        if head_width % 4:
            raise ValueError(f"rotary positions need a head width that divides by 4, not {head_width}")
        # No buffer: casting the model to bf16 would round it.
        self.rates = (math.pi / _spread(scales, head_width // 4)).tolist()

    def rotate(self, vectors: Tensor, coords: Tensor) -> Tensor:
        angles = (coords[:, None, :, :2, None] * coords.new_tensor(self.rates)).flatten(-2)
        cos, sin = angles.cos().to(vectors.dtype), angles.sin().to(vectors.dtype)
        swapped = vectors.roll(angles.shape[-1], dims=-1)  # the two halves are the real and the imaginary parts
        return torch.addcmul(vectors * torch.cat([cos, cos], dim=-1), swapped, torch.cat([-sin, sin], dim=-1))


class DistanceBias(Position):
    """ALiBi on distance: each head's attention falls off over a range of its own."""

    def __init__(self, heads: int, scales: tuple[float, float]) -> None:
        super().__init__()
        self.slopes = (-1 / _spread(scales, heads)).tolist()

    def bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        distances = torch.cdist(queries, keys, compute_mode="donot_use_mm_for_euclid_dist")
        return distances[:, None] * distances.new_tensor(self.slopes)[:, None, None]


def _spread(scales: tuple[float, float], count: int) -> Tensor:
    return torch.logspace(math.log10(scales[0]), math.log10(scales[1]), count, device="cpu")
