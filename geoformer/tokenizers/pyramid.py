"""Images as patch tokens at several scales, from a timm backbone."""

from itertools import islice
from typing import Any

import timm
from torch import Tensor, nn

from geoformer.tokenizers.patches import patch_tokens
from geoformer.tokens import TokenSet

STRIDES = (4, 8, 16)
_STEM_PARAMETERS = 3  # a convolution's weights, and its norm's scale and offset


class PyramidTokenizer(nn.Module):
    """One token set for each of `STRIDES`, with `widths` features. The backbone's deeper stages are left out."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        # A plain name only: timm takes other spellings for places to fetch a model from.
        if ":" in backbone or not timm.is_model(backbone):
            raise ValueError(f"{backbone!r} is not the name of a timm model")
        model: Any = timm.create_model(backbone, pretrained=pretrained, features_only=True, out_indices=(-4, -3, -2))
        if tuple(model.feature_info.reduction()) != STRIDES:
            raise ValueError(f"{backbone} has no stages at strides {STRIDES}")
        # The first layer's edge filters serve any imagery, and its gradients are the dearest.
        for parameter in islice(model.parameters(), _STEM_PARAMETERS if pretrained else 0):
            parameter.requires_grad_(False)
        self.backbone = model
        self.widths: list[int] = model.feature_info.channels()

    def forward(self, pixels: Tensor, resolution: float) -> list[TokenSet]:
        """`pixels` [B, 3, H, W] of `resolution` metres are normalised, and their sides divide by 16."""
        return [
            patch_tokens(level.flatten(2).transpose(1, 2), tuple(level.shape[2:]), stride * resolution)
            for level, stride in zip(self.backbone(pixels), STRIDES, strict=True)
        ]
