"""What all the imagery models start with: any bands in, related patch tokens out."""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Annotated, Any, Literal

import torch
from annotated_types import Interval
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.block import Block, BlockConfig
from geoformer.nn.low_rank import add_low_rank
from geoformer.tokenizers.patches import PatchTokenizer
from geoformer.tokenizers.spectral import SpectralProjection
from geoformer.tokenizers.vit import VitTower, create_vit
from geoformer.tokens import TokenSet

type Count = Annotated[int, Interval(gt=0, le=4096)]
_LAYER_DECAY = 0.85  # each block learns this much more slowly than the next


@dataclass(frozen=True)
class Imagery:
    """What a model was trained on, and so what it takes.

    Attributes:
        bands, is_picture: as in `Stack`.
        mean, spread: of each band's physical values; `level` is their mean size over all bands.
        resolution: in metres a pixel, if known.
        chip: the side of a training chip in those pixels.
    """

    bands: tuple[str, ...] = ("red", "green", "blue")
    wavelengths: tuple[float | None, ...] = (0.665, 0.56, 0.49)
    is_picture: bool = True
    mean: tuple[float, ...] = (128.0,) * 3
    spread: tuple[float, ...] = (64.0,) * 3
    level: float = 128.0
    resolution: float | None = None
    chip: Annotated[int, Interval(ge=0)] = 0


@dataclass(frozen=True)
class EncoderConfig:
    """docs/vision.md describes the choices. `imagery` comes from the data."""

    backbone: str | None = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
    weights: str | None = None
    weights_bands: tuple[str, ...] = ()
    depth: Count | None = None
    size: Count | None = None
    tuning: Literal["full", "lora", "probe"] = "full"
    rank: Count = 8
    backbone_rate: Annotated[float, Interval(gt=0)] = 0.1
    patch: Count = 8
    width: Count = 96
    blocks: tuple[BlockConfig, ...] = ()
    imagery: Imagery = Imagery()


