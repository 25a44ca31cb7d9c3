"""GPS points, stays and check-ins as tokens."""

import torch
from torch import Tensor

from geoformer.tokenizers.ground import Frame
from geoformer.tokens import Kind, TokenSet
from geoformer.waves import CYCLES_WIDTH, SPHERE_WIDTH, cycle_waves, sphere_waves

POINT = ["lon", "lat", "clock", "speed", "heading", "stay"]
TRACK_WIDTH = SPHERE_WIDTH + CYCLES_WIDTH + 5


def track_tokens(points: Tensor, frame: Frame, mask: Tensor | None = None) -> TokenSet:
    """Tokens of TRACK_WIDTH features.

    `points` are float64 [B, N, POINT]: longitude, latitude, clock seconds since 1970, metres a second, heading in
    degrees from north, and the seconds that a stay lasts. All but the first two may be NaN.
    """
    places, seconds = points[..., :2], points[..., 2]
    speed, heading, stay = points[..., 3:].float().unbind(-1)
    motion = [speed.isfinite().float(), speed.log1p(), heading.deg2rad().sin(), heading.deg2rad().cos()]
    rest = torch.stack([*motion, (stay / 600).log1p()], dim=-1).nan_to_num()
    features = torch.cat([sphere_waves(places), cycle_waves(seconds), rest], dim=-1)
    return frame.tokens(Kind.TRACK, features, places, seconds, mask)
