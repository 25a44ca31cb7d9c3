"""How attention learns where tokens are. Each encoding reads coordinates, never a token's number."""

import math

import torch
from torch import Tensor, nn

from geoformer.waves import spread, waves


class Position(nn.Module):
    """No encoding, and the base of the others. Their `scales` are the least and greatest distance that matter."""

    def embed(self, features: Tensor, coords: Tensor) -> Tensor:
        """The `features` [B, N, D] at `coords` [B, N, A], before queries, keys and values are made of them."""
        return features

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


class Sinusoidal(Position):
    """Fixed waves of the first two axes, added to the features."""

    def __init__(self, width: int, scales: tuple[float, float]) -> None:
        super().__init__()
        if width % 4:
            raise ValueError(f"sinusoidal positions need a width that divides by 4, not {width}")
        self.scales = scales

    def embed(self, features: Tensor, coords: Tensor) -> Tensor:
        return features + waves(coords[..., :2], self.scales, features.shape[-1] // 4).to(features.dtype)


class Learned(Position):
    """A learnt vector for each step along each of the first two axes, added to the features.

    Steps are the lesser scale apart and reach the greater one from the origin. Places between them are interpolated.
    """

    def __init__(self, width: int, scales: tuple[float, float]) -> None:
        super().__init__()
        self.step, self.reach = scales[0], math.ceil(scales[1] / scales[0])
        self.table = nn.Parameter(0.3 * torch.randn(2 * (2 * self.reach + 1), width))

    def embed(self, features: Tensor, coords: Tensor) -> Tensor:
        place = (coords[..., :2, None] / self.step).clamp(-self.reach, self.reach)
        shares = (1 - (place - torch.arange(-self.reach, self.reach + 1, device=place.device)).abs()).clamp(min=0)
        return features + shares.flatten(-2).to(self.table.dtype) @ self.table


class Rotary(Position):
    """2-D RoPE over the first two axes, so that attention depends on the offset between two tokens."""

    def __init__(self, head_width: int, scales: tuple[float, float]) -> None:
        super().__init__()
        if head_width % 4:
            raise ValueError(f"rotary positions need a head width that divides by 4, not {head_width}")
        # No buffer: casting the model to bf16 would round it.
        self.rates = (math.pi / spread(scales, head_width // 4)).tolist()

    def rotate(self, vectors: Tensor, coords: Tensor) -> Tensor:
        angles = (coords[:, None, :, :2, None] * coords.new_tensor(self.rates)).flatten(-2)
        cos, sin = angles.cos().to(vectors.dtype), angles.sin().to(vectors.dtype)
        swapped = vectors.roll(angles.shape[-1], dims=-1)  # the two halves are the real and the imaginary parts
        return torch.addcmul(vectors * torch.cat([cos, cos], dim=-1), swapped, torch.cat([-sin, sin], dim=-1))


class DistanceBias(Position):
    """ALiBi on distance: each head's attention falls off over a range of its own."""

    def __init__(self, heads: int, scales: tuple[float, float]) -> None:
        super().__init__()
        self.slopes = (-1 / spread(scales, heads)).tolist()

    def bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        distances = torch.cdist(queries, keys, compute_mode="donot_use_mm_for_euclid_dist")
        return distances[:, None] * distances.new_tensor(self.slopes)[:, None, None]
