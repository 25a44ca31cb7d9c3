"""The frame in which POIs, tracks and sensors share their coordinates."""

from dataclasses import dataclass

import torch
from torch import Tensor

from geoformer.tokens import Axis, Kind, TokenSet
from geoformer.waves import EARTH_RADIUS, on_sphere


@dataclass(frozen=True)
class Frame:
    """Metres east and north of a centre, in the azimuthal equidistant projection, and seconds from a time."""

    lon: float = 0.0
    lat: float = 0.0
    seconds: float = 0.0

    @classmethod
    def around(cls, places: Tensor, seconds: float = 0.0) -> Frame:
        """Centred on longitudes and latitudes [..., 2]."""
        x, y, z = on_sphere(places.reshape(-1, 2)).mean(dim=0)
        return cls(y.atan2(x).rad2deg().item(), z.atan2(x.hypot(y)).rad2deg().item(), seconds)

    def metres(self, places: Tensor) -> Tensor:
        """East and north [..., 2] of float64 longitudes and latitudes [..., 2]."""
        directions = places.new_tensor([[self.lon + 90, 0], [self.lon, self.lat + 90], [self.lon, self.lat]])
        flat, up = (on_sphere(places) @ on_sphere(directions).T).split(2, dim=-1)
        sine = flat.norm(dim=-1, keepdim=True).clamp(min=1e-15)
        return flat * (EARTH_RADIUS * sine.atan2(up) / sine)

    def tokens(
        self, kind: Kind, features: Tensor, places: Tensor, seconds: Tensor | None = None, mask: Tensor | None = None
    ) -> TokenSet:
        """At `places` [B, N, 2]. Tokens with no time stand at the frame's."""
        unit = f"m from {self.lon}, {self.lat}"  # so that sets from different frames cannot be joined
        axes = (Axis("east", unit), Axis("north", unit), Axis("time", "s", self.seconds))
        times = places.new_full(places.shape[:2], torch.nan) if seconds is None else seconds
        positions = torch.cat([self.metres(places), times.nan_to_num(self.seconds)[..., None]], dim=-1)
        return TokenSet.of(kind, features, positions, axes, mask)
