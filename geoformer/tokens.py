"""The one type that passes between tokenizers and models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor


class Kind(IntEnum):
    """What a token stands for."""

    PATCH = 0
    TILE = 1
    TEXT = 2
    VERTEX = 3
    FIELD = 4
    BOX = 5
    POI = 6
    TRACK = 7
    TRIP = 8
    SENSOR = 9
    REGION = 10


@dataclass(frozen=True)
class Axis:
    """A named coordinate, which repeats after `period` unless that is 0.

    `origin` is a float64, because float32 cannot hold a UTM northing to a decimetre.
    """

    name: str
    unit: str
    origin: float = 0.0
    period: float = 0.0


@dataclass(frozen=True, eq=False)
class TokenSet:
    """B sets of N tokens that know where they are.

    Attributes:
        features: [B, N, D].
        coords: float32 [B, N, A], each in its axis's unit and counted from that axis's origin.
        axes: the A axes; none for tokens that have no place, such as a sentence.
        mask: bool [B, N], true where a token holds data.
        kinds: integer [B, N] of `Kind`.
        grid: the shape of the grid, if the tokens form one in row-major order.
    """

    features: Tensor
    coords: Tensor
    axes: tuple[Axis, ...]
    mask: Tensor
    kinds: Tensor
    grid: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.features.ndim != 3:
            raise ValueError(f"features must be [B, N, D], not {list(self.features.shape)}")
        tokens = list(self.features.shape[:2])
        for name, shape in (("coords", [*tokens, len(self.axes)]), ("mask", tokens), ("kinds", tokens)):
            if (actual := list(getattr(self, name).shape)) != shape:
                raise ValueError(f"{name} must be {shape}, not {actual}")
        if self.coords.dtype != torch.float32 or self.mask.dtype != torch.bool:
            raise ValueError(f"coords must be float32 and mask bool, not {self.coords.dtype} and {self.mask.dtype}")
        if len({axis.name for axis in self.axes}) != len(self.axes):
            raise ValueError("axes must have different names")
        if self.grid is not None and math.prod(self.grid) != tokens[1]:
            raise ValueError(f"a grid of {self.grid} does not hold {tokens[1]} tokens")

    @classmethod
    def of(
        cls,
        kind: Kind,
        features: Tensor,
        positions: Tensor | None = None,
        axes: tuple[Axis, ...] = (),
        mask: Tensor | None = None,
        grid: tuple[int, ...] | None = None,
    ) -> TokenSet:
        """Tokens of one kind at absolute `positions` [B, N, A], from which the origins are taken in float64."""
        shape, device = features.shape[:2], features.device
        if positions is None:
            positions = torch.empty(*shape, 0)
        coords = (positions.cpu().double() - _origins(axes)).float().to(device)
        if mask is None:
            mask = torch.ones(shape, dtype=torch.bool, device=device)
        return cls(features, coords, axes, mask, torch.full(shape, kind, dtype=torch.uint8, device=device), grid)

    @classmethod
    def concat(cls, sets: Sequence[TokenSet]) -> TokenSet:
        """Join sets along N. They must share one frame: the same axes, units and origins."""
        axes = sets[0].axes
        if any(tokens.axes != axes for tokens in sets):
            raise ValueError("only token sets with the same axes, units and origins can be joined")
        features, coords, mask, kinds = (
            torch.cat([getattr(tokens, name) for tokens in sets], dim=1)
            for name in ("features", "coords", "mask", "kinds")
        )
        return cls(features, coords, axes, mask, kinds)

    def positions(self) -> Tensor:
        """Absolute coordinates, float64 [B, N, A] on the CPU."""
        return self.coords.cpu().double() + _origins(self.axes)


def _origins(axes: tuple[Axis, ...]) -> Tensor:
    return torch.tensor([axis.origin for axis in axes], dtype=torch.float64)
