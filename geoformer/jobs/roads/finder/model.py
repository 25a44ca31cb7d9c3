"""A multi-scale Transformer that maps roads and junctions."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.patches import as_map
from geoformer.tokenizers.pyramid import PyramidTokenizer

_MIXERS = ("window", "shifted_window", "deformable", "window")
_CENTRE_WEIGHT, _JUNCTION_WEIGHT = 2.0, 4.0


@dataclass(frozen=True)
class FinderConfig:
    """`resolution` is in metres a pixel. `mean` and `spread` normalise 8-bit red, green and blue."""

    backbone: str = "resnet18.tv_in1k"
    width: int = 192
    blocks: list[BlockConfig] = field(default_factory=lambda: [BlockConfig(mixer, heads=6) for mixer in _MIXERS])  # type: ignore[arg-type]
    resolution: float = 1.0
    mean: tuple[float, float, float] = (123.7, 116.3, 103.5)
    spread: tuple[float, float, float] = (58.4, 57.1, 57.4)


class RoadFinder(nn.Module):
    """Blocks relate the coarsest tokens and look into the finer ones. A light decoder brings them back to pixels."""

    def __init__(self, config: FinderConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.tokenizer = PyramidTokenizer(config.backbone, pretrained)
        fine, middle, coarse = self.tokenizer.widths
        self.embed = nn.Linear(coarse, config.width)
        self.norm = nn.LayerNorm(config.width)
        self.blocks = nn.ModuleList(Block(each, config.width, (middle, config.width)) for each in config.blocks)
        self.rises = nn.ModuleList([_Rise(config.width, middle, 96), _Rise(96, fine, 48)])
        self.head = nn.Conv2d(48, 2 * 4, 3, padding=1)
        self.head.bias = nn.Parameter(torch.full((2 * 4,), -3.0))  # roads are rare

    def forward(self, picture: Tensor, valid: Tensor) -> Tensor:
        """Logits [B, 2, H / 2, W / 2] of road and junction, from values 0 to 255 [B, 3, H, W] and `valid` [B, H, W]."""
        fine, middle, coarse = self.tokenizer(self.normalised(picture, valid), self.config.resolution)
        tokens = replace(coarse, features=self.embed(coarse.features))
        for block in self.blocks:
            tokens = block(tokens, (middle, tokens))
        features = as_map(replace(tokens, features=self.norm(tokens.features)))
        for rise, level in zip(self.rises, (middle, fine), strict=True):
            features = rise(features, as_map(level))
        return F.pixel_shuffle(self.head(features), 2).float().contiguous()

    def probabilities(self, picture: Tensor, valid: Tensor) -> Tensor:
        """As `forward`, with the odds that the loss's extra weights added taken off again."""
        logits = self(picture, valid)
        return (logits - logits.new_tensor([_CENTRE_WEIGHT, _JUNCTION_WEIGHT]).log1p()[:, None, None]).sigmoid()

    def normalised(self, picture: Tensor, valid: Tensor) -> Tensor:
        """Missing pixels take the mean colour."""
        mean, spread = self.head.weight.new_tensor([self.config.mean, self.config.spread])[..., None, None]
        pixels = picture.to(mean.dtype, copy=True).sub_(mean).div_(spread).mul_(valid[:, None])
        return pixels.contiguous(memory_format=torch.channels_last)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """`batch` has `picture`, `valid`, and `targets` [B, 4, H, W]: road, centre line, junction and labelled."""
        logits = self(batch["picture"], batch["valid"])
        road, centre, junction, known = F.avg_pool2d(batch["targets"], 2).unbind(1)
        # A missed centre line breaks a route, where a missed verge does not.
        weights = torch.stack([1 + _CENTRE_WEIGHT * centre, 1 + _JUNCTION_WEIGHT * junction], dim=1) * known[:, None]
        entropy = F.binary_cross_entropy_with_logits(logits, torch.stack([road, junction], 1), weights, reduction="sum")
        found = logits[:, 0].sigmoid() * known
        dice = (2 * (found * road).sum() + 1) / (found.sum() + (road * known).sum() + 1)
        return {"loss": 2 * entropy / known.sum().clamp(min=1) + 1 - dice, "dice": dice}


class _Rise(nn.Module):
    """Doubles a map's resolution, with the backbone's features of that resolution."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, width, 1)
        self.fine = nn.Sequential(nn.Conv2d(fine, width, 1, bias=False), nn.BatchNorm2d(width))
        self.blend = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)
        )

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.blend(self.fine(fine).add_(F.interpolate(self.coarse(coarse), scale_factor=2)).relu_())