class Encoder(nn.Module):
    """A timm ViT, or our own blocks if there is no backbone. `vit` is one whose weights to take."""

    def __init__(self, config: EncoderConfig, vit: Any = None) -> None:
        super().__init__()
        self.config, self.patch, self.width = config, config.patch, config.width
        self.tower: VitTower | _OwnTower
        if config.backbone:
            vit = vit or create_vit(config.backbone, False)
            self.patch = vit.patch_embed.patch_size[0]
            self.width = vit.embed_dim
            self.tower = VitTower(vit, config.depth)
        else:
            self.tower = _OwnTower(config)
        self.patches = PatchTokenizer(
            SpectralProjection(config.imagery.wavelengths, self.patch, self.width), self.patch
        )

    @property
    def size(self) -> int:
        """The side in pixels that images are brought to. Small chips are enlarged, as patches would be too coarse."""
        wanted = self.config.size or min(
            self.config.imagery.chip * (1.5 if self.config.backbone else 1), 14 * self.patch
        )
        return self.patch * max(2, round(wanted / self.patch))

    def adopt(self, other: Encoder) -> None:
        """Take the weights of an encoder that may be for other bands."""
        self.tower.load_state_dict(other.tower.state_dict())
        source: Any = other.patches.projection
        self.adopt_projection(source.weight, source.bias, source.wavelengths)

    def adopt_projection(self, weight: Tensor, bias: Tensor | None, wavelengths: Any) -> None:
        projection: Any = self.patches.projection
        projection.adopt(weight, bias, wavelengths)

    def tune(self) -> None:
        """Leave free only what `config.tuning` trains."""
        self.requires_grad_(self.config.tuning == "full")
        if self.config.tuning == "lora":
            add_low_rank(self.tower.blocks, self.config.rank)
            self.patches.requires_grad_(len(self.config.imagery.bands) != 3)  # or further bands would go unused

    def rate_share(self, name: str) -> float:
        """Of the learning rate, for the parameter of a network whose `encoder` this is."""
        if not name.startswith("encoder.") or not self.config.backbone or self.config.tuning == "lora":
            return 1.0
        steps, depth = name.split("."), len(self.tower.blocks)
        block = int(steps[3]) + 1 if steps[2] == "blocks" else depth * (steps[2] == "norm")
        return self.config.backbone_rate * _LAYER_DECAY ** (depth - block)

    def normalised(self, pixels: Tensor) -> Tensor:
        """Physical values [..., bands, H, W] in float32, with the mean wherever there is NaN."""
        mean, spread = (
            torch.tensor(each, device=pixels.device)[:, None, None]
            for each in (self.config.imagery.mean, self.config.imagery.spread)
        )
        return (pixels - mean).div_(spread).nan_to_num_(0, 0, 0)

    def tokenize(self, values: Tensor, shape: tuple[int, int] | None = None) -> TokenSet:
        """Normalised `values` [B, bands, H, W], brought to `shape` if that is given."""
        imagery, metres = self.config.imagery, self.config.imagery.resolution or 1.0
        if shape:
            values, metres = resized(values, shape), metres * (imagery.chip or values.shape[-1]) / max(shape)
        return self.tower.place(self.patches(values, metres))

    def forward(self, patches: TokenSet) -> tuple[TokenSet, Tensor]:
        """The related patches, and a summary [B, 2 x width] of each set."""
        patches, first = self.tower(patches)
        return patches, torch.cat([first, patches.features.mean(dim=1)], dim=1)

    def describe(self, pixels: Tensor) -> Tensor:
        """[B, `description_width`] of chips [B, bands, H, W]. It ends with each band's mean and spread, so that a
        frozen backbone for colour still gains from further bands."""
        values = self.normalised(pixels)
        summary = self(self.tokenize(values, (self.size, self.size)))[1]
        return torch.cat([summary.float(), *torch.std_mean(values, dim=(2, 3), correction=0)], dim=1)

    @property
    def description_width(self) -> int:
        return 2 * (self.width + len(self.config.imagery.wavelengths))


def resized(values: Tensor, shape: tuple[int, int]) -> Tensor:
    if values.shape[-2:] == shape:
        return values
    return F.interpolate(values, shape, mode="bicubic", antialias=values.shape[-1] > shape[-1])


def own_blocks(config: EncoderConfig, usual: BlockConfig = BlockConfig()) -> tuple[BlockConfig, ...]:
    """The config's blocks, or else `usual`. Scales that are left as they were are set to suit the patches."""
    spacing = config.patch * (config.imagery.resolution or 1.0)
    return tuple(
        replace(block, scales=(2 * spacing, 16 * spacing)) if block.scales == usual.scales else block
        for block in config.blocks or (usual,)
    )


class _OwnTower(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        blocks = own_blocks(config)
        if any(block.mixer in ("cross", "deformable") or block.norm == "adaptive" for block in blocks):
            raise ValueError("an encoder has no context for cross, deformable or adaptive blocks")
        depth = config.depth or max(len(blocks), 4)
        self.blocks = nn.Sequential(*(Block(block, config.width) for block in islice(cycle(blocks), depth)))
        self.norm = nn.LayerNorm(config.width)

    def place(self, patches: TokenSet) -> TokenSet:
        """Our blocks read the coordinates themselves."""
        return patches

    def forward(self, patches: TokenSet) -> tuple[TokenSet, Tensor]:
        patches = self.blocks(patches)
        features = self.norm(patches.features)
        return replace(patches, features=features), features.amax(dim=1)


class Network(nn.Module):
    """An `encoder` and a `head`. Unless it `bears_int8`, rounding to 8 bits costs it accuracy."""

    head: nn.Module
    bears_int8 = False

    def __init__(self, config: Any, vit: Any = None) -> None:
        super().__init__()
        self.config, self.encoder = config, Encoder(config, vit)

    def rate_share(self, name: str) -> float:
        return self.encoder.rate_share(name)
