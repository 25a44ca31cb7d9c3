"""Numbers, places and times as sines and cosines of many lengths."""

import math

import torch
from torch import Tensor

EARTH_RADIUS = 6_371_008.8
DAY, WEEK = 86_400, 604_800
_SPHERE_SCALES, _DAY_HARMONICS = 12, 4
SPHERE_WIDTH, DAY_WIDTH = 6 * _SPHERE_SCALES, 2 * _DAY_HARMONICS
CYCLES_WIDTH = DAY_WIDTH + 3


def spread(scales: tuple[float, float], count: int) -> Tensor:
    """From the first scale to the second, in equal ratios."""
    return torch.logspace(math.log10(scales[0]), math.log10(scales[1]), count, device="cpu")


def waves(values: Tensor, scales: tuple[float, float], count: int) -> Tensor:
    """`values` [..., A] as sines and cosines [..., 2 x A x count], with half periods that span `scales`."""
    angles = (values[..., None] * (math.pi / spread(scales, count)).to(values.device)).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def on_sphere(places: Tensor) -> Tensor:
    """Longitudes and latitudes [..., 2] as unit vectors [..., 3], which know no seam and no pole."""
    lon, lat = places.deg2rad().unbind(-1)
    return torch.stack([lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()], dim=-1)


def sphere_waves(places: Tensor) -> Tensor:
    """float64 longitudes and latitudes [..., 2] as [..., SPHERE_WIDTH], from 100 m to the whole Earth."""
    rates = (EARTH_RADIUS / 2 / spread((100, 2 * EARTH_RADIUS), _SPHERE_SCALES)).to(places)
    # Only the whole turns need float64, whose sines are slow.
    angles = (on_sphere(places)[..., None] * rates).frac_().flatten(-2).float().mul_(math.tau)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def day_waves(seconds: Tensor) -> Tensor:
    """float64 clock times since 1970 as [..., DAY_WIDTH]."""
    angles = (seconds % DAY).float()[..., None] * (torch.arange(1, _DAY_HARMONICS + 1) * math.tau / DAY).to(
        seconds.device
    )
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def is_weekend(seconds: Tensor) -> Tensor:
    """Saturday or Sunday. 1970 began on a Thursday."""
    return (seconds // DAY + 3) % 7 >= 5


def cycle_waves(seconds: Tensor) -> Tensor:
    """`day_waves` with the week, as [..., CYCLES_WIDTH]. An unknown time, NaN, gives zeros."""
    week = (seconds % WEEK).float() * (math.tau / WEEK)
    weekly = torch.stack([week.sin(), week.cos(), (2.0 * is_weekend(seconds) - 1) * seconds.isfinite()], dim=-1)
    return torch.cat([day_waves(seconds), weekly], dim=-1).nan_to_num()
