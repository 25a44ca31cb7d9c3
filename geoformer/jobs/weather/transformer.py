"""Pangu-Weather's 3-D Earth-specific Transformer (Bi and others, 2023), on the shared block."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.fields import FieldRecovery, FieldTokenizer, Lattice, Patches
from geoformer.tokens import TokenSet


@dataclass(frozen=True)
class TransformerConfig:
    """docs/weather.md describes these. Sizes are in levels, rows and columns; pairs are the fine and the coarse."""

    patch: tuple[int, int, int] = (2, 4, 4)
    overlap: int = 0
    window: tuple[int, int, int] = (2, 6, 12)
    depths: tuple[int, int, int, int] = (2, 2, 2, 2)
    widths: tuple[int, int] = (64, 128)
    heads: tuple[int, int] = (4, 8)
    expansion: float = 4.0
    mixer: Literal["window", "afno"] = "window"
    position: Literal["earth", "relative"] = "earth"
    drop_path: float = 0.0
    checkpointing: bool = False


class EarthTransformer(nn.Module):
    """Fields in and out: a stage of blocks on patches, two on patches twice as wide, and one more with a skip."""

    def __init__(
        self, config: TransformerConfig, lattice: Lattice, inputs: tuple[int, int], outputs: tuple[int, int]
    ) -> None:
        """`inputs` and `outputs` count the fields at the surface, and those on each level."""
        super().__init__()
        if min(*config.patch, *config.widths) < 1 or min(config.overlap, *config.depths) < 0:
            raise ValueError("patch and widths must be above 0, and overlap and depths not below")
        (fine, coarse), (depth, rows, columns) = config.widths, config.patch
        self.fine, self.coarse = Patches(lattice, config.patch), Patches(lattice, (depth, 2 * rows, 2 * columns))
        self.checkpointing = config.checkpointing
        self.tokenizer = FieldTokenizer(self.fine, *inputs, fine, config.overlap)
        self.stages = nn.ModuleList(
            _stage(config, count, scale, bool(lattice.levels))
            for count, scale in zip(config.depths, (0, 1, 1, 0), strict=True)
        )
        for layer in self.stages.modules():
            if isinstance(layer, nn.Linear):  # the range of its inputs, for 8-bit inference
                layer.register_buffer("seen", torch.zeros(2, layer.in_features))
        self.down = nn.Sequential(nn.LayerNorm(4 * fine), nn.Linear(4 * fine, coarse))
        self.up = nn.Sequential(nn.LayerNorm(coarse), nn.Linear(coarse, 4 * fine))
        self.recovery = FieldRecovery(self.fine, *outputs, fine, config.overlap)

    def forward(self, surface: Tensor, upper: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        """[B, C, H, W] and [B, levels, C, H, W] to the same, under the adaptive norms' `condition`."""
        first, second, third, last = self.stages
        skip = self._through(first, self.tokenizer(surface, upper), condition)
        coarse = self._through(third, self._through(second, self._merged(skip), condition), condition)
        return self.recovery(
            self._through(last, replace(skip, features=skip.features + self._split(coarse)), condition)
        )

    def _through(self, stage: nn.Module, tokens: TokenSet, condition: Tensor) -> TokenSet:
        for block in stage.children():
            if self.checkpointing and torch.is_grad_enabled():
                tokens = checkpoint(block, tokens, (), condition, use_reentrant=False)
            else:
                tokens = block(tokens, (), condition)
        return tokens

    def _merged(self, tokens: TokenSet) -> TokenSet:
        _, rows, columns = self.fine.grid
        features = F.pad(tokens.features.unflatten(1, self.fine.grid), (0, 0, 0, columns % 2, 0, rows % 2))
        squares = features.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).transpose(3, 4).flatten(4)
        return self.coarse.tokens(self.down(squares))

    def _split(self, tokens: TokenSet) -> Tensor:
        _, rows, columns = self.fine.grid
        squares = self.up(tokens.features).unflatten(2, (2, 2, -1)).unflatten(1, self.coarse.grid)
        return squares.transpose(3, 4).flatten(4, 5).flatten(2, 3)[:, :, :rows, :columns].flatten(1, 3)


def _stage(config: TransformerConfig, count: int, scale: int, has_levels: bool) -> nn.ModuleList:
    """Every second block's windows are shifted."""
    window = config.window if has_levels else (1, *config.window[1:])
    plain = BlockConfig(config.mixer, config.position, "mlp", "adaptive", config.heads[scale], config.expansion, window)
    plain = replace(plain, drop_path=config.drop_path)
    shifted = replace(plain, mixer="shifted_window") if config.mixer == "window" else plain
    return nn.ModuleList(Block((plain, shifted)[at % 2], config.widths[scale]) for at in range(count))
