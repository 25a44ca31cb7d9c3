"""Patch tokens of every date relate in one set; a light decoder puts back the detail within each patch."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.jobs.vision.encoder import Count, EncoderConfig, Network
from geoformer.tokenizers.patches import as_map
from geoformer.tokens import Axis, TokenSet
from geoformer.waves import waves

_TIME = Axis("time", "a")
_TIME_SCALES, _TIME_WAVES = (0.1, 32.0), 8
_DETAIL = 16


@dataclass(frozen=True)
class SegmenterConfig(EncoderConfig):
    """The data gives the classes' `names` and `codes`, the number of `dates`, and whether their days count."""

    size: Count | None = 256
    names: tuple[str, ...] = ("",)
    codes: tuple[int, ...] = (0,)
    dates: int = 1
    is_dated: bool = False


class _Decoder(nn.Module):
    def __init__(self, config: SegmenterConfig, width: int, patch: int) -> None:
        super().__init__()
        self.side = math.ceil(patch / 2)
        self.time = nn.Linear(2 * _TIME_WAVES, width, bias=False)
        self.coarse = nn.Sequential(
            nn.Linear(config.dates * width, width), nn.GELU(), nn.Linear(width, _DETAIL * self.side**2)
        )
        self.fine = nn.Conv2d(config.dates * len(config.imagery.wavelengths), _DETAIL, 4, 2, 1)
        self.mix = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Conv2d(_DETAIL, _DETAIL, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(_DETAIL, len(config.names), 3, padding=1),
        )

    def forward(self, places: TokenSet, values: Tensor) -> Tensor:
        """Logits at half the resolution of `values` [B, dates x bands, H, W]."""
        coarse = F.pixel_shuffle(as_map(replace(places, features=self.coarse(places.features))), self.side)
        fine = self.fine(values.contiguous(memory_format=torch.channels_last))
        return self.mix(fine.add_(coarse if coarse.shape == fine.shape else F.interpolate(coarse, fine.shape[2:])))


class Segmenter(Network):
    config: SegmenterConfig
    head: _Decoder
    bears_int8 = True

    def __init__(self, config: SegmenterConfig, vit: Any = None) -> None:
        super().__init__(config, vit)
        if config.dates > 1 and any(block.needs_grid for block in config.blocks):
            raise ValueError("the tokens of several dates form no grid for windows or afno")
        self.head = _Decoder(config, self.encoder.width, self.encoder.patch)

    def forward(self, pixels: Tensor, years: Tensor) -> Tensor:
        """Logits [B, classes, H, W] for `pixels` [B, dates, bands, H, W] taken at `years` [B, dates]."""
        values = self.encoder.normalised(pixels)
        dates = [self.encoder.tokenize(each) for each in values.unbind(1)]
        tokens = dates[0] if len(dates) == 1 else TokenSet.concat([*map(self._dated, dates, years.T, strict=True)])
        features = self.encoder(tokens)[0].features.unflatten(1, (len(dates), -1))
        logits = self.head(replace(dates[0], features=features.transpose(1, 2).flatten(2)), values.flatten(1, 2))
        return F.interpolate(logits.float().contiguous(), pixels.shape[-2:], mode="bilinear")

    def _dated(self, patches: TokenSet, years: Tensor) -> TokenSet:
        time = years[:, None, None].expand(-1, patches.coords.shape[1], 1)
        features = patches.features + self.head.time(waves(time[:, :1], _TIME_SCALES, _TIME_WAVES))
        return replace(
            patches, features=features, coords=torch.cat([patches.coords, time], 2), axes=(*patches.axes, _TIME)
        )

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Cross-entropy, and Dice so that rare classes count. A label of -1 is in neither."""
        logs = self(batch["pixels"], batch["years"]).log_softmax(dim=1)
        truth = batch["labels"][:, None] == torch.arange(logs.shape[1], device=logs.device)[:, None, None]
        chances, counts = logs.exp() * (batch["labels"] >= 0)[:, None], truth.sum(dim=(0, 2, 3))
        dice = 2 * (chances * truth).sum(dim=(0, 2, 3)) / (chances.sum(dim=(0, 2, 3)) + counts + 1)
        entropy = -(logs * truth).sum() / counts.sum().clamp(min=1)
        return {"loss": entropy + ((1 - dice) * (counts > 0)).sum() / (counts > 0).sum().clamp(min=1)}
