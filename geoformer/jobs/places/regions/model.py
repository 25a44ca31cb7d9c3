"""One Transformer over all that is in a unit, which learns by filling in what is hidden from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.ground import Frame
from geoformer.tokens import Kind, TokenSet
from geoformer.waves import SPHERE_WIDTH, sphere_waves


@dataclass(frozen=True)
class RegionConfig:
    """`tokens` is the most that a unit takes from one source."""

    width: int = 64
    depth: int = 2
    block: BlockConfig = BlockConfig("self", "alibi", scales=(2_000.0, 200_000.0))
    tokens: int = 32


@dataclass(frozen=True)
class Vocabulary:
    """The things that one source counts: kinds of POI, far ends of trips, tiles, or a table's columns.

    features: [things, F], what each is. mean_total: of a unit that has any.
    """

    kind: Kind
    features: Tensor
    mean_total: float


class SourceCoder(nn.Module):
    """Into tokens and back from an embedding."""

    features: Tensor

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.kind, self.mean_total = vocabulary.kind, vocabulary.mean_total
        self.register_buffer("features", vocabulary.features, persistent=False)
        self.read, self.write = (
            nn.Sequential(nn.Linear(self.features.shape[1], width), nn.GELU(), nn.Linear(width, width))
            for _ in range(2)
        )
        self.amount, self.size = nn.Linear(3, 2 * width), nn.Linear(width, 1)

    def tokens(self, things: Tensor, amounts: Tensor, totals: Tensor) -> Tensor:
        shares, size = amounts / totals[:, None].clamp(min=1e-9), self.log_size(totals)[:, None].expand_as(amounts)
        scale, shift = self.amount(torch.stack([3 * shares.sqrt(), (shares + 1e-3).log() / 3 + 1, size], -1)).chunk(
            2, -1
        )
        return self.read(self.features[things]) * (1 + scale) + shift

    def log_size(self, totals: Tensor) -> Tensor:
        return (totals / self.mean_total + 0.1).log()

    def loss(self, embeddings: Tensor, things: Tensor, amounts: Tensor) -> Tensor:
        """How badly the embeddings tell the `amounts` [B, things] and their sum."""
        totals = amounts.sum(dim=1)
        logits = (embeddings @ self.write(self.features[things]).T).float()
        mix = F.kl_div(logits.log_softmax(dim=1), amounts / totals[:, None].clamp(min=1e-9), reduction="batchmean")
        return mix + F.mse_loss(self.size(embeddings)[:, 0].float(), self.log_size(totals))


class Regions(nn.Module):
    """A batch has each unit's `middles` float64 [B, 2] and `areas` [B] as logarithms, and for the source number s:

    things.s, amounts.s [B, M] and places.s [B, M, 2]: its tokens, with amounts of 0 for padding.
    all_things.s [T] and all_amounts.s [B, T]: everything that the batch's units hold.
    shown.s [B, M]: optional, the tokens that are not hidden.
    """

    coders: Any

    def __init__(self, config: RegionConfig, vocabularies: Sequence[Vocabulary], frame: Frame) -> None:
        super().__init__()
        if config.block.needs_grid or config.block.mixer in ("cross", "deformable"):
            raise ValueError("a unit's tokens form no grid and have no context, so choose another mixer")
        self.config, self.frame = config, frame
        self.coders = nn.ModuleList(SourceCoder(each, config.width) for each in vocabularies)
        self.place = nn.Linear(SPHERE_WIDTH + 1, config.width)
        self.blocks = nn.ModuleList(Block(config.block, config.width) for _ in range(config.depth))
        self.area = nn.Linear(config.width, 1)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """The unit's own token [B, width], after it has looked at the others."""
        middles = batch["middles"][:, None]
        own = self.place(torch.cat([sphere_waves(middles) / 2, batch["areas"][:, None, None]], dim=-1))
        sets = [self.frame.tokens(Kind.REGION, own, middles)]
        for at, coder in enumerate(self.coders):
            amounts = batch[f"amounts.{at}"]
            features = coder.tokens(batch[f"things.{at}"], amounts, batch[f"all_amounts.{at}"].sum(dim=1))
            mask = (amounts > 0) & batch.get(f"shown.{at}", True)
            sets.append(self.frame.tokens(coder.kind, features, batch[f"places.{at}"], mask=mask))
        tokens = TokenSet.concat(sets)
        for block in self.blocks:
            tokens = block(tokens)
        return tokens.features[:, 0]

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        embeddings = self(batch)
        loss = F.mse_loss(self.area(embeddings)[:, 0].float(), batch["areas"])
        for at, coder in enumerate(self.coders):
            loss = loss + coder.loss(embeddings, batch[f"all_things.{at}"], batch[f"all_amounts.{at}"])
        return {"loss": loss}
