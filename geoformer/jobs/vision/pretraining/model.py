"""Predicting hidden patches from the rest, or each patch from those before it."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import torch
from annotated_types import Interval
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.jobs.vision.encoder import EncoderConfig, Network, own_blocks, resized
from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.patches import patchify
from geoformer.tokens import TokenSet


@dataclass(frozen=True)
class PretrainerConfig(EncoderConfig):
    """`hidden` is the share of patches that the masked objective hides."""

    backbone: str | None = None
    objective: Literal["masked", "causal"] = "masked"
    hidden: Annotated[float, Interval(gt=0, lt=1)] = 0.6


class _Decoder(nn.Module):
    """Each wanted patch looks at the encoded ones from its own place."""

    def __init__(self, config: PretrainerConfig, width: int, patch: int) -> None:
        super().__init__()
        (block,) = own_blocks(replace(config, patch=patch, blocks=()), BlockConfig("cross"))
        self.query = nn.Parameter(torch.randn(width))
        self.block = Block(block, width, [width])
        self.pixels = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(config.imagery.wavelengths) * patch**2))


class Pretrainer(Network):
    config: PretrainerConfig
    head: _Decoder

    def __init__(self, config: PretrainerConfig, vit: Any = None) -> None:
        if config.objective == "causal":
            config = replace(config, blocks=config.blocks or (BlockConfig("causal"),))
            if config.backbone or any(block.mixer != "causal" for block in config.blocks):
                raise ValueError("the causal objective needs causal mixers and no backbone")
        super().__init__(config, vit)
        self.head = _Decoder(config, self.encoder.width, self.encoder.patch)

    @property
    def patch_count(self) -> int:
        return (self.encoder.size // self.encoder.patch) ** 2

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        truth, guesses, wanted = self.guess(batch["pixels"], batch["order"])
        mean, contrast = self.tones(targets := _at(truth, wanted))
        return {"loss": F.mse_loss(guesses.float(), (targets - mean) / contrast)}

    def tones(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch's mean colour and contrast. Guesses are of the texture without these, which teaches more."""
        bands = patches.unflatten(2, (-1, self.encoder.patch**2))
        mean = bands.mean(dim=3, keepdim=True).expand_as(bands).flatten(2)
        return mean, ((patches - mean).square().mean(dim=2, keepdim=True) + 0.01).sqrt()

    def guess(self, pixels: Tensor, order: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The normalised patches [B, N, values], guesses [B, M, values], and which patches [B, M] those are for.

        `order` [B, N] is noise that decides which are hidden.
        """
        values = resized(self.encoder.normalised(pixels), (self.encoder.size,) * 2)
        truth = patchify(values, self.encoder.patch)
        patches = self.encoder.tokenize(values, (self.encoder.size,) * 2)
        count = truth.shape[1]
        if self.config.objective == "causal":
            wanted = torch.arange(1, count, device=pixels.device).expand(len(pixels), -1)
            return truth, self.head.pixels(self.encoder(patches)[0].features[:, :-1]), wanted
        hidden = min(max(round(self.config.hidden * count), 1), count - 1)
        wanted, shown = order.argsort(dim=1).tensor_split([hidden], dim=1)
        if any(block.needs_grid for block in self.config.blocks):
            seen = replace(patches, mask=patches.mask.scatter(1, wanted, False))
        else:
            seen = _picked(patches, shown)
        asking = _picked(patches, wanted)
        asking = replace(asking, features=self.head.query.expand_as(asking.features))
        return truth, self.head.pixels(self.head.block(asking, [self.encoder(seen)[0]]).features), wanted


def _at(rows: Tensor, which: Tensor) -> Tensor:
    return rows[torch.arange(len(rows), device=rows.device)[:, None], which]


def _picked(tokens: TokenSet, which: Tensor) -> TokenSet:
    features, coords, mask, kinds = (
        _at(each, which) for each in (tokens.features, tokens.coords, tokens.mask, tokens.kinds)
    )
    return TokenSet(features, coords, tokens.axes, mask, kinds)
