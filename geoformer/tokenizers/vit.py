"""A timm vision Transformer after its patch embedding, for grids of any shape."""

from dataclasses import replace
from typing import Any

import timm
import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from geoformer.tokens import TokenSet


def create_vit(name: str, pretrained: bool, bands: int = 3) -> Any:
    """Only from timm's own table: a hub id could name any configuration."""
    if ":" in name or not timm.is_model(name):
        raise ValueError(f"{name} is not a timm model")
    vit = timm.create_model(name, pretrained=pretrained, num_classes=0, in_chans=bands)
    if (
        type(vit) is not VisionTransformer
        or type(vit.patch_embed) is not timm.layers.PatchEmbed
        or vit.pos_embed is None
    ):
        raise ValueError(f"{name} is not a plain ViT, as vit_tiny_patch16_224 and vit_small_patch14_dinov2 are")
    return vit


class VitTower(nn.Module):
    """The first `depth` blocks of `vit`, with its class tokens and its table of positions."""

    def __init__(self, vit: Any, depth: int | None) -> None:
        super().__init__()
        if depth and depth > len(vit.blocks):
            raise ValueError(f"the backbone has {len(vit.blocks)} blocks, not {depth}")
        self.first_norm, self.blocks = vit.norm_pre, vit.blocks[:depth]
        self.norm = vit.fc_norm if isinstance(vit.norm, nn.Identity) else vit.norm
        self.grid = list(vit.patch_embed.grid_size)
        table, placed = vit.pos_embed.detach(), 0 if vit.no_embed_class else vit.num_prefix_tokens
        prefix = torch.cat(
            [table[:, :0], *(each for each in (vit.cls_token, vit.reg_token) if each is not None)], dim=1
        )
        self.prefix = nn.Parameter(prefix.detach() + (table[:, :placed] if placed else 0))
        self.table: Tensor
        self.register_buffer("table", table[:, placed:].clone())

    def place(self, patches: TokenSet) -> TokenSet:
        """The patches of a grid, with their positions added."""
        table = resample_abs_pos_embed(self.table, list(patches.grid or ()), self.grid, num_prefix_tokens=0)
        return replace(patches, features=patches.features + table)

    def forward(self, patches: TokenSet) -> tuple[TokenSet, Tensor]:
        """The patches in the light of one another, and the class token [B, D], or their mean if there is none."""
        tokens = torch.cat([self.prefix.expand(len(patches.features), -1, -1), patches.features], dim=1)
        tokens, count = self.norm(self.blocks(self.first_norm(tokens))), self.prefix.shape[1]
        return replace(patches, features=tokens[:, count:]), tokens[:, 0] if count else tokens.mean(dim=1)
