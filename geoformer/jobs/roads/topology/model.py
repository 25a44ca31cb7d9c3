"""A Transformer over the vertices around one place in a network."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.patches import GROUND_AXES, PatchTokenizer
from geoformer.tokens import Kind, TokenSet

VERTICES, FEATURES = 48, 26
PROFILE = 7
"""Samples of the evidence from the asking vertex to another; the last is on that other."""
VIEW_PIXELS, VIEW_METRES, VIEW_AHEAD = 24, (2.0, 6.0), (10.0, 36.0)
"""The evidence is also seen in two squares that lie ahead of the asking vertex."""

_PATCH, _LAYERS, _VIEW_WIDTH = 3, 4, 32
_SCALES = (10.0, 200.0)


def _default_blocks() -> list[BlockConfig]:
    near = BlockConfig("self", "alibi", scales=_SCALES)
    return [near, BlockConfig("deformable"), BlockConfig("self", "rope", scales=_SCALES), near]


@dataclass(frozen=True)
class TopologyConfig:
    width: int = 64
    blocks: list[BlockConfig] = field(default_factory=_default_blocks)


class RoadTopology(nn.Module):
    """Says which vertices are on real roads, and to which of them the first should be joined, if to any."""

    def __init__(self, config: TopologyConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.embed = nn.Sequential(
            nn.Linear(FEATURES + _LAYERS * (PROFILE + 2), 2 * config.width),
            nn.GELU(),
            nn.Linear(2 * config.width, config.width),
        )
        self.views = nn.ModuleList(
            PatchTokenizer(nn.Sequential(nn.Linear(_LAYERS * _PATCH**2, _VIEW_WIDTH), nn.GELU()), _PATCH)
            for _ in VIEW_METRES
        )
        self.blocks = nn.ModuleList(
            Block(each, config.width, [_VIEW_WIDTH] * len(self.views)) for each in config.blocks
        )
        self.head = nn.Sequential(nn.LayerNorm(config.width), nn.Linear(config.width, 2))

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Logits [B, N] that each vertex is real, and that it is the one to join. The first stands for "none".

        `batch` is from `geoformer.jobs.roads.topology.questions`.
        """
        dtype = next(self.parameters()).dtype
        profiles = _layers(batch["profiles"]).to(dtype)
        profiles = torch.cat([profiles, profiles.amin(3, keepdim=True), profiles.mean(3, keepdim=True)], dim=3)
        features = self.embed(torch.cat([batch["features"].to(dtype), profiles.transpose(1, 2).flatten(2)], dim=2))
        tokens = TokenSet.of(Kind.VERTEX, features, batch["places"], GROUND_AXES, batch["present"])
        context = []
        for view, codes, metres, ahead in zip(
            self.views, batch["views"].unbind(2), VIEW_METRES, VIEW_AHEAD, strict=True
        ):
            context.append(patches := view(_layers(codes).to(dtype), metres))
            patches.coords[..., 0] += ahead
        for block in self.blocks:
            tokens = block(tokens, context)
        real, link = self.head(tokens.features).float().unbind(2)
        return real, link.masked_fill(~batch["joinable"], -1e4)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """`real` and `targets` [B, N] are the truth. Joining any one of the targets is right."""
        real, link = self(batch)
        weights = vote_weights(batch)
        realness = (
            F.binary_cross_entropy_with_logits(real, batch["real"].float(), weights, reduction="sum") / weights.sum()
        )
        joining = (link.logsumexp(1) - link.masked_fill(~batch["targets"], -1e4).logsumexp(1)).mean()
        return {"loss": joining + 2 * realness, "joining": joining, "realness": realness}


def vote_weights(batch: dict[str, Tensor]) -> Tensor:
    """A question says most about the vertices near its own."""
    return batch["present"] * torch.exp(-batch["places"].norm(dim=2) / 25)


def _layers(codes: Tensor) -> Tensor:
    """Codes [B, 3, ...] as roots of probabilities, which brings out faint roads, and where data is missing."""
    values = codes.float()
    return torch.cat([((values - 1).clamp(min=0) / 254).sqrt(), values.amax(1, keepdim=True) == 0], dim=1)
