"""Gridded fields at the surface and on pressure levels as one 3-D set of tokens, and back."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.tokens import Axis, Kind, TokenSet

_GROUND = 1100.0  # the pressure in hPa at which surface tokens stand


@dataclass(frozen=True)
class Lattice:
    """Where fields are. `levels` are in hPa, and the longitudes go round the Earth if it is `periodic`."""

    levels: tuple[float, ...]
    latitudes: tuple[float, ...]
    longitudes: tuple[float, ...]
    periodic: bool


class Patches(nn.Module):
    """The places of a lattice's patches of `size` levels, rows and columns. The surface is the last layer."""

    def __init__(self, lattice: Lattice, size: tuple[int, int, int]) -> None:
        super().__init__()
        self.lattice, self.size = lattice, size
        levels, latitudes, longitudes = (
            torch.tensor(
                [sum(run) / len(run) for run in (values[at : at + side] for at in range(0, len(values), side))]
            )
            for values, side in zip((lattice.levels, lattice.latitudes, lattice.longitudes), size, strict=True)
        )
        places = torch.meshgrid(torch.cat([levels, torch.tensor([_GROUND])]), latitudes, longitudes, indexing="ij")
        self.grid = tuple(places[0].shape)
        period = 360.0 if lattice.periodic else 0.0
        self.axes = (Axis("longitude", "degrees", period=period), Axis("latitude", "degrees"), Axis("level", "hPa"))
        self.coords: Tensor
        self.register_buffer("coords", torch.stack(places[::-1], dim=-1).view(1, -1, 3), persistent=False)

    def tokens(self, features: Tensor) -> TokenSet:
        """`features` [B, layers, rows, columns, D] in their places."""
        mask = features.new_ones(len(features), self.coords.shape[1], dtype=torch.bool)
        kinds = torch.full_like(mask, Kind.FIELD, dtype=torch.uint8)
        return TokenSet(
            features.flatten(1, 3), self.coords.expand(len(mask), -1, -1), self.axes, mask, kinds, self.grid
        )

    def padded(self, fields: Tensor, margin: int = 0) -> Tensor:
        """[B, C, H, W] filled up to whole patches, with a `margin` of cells all round. Both poles stay."""
        below, right = (-size % side + margin for size, side in zip(fields.shape[2:], self.size[1:], strict=True))
        if self.lattice.periodic and (margin or right):
            columns = torch.arange(-margin, fields.shape[3] + right, device=fields.device) % fields.shape[3]
            return F.pad(fields[..., columns], (0, 0, margin, below), mode="replicate")
        return F.pad(fields, (margin, right, margin, below), mode="replicate")


class FieldTokenizer(nn.Module):
    """One token for each patch, which also sees `overlap` cells of its neighbours."""

    def __init__(self, patches: Patches, surface: int, upper: int, width: int, overlap: int) -> None:
        """There are `surface` fields at the surface, and `upper` on each level."""
        super().__init__()
        self.patches, self.overlap = patches, overlap
        depth, stride = patches.size[0], patches.size[1:]
        kernel = stride[0] + 2 * overlap, stride[1] + 2 * overlap
        self.surface = nn.Conv2d(surface, width, kernel, stride)
        self.upper = nn.Conv2d(depth * upper, width, kernel, stride) if upper else None
        self.layers = nn.Parameter(torch.zeros(patches.grid[0], 1, 1, width))

    def forward(self, surface: Tensor, upper: Tensor) -> TokenSet:
        """`surface` is [B, C, H, W] and `upper` [B, levels, C, H, W]."""
        surface, upper = (each.to(self.surface.weight.dtype) for each in (surface, upper))
        layers = [self.surface(self.patches.padded(surface, self.overlap))[:, None]]
        if self.upper:
            slabs = F.pad(upper, (0, 0, 0, 0, 0, 0, 0, -upper.shape[1] % self.patches.size[0]))
            slabs = self.patches.padded(slabs.reshape(-1, self.upper.in_channels, *slabs.shape[3:]), self.overlap)
            layers.insert(0, self.upper(slabs).unflatten(0, (len(upper), -1)))
        features = torch.cat([each.movedim(2, -1) for each in layers], dim=1)
        return self.patches.tokens(features + self.layers.to(features.dtype))


class FieldRecovery(nn.Module):
    """From tokens to `surface` fields and `upper` on each level, which start as zeros. Overlaps are summed."""

    def __init__(self, patches: Patches, surface: int, upper: int, width: int, overlap: int) -> None:
        super().__init__()
        self.patches, self.overlap = patches, overlap
        self.kernel = patches.size[1] + 2 * overlap, patches.size[2] + 2 * overlap
        self.surface, self.upper = (
            nn.Parameter(torch.zeros(count * math.prod(self.kernel), width))
            for count in (surface, patches.size[0] * upper)
        )

    def forward(self, tokens: TokenSet) -> tuple[Tensor, Tensor]:
        """[B, C, H, W] and [B, levels, C, H, W], in float32."""
        layers, levels = tokens.features.unflatten(1, (self.patches.grid[0], -1)), len(self.patches.lattice.levels)
        surface, upper = self._fields(layers[:, -1:], self.surface), self._fields(layers[:, :-1], self.upper)
        return surface[:, 0], upper.unflatten(2, (self.patches.size[0], -1)).flatten(1, 2)[:, :levels]

    def _fields(self, features: Tensor, weight: Tensor) -> Tensor:
        """[B, layers, rows x columns, D] to [B, layers, C, H, W]."""
        lattice, edge, stride = self.patches.lattice, self.overlap, self.patches.size[1:]
        height, width = len(lattice.latitudes), len(lattice.longitudes)
        if not weight.numel():
            return weight.new_zeros(*features.shape[:2], 0, height, width)
        sizes = tuple(count * side + 2 * edge for count, side in zip(self.patches.grid[1:], stride, strict=True))
        fields = F.fold(
            (weight.to(features.dtype) @ features.flatten(0, 1).mT).float(), sizes, self.kernel, stride=stride
        )
        fields = fields[:, :, edge : edge + height].unflatten(0, features.shape[:2])
        if lattice.periodic and edge:
            columns = torch.arange(-edge, sizes[1] - edge, device=fields.device) % width
            return fields.new_zeros(*fields.shape[:-1], width).index_add_(-1, columns, fields)
        return fields[..., edge : edge + width]
