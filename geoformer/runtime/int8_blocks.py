"""Our own blocks in 8-bit integers, from ranges that were recorded when the model was trained."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from geoformer.nn.attention import WindowAttention
from geoformer.nn.block import Block
from geoformer.runtime.int8 import CodingNorm, Int8FeedForward, Int8Linear

_HEADROOM = 1.1


@contextmanager
def record_ranges(network: nn.Module) -> Iterator[None]:
    """Each linear layer that has a buffer `seen` [2, K] gets the least and greatest of its inputs within the block.

    A third row gets the mean of its last inputs.
    """

    def widen(seen: Tensor, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        low, high = inputs[0].flatten(0, -2).aminmax(dim=0)
        seen[:2] = torch.stack([seen[0].minimum(low), seen[1].maximum(high)])
        seen[2:] = inputs[0].flatten(0, -2).mean(dim=0)

    with ExitStack() as hooks, torch.no_grad():
        for layer in network.modules():
            if isinstance(seen := getattr(layer, "seen", None), Tensor):
                hooks.enter_context(layer.register_forward_pre_hook(partial(widen, seen.zero_())))
        yield


@torch.no_grad()
def quantise(block: Block, dtype: torch.dtype) -> None:
    """Swap the matrix products of a block with adaptive norms. What is not 8-bit in it is `dtype`."""
    layers: list[Any] = list(block.feed_forward.children())
    mixer, (up, _, down) = block.mixer, layers
    if isinstance(mixer, WindowAttention):
        projections: list[Any] = [mixer.query, mixer.key, mixer.value]
        shared = Int8Linear.coding(torch.cat([each.weight for each in projections]), _range(mixer.query))
        query, key, value = (
            Int8Linear(each.weight, each.bias, _range(mixer.query), *shared, dtype) for each in projections
        )
        output = Int8Linear.fit(mixer.output.weight, mixer.output.bias, _range(mixer.output), dtype)
        for name, layer in (("query", query), ("key", key), ("value", value), ("output", output)):
            setattr(mixer, name, layer)
        block.mixer_norm = CodingNorm(block.mixer_norm, query)
    feed_forward = Int8FeedForward(up, down, "gelu", 1.0, _range(up), _range(down), dtype)
    block.feed_norm, block.feed_forward = CodingNorm(block.feed_norm, feed_forward.up), feed_forward


def _range(layer: Any) -> Tensor:
    middle = layer.seen.mean(dim=0)
    return middle + _HEADROOM * (layer.seen - middle)
