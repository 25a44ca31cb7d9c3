"""Cutting a grid of tokens into windows, with no padding: those at the rim are smaller."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Group:
    """Windows of one `shape`: `across` of them along the grid's last axis, in each of `bands` places on the others.

    Its tokens are ordered [across, slots, bands], and a window's slots with the grid's last axis slowest.
    """

    across: int
    shape: tuple[int, ...]
    bands: int

    @property
    def layout(self) -> tuple[int, int, int]:
        return self.across, math.prod(self.shape), self.bands


@dataclass(frozen=True, eq=False)
class Windows:
    """`order` lists the tokens group after group, and `places` undoes it. `laps` is 1 where a window has wrapped."""

    groups: tuple[Group, ...]
    order: Tensor
    places: Tensor
    laps: Tensor

    def gather(self, values: Tensor) -> Tensor:
        """[B, N, ...] from the grid's order to the groups'."""
        return _Permutation.apply(values, self.order, self.places)

    def scatter(self, values: Tensor) -> Tensor:
        return _Permutation.apply(values, self.places, self.order)

    def split(self, values: Tensor) -> list[Tensor]:
        """Gathered `values` as [B, across, slots, bands, ...] for each group."""
        parts = values.split([math.prod(group.layout) for group in self.groups], dim=1)
        return [part.unflatten(1, group.layout) for part, group in zip(parts, self.groups, strict=True)]


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # the cached tensors also serve training
def windows_of(
    grid: tuple[int, ...], sides: tuple[int, ...], shifted: bool, wraps: bool, device: torch.device
) -> Windows:
    """Windows of up to `sides`, moved by half a side if `shifted`. If it `wraps`, the last axis is a circle."""
    circles = [False] * (len(grid) - 1) + [wraps]
    axes = [_runs(size, side, shifted, circle) for size, side, circle in zip(grid, sides, circles, strict=True)]
    groups, order, laps = [], [], []
    for *leading, columns in product(*axes):
        numbers = torch.zeros(1, 1, dtype=torch.long)  # [bands, tokens of a window's column]
        for runs, size in zip(leading, grid, strict=False):
            numbers = (numbers[:, None, :, None] * size + runs[None, :, None]).flatten(2).flatten(0, 1)
        members = numbers.T * grid[-1] + columns[..., None, None] % grid[-1]
        groups.append(Group(len(columns), tuple(runs.shape[1] for runs in (*leading, columns)), len(numbers)))
        order.append(members.flatten())
        laps.append((columns // grid[-1])[..., None, None].expand_as(members).flatten())
    joined = torch.cat(order).to(device)
    return Windows(tuple(groups), joined, joined.argsort(), torch.cat(laps).to(device))


def _runs(size: int, side: int, shifted: bool, is_circle: bool) -> list[Tensor]:
    """The windows along one axis, as [windows, indices] for each length. On a circle indices may pass `size`."""
    first = (side - side // 2) % side if shifted else 0
    cuts = [*range(first, first + size, side), first + size] if is_circle else {0, *range(first, size, side), size}
    by_length = defaultdict(list)
    for start, end in pairwise(sorted(cuts)):
        by_length[end - start].append(torch.arange(start, end))
    return [torch.stack(runs) for runs in by_length.values()]


class _Permutation(torch.autograd.Function):
    """Reorders dimension 1. Its gradient is the inverse order, where autograd would add into zeros."""

    @staticmethod
    def forward(context: Any, values: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        context.inverse = inverse
        return _take(values, order)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _take(gradient, context.inverse), None, None


def _take(values: Tensor, order: Tensor) -> Tensor:
    """Along dimension 0, where whole rows are copied."""
    rows = order + len(order) * torch.arange(len(values), device=order.device)[:, None]
    return values.flatten(0, 1).index_select(0, rows.flatten()).view(values.shape)
