"""POIs as tokens: what each one is, and where."""

import torch
from torch import Tensor
from torch.nn import functional as F

from geoformer.tokenizers.ground import Frame
from geoformer.tokens import Kind, TokenSet
from geoformer.waves import sphere_waves

_NAME_SHARE = 0.5  # a name is often just a brand


def poi_meanings(categories: Tensor, names: Tensor) -> Tensor:
    """Unit vectors from those of the two texts, either of which may be zero."""
    return F.normalize(categories.float() + _NAME_SHARE * names.float(), dim=-1)


def poi_tokens(categories: Tensor, names: Tensor, places: Tensor, frame: Frame) -> TokenSet:
    """Text vectors [B, N, D] at float64 longitudes and latitudes [B, N, 2], with D + SPHERE_WIDTH features."""
    return frame.tokens(Kind.POI, torch.cat([poi_meanings(categories, names), sphere_waves(places)], dim=-1), places)
