"""Attention biases that are learnt as a table of the offsets within a window."""

import math

import torch
from torch import Tensor, nn

from geoformer.nn.positions import Position

_LATITUDES = (-90.0, 90.0, 9)  # first, last and number of knots
_PRESSURES = (50.0, 1100.0, 8)
_GAIN = 8.0  # logits must move by whole numbers, which weights of the usual size would take long to reach


class RelativeBias(Position):
    """A logit for each head and each offset between two tokens of a window, in steps of the grid.

    At first each head looks near a neighbour of its own, as a convolution does, which short series cannot teach.
    """

    def __init__(self, heads: int, sides: tuple[int, ...], tables: int = 1) -> None:
        super().__init__()
        self.sides = sides
        up, down, right = torch.meshgrid(*(torch.arange(1.0 - side, side) for side in sides), indexing="ij")
        aims = torch.polar(torch.ones(heads), torch.arange(heads) * 2 * math.pi / heads)[:, None, None, None]
        self.nearness: Tensor
        self.register_buffer("nearness", -torch.hypot((torch.complex(right, down) - aims).abs(), up / 2), False)
        self.tables = nn.Parameter(torch.zeros(tables, *self.nearness.shape))

    def shares(self, coords: Tensor) -> Tensor:
        """How much of each table applies to queries at `coords` [..., A]."""
        return torch.ones_like(coords[..., :1])

    def window_bias(self, coords: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        levels, rows, columns = (1, *shape)[-3:]
        places, (most_levels, most_rows, most_columns) = levels * rows, self.sides
        level, row = (
            torch.arange(places, device=coords.device) // rows,
            torch.arange(places, device=coords.device) % rows,
        )
        offsets = (level - level[:, None] + most_levels - 1) * (2 * most_rows - 1) + row - row[:, None] + most_rows - 1
        near = slice(most_columns - columns, most_columns + columns - 1)
        tables, nearness = (each.flatten(-3, -2)[..., near] for each in (self.tables, self.nearness))
        with torch.autocast(coords.device.type, enabled=False):
            own = torch.einsum("bqt,thoc->bhqoc", _GAIN * self.shares(coords[:, :places]), tables.float())
        own = own + nearness[:, None]
        strips = own.gather(3, offsets[..., None].expand(*own.shape[:3], -1, own.shape[4])).mT.flatten(3).to(dtype)
        # What a query sees is one run of its strip, which starts earlier for each later column.
        runs = [strips.narrow(3, column * places, columns * places) for column in reversed(range(columns))]
        return torch.cat(runs, dim=2)


class EarthBias(RelativeBias):
    """Pangu-Weather's Earth-specific bias: absolute in latitude and level, and relative in longitude.

    Coordinates are longitude, latitude and, optionally, hPa. The table is interpolated between knots, where the paper
    has one for each window, so its size does not grow with the grid.
    """

    def __init__(self, heads: int, sides: tuple[int, ...]) -> None:
        self.knots = (_LATITUDES, _PRESSURES) if sides[0] > 1 else (_LATITUDES,)
        super().__init__(heads, sides, 1 + sum(count for *_, count in self.knots))

    def shares(self, coords: Tensor) -> Tensor:
        shares = [super().shares(coords)]
        for axis, (first, last, count) in enumerate(self.knots, start=1):
            place = ((coords[..., axis, None] - first) / (last - first)).clamp(0, 1) * (count - 1)
            shares.append((1 - (place - torch.arange(count, device=coords.device)).abs()).clamp(min=0))
        return torch.cat(shares, dim=-1)
