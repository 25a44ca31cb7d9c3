"""The blocks of a timm ViT in 8-bit integers, from ranges that were recorded when the model was trained."""

from typing import Any

import torch
from timm.layers import GELU, Mlp
from torch import Tensor, nn

from geoformer.runtime.int8 import CodingNorm, Int8FeedForward, Int8Linear

_HEADROOM = 1.05


def make_room_for_ranges(blocks: nn.Module) -> None:
    """Give each linear layer the buffer that `record_ranges` fills: its least, greatest and mean input."""
    for layer in blocks.modules():
        if isinstance(layer, nn.Linear):
            layer.register_buffer("seen", torch.zeros(3, layer.in_features))


def suits_int8(block: Any) -> bool:
    layers = block.attn.qkv, block.attn.proj
    is_usual = (
        type(block.mlp) is Mlp
        and type(block.mlp.act) in (nn.GELU, GELU)
        and all(each.bias is not None for each in layers)
    )
    return is_usual and isinstance(block.norm1, nn.LayerNorm) and bool(block.attn.qkv.seen.any())


@torch.no_grad()
def quantise(block: Any, dtype: torch.dtype) -> None:
    """What is not 8-bit in attention is `dtype`. The sum that runs through the blocks stays float32."""
    attention, up, down = block.attn, block.mlp.fc1, block.mlp.fc2
    for layer, scale in ((attention.proj, "ls1"), (down, "ls2")):
        if (gain := getattr(getattr(block, scale), "gamma", None)) is not None:
            layer.weight *= gain[:, None]
            layer.bias *= gain
            setattr(block, scale, nn.Identity())
    attention.qkv = Int8Linear.fit(attention.qkv.weight, attention.qkv.bias, _samples(attention.qkv), dtype)
    attention.proj = Int8Linear.fit(attention.proj.weight, attention.proj.bias, _samples(attention.proj))
    block.mlp = Int8FeedForward(up, down, "gelu", 1.0, _samples(up), _samples(down))
    block.norm1, block.norm2 = CodingNorm(block.norm1, attention.qkv), CodingNorm(block.norm2, block.mlp.up)


def _samples(layer: Any) -> Tensor:
    """Rows with the range, and nearly the mean, of the layer's real inputs."""
    *ends, mean = layer.seen
    return torch.cat([mean + _HEADROOM * (torch.stack(ends) - mean), mean.expand(510, -1)])
