"""The stages of a timm ResNet of basic blocks in 8-bit integers, with nothing in floating point between its layers."""

from typing import Any

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from geoformer.runtime.int8 import weight_steps

_HEADROOM = 1.25  # over the largest value that the samples gave

Coding = tuple[float, int]
"""The step between codes, and the code of zero."""


def is_basic_resnet(backbone: Any) -> bool:
    """Whether it is a plain ResNet-18 or -34 from `features_only`, with its batch norms folded."""
    blocks = [block for stage in _stages(backbone) for block in stage]
    kinds = {type(module) for module in backbone.modules() if not any(module.children())}
    is_plain = kinds == {nn.Conv2d, nn.Identity, nn.ReLU, nn.MaxPool2d} and type(backbone.conv1) is nn.Conv2d
    return is_plain and bool(blocks) and all(type(block) is BasicBlock for block in blocks)


class Int8ResNet(nn.Module):
    """Gives each stage's map in `dtype`. Ranges are fixed on the normalised `samples` [B, 3, H, W]."""

    def __init__(self, backbone: Any, samples: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype, self.coding = dtype, _coding(samples)
        x = backbone.conv1(samples).relu()
        self.stem = _Convolution(backbone.conv1, self.coding, x)
        x, coding = backbone.maxpool(x), self.stem.output
        self.stages: list[list[_Block]] = []
        for stage in _stages(backbone):
            self.stages.append([])
            for block in stage:
                self.stages[-1].append(_Block(block, coding, x))
                x, coding = block(x), self.stages[-1][-1].second.output

    def forward(self, pixels: Tensor) -> list[Tensor]:
        step, zero = self.coding
        codes = pixels.float().div_(step).add_(zero + 0.5).clamp_(0, 255).to(torch.int16).to(torch.uint8)
        codes, maps = _max_pool(self.stem(codes)), []
        for stage in self.stages:
            for block in stage:
                codes = block(codes)
            maps.append(codes.to(self.dtype).mul_(stage[-1].second.output[0]))
        return maps


class _Block:
    def __init__(self, block: Any, coding: Coding, samples: Tensor) -> None:
        self.coding = coding
        self.first = _Convolution(block.conv1, coding, block.conv1(samples).relu())
        self.second = _Convolution(block.conv2, self.first.output, block(samples))
        self.shortcut = block.downsample and _Convolution(block.downsample[0], coding, block.downsample(samples))

    def __call__(self, codes: Tensor) -> Tensor:
        """May overwrite `codes`."""
        if self.shortcut:
            return self.second.added_to(self.first(codes), self.shortcut(codes), self.shortcut.output)
        return self.second.added_to(self.first(codes), codes, self.coding)


class _Convolution:
    """Its codes span `results`. If none of those is negative, the coding itself is the ReLU."""

    def __init__(self, layer: nn.Conv2d, coding: Coding, results: Tensor) -> None:
        weight = layer.weight.float().contiguous()
        scales = weight_steps(weight)
        shape = list(layer.stride), list(layer.padding), list(layer.dilation), layer.groups
        codes = (weight / scales[:, None, None, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qconv_prepack(codes, scales, *coding, *shape, None)
        self.output, self.weights = (
            _coding(results),
            (*coding, packed, scales, torch.zeros(len(scales), dtype=torch.long)),
        )
        self.settings = layer.bias, *shape, *self.output, None

    def __call__(self, codes: Tensor) -> Tensor:
        return torch.ops.onednn.qconv2d_pointwise(codes, *self.weights, *self.settings, "none", [], "")

    def added_to(self, codes: Tensor, other: Tensor, coding: Coding) -> Tensor:
        return torch.ops.onednn.qconv2d_pointwise.binary(
            codes, *self.weights, other, *self.settings, *coding, "sum", 1.0, "relu", [], ""
        )


def _stages(backbone: nn.Module) -> list[Any]:
    return [stage for name, stage in backbone.named_children() if name.startswith("layer")]


def _coding(values: Tensor) -> Coding:
    reach = _HEADROOM * max(values.abs().max().item(), 1e-6)
    return (reach / 255, 0) if values.min() >= 0 else (reach / 127, 128)


def _max_pool(codes: Tensor) -> Tensor:
    """3 x 3 with a stride of 2, for even sides. Torch's own takes no large image of bytes."""
    pooled = codes.permute(0, 2, 3, 1)
    for _ in range(2):
        halved = pooled[:, ::2].maximum(pooled[:, 1::2])
        halved[:, 1:].clamp_(min=pooled[:, 1:-1:2])
        pooled = halved.transpose(1, 2)
    return pooled.permute(0, 3, 1, 2)
