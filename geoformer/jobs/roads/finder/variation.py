"""Changes to pictures [B, 3, H, W] of values 0 to 255, so that the finder also serves other cameras and seasons."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

_BLOT_PIXELS = 16
_COVERED_SHARE, _SHADED_SHARE = 0.5, 0.3  # of pictures


def recoloured(pictures: Tensor, random: np.random.Generator) -> Tensor:
    """As if in other light, from a coarser camera or in one band."""
    count = len(pictures)

    def each(values: np.ndarray) -> Tensor:
        return pictures.new_tensor(values)[:, None, None, None]

    grey = random.dirichlet([4, 6, 2], (count, 1))
    saturation = random.uniform(0.6, 1.4, (count, 1, 1)) * (random.random((count, 1, 1)) > 0.15)
    mix = grey + saturation * (np.eye(3) - grey + random.normal(0, 0.05, (count, 3, 3)))
    pictures = (pictures.new_tensor(mix / 255) @ pictures.flatten(2)).view(pictures.shape).clamp_(1e-3, 1)
    gamma, contrast = (each(np.exp(random.uniform(-most, most, count))) for most in (0.35, 0.3))
    pictures = pictures.pow_(gamma).sub_(0.4).mul_(contrast)
    # Dark asphalt on pale ground.
    pictures += each(random.random(count) < 0.06) * (0.2 - 2 * pictures.mean(dim=1, keepdim=True))
    if blurred := np.flatnonzero(random.random(count) < 0.12).tolist():
        scale = random.uniform(0.45, 0.7)
        coarse = F.interpolate(pictures[blurred], scale_factor=scale, mode="bilinear", antialias=True)
        pictures[blurred] = F.interpolate(coarse, pictures.shape[2:], mode="bilinear")
    return pictures.add_(each(random.uniform(0.3, 0.5, count))).clamp_(0, 1).mul_(255)


def occluded(pictures: Tensor, is_off_road: Tensor, random: np.random.Generator) -> Tensor:
    """With shadows, and blots of the next picture's ground, which teach that a road goes on beneath them."""
    cover = _blots(pictures, _COVERED_SHARE, random) * is_off_road.roll(1, dims=0)
    return pictures.lerp(pictures.roll(1, dims=0), cover) * (1 - 0.6 * _blots(pictures, _SHADED_SHARE, random))


def _blots(pictures: Tensor, share: float, random: np.random.Generator) -> Tensor:
    """[B, 1, H, W] from 0 to 1, on a `share` of the pictures."""
    count, _, height, width = pictures.shape
    noise = random.normal(size=(count, 1, height // _BLOT_PIXELS, width // _BLOT_PIXELS))
    noise -= random.uniform(0.7, 1.5, (count, 1, 1, 1))
    noise *= random.random((count, 1, 1, 1)) < share
    return F.interpolate(pictures.new_tensor(4 * noise), (height, width), mode="bilinear").clamp_(0, 1)
