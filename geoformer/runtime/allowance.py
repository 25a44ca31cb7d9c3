"""Keeping a network that a file describes in proportion to the weights that are to fill it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from data_pipelines.errors import InputError

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
_LEAST_VALUES = 64 << 20
_VALUES_A_TENSOR = 4096  # what each costs at least, so that countless tiny layers are stopped too


class Allowance(TorchFunctionMode):
    """Within this, a tensor is counted before it is made. All may come to `times` as many values as `weights` holds."""

    def __init__(self, weights: Path, times: int) -> None:
        super().__init__()
        self._weights = weights
        self._left = _LEAST_VALUES + times * weights.stat().st_size / 4

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (values := _values_made(func, args, kwargs or {})) is not None:
            self._left -= max(values, _VALUES_A_TENSOR)
            if self._left < 0:
                raise InputError(f"the network described is far larger than {self._weights.name} could fill")
        return func(*args, **(kwargs or {}))


def _values_made(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> float | None:
    if func in _FACTORIES:
        shape = kwargs.get("size", args)
        return math.prod(shape[0] if shape and isinstance(shape[0], Sequence) else shape)
    if func is torch.arange and args:
        start, end, step = (0, args[0], 1) if len(args) == 1 else (*args, 1)[:3]
        return float((end - start) / step)
    if func is torch.linspace:
        return args[2] if len(args) > 2 else kwargs["steps"]
    if func is torch.meshgrid:  # only a view, but what is computed from it has that size
        return math.prod(each.numel() for each in (args[0] if isinstance(args[0], Sequence) else args))
    return None
