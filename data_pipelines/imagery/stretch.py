"""From physical values to the 8-bit picture that image models were trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Reflectances in red, green and blue: of the darkest ground, such as forest; and the most that haze adds.
_DARK_GROUND, _MOST_HAZE = (0.02, 0.03, 0.015), 0.15
# Without a least range, a scene of nothing but forest would be blown up into noise.
_LEAST_REFLECTANCE_RANGE = 0.22
_GAMMA = 0.75


@dataclass(frozen=True)
class Stretch:
    """Black is `lows` in red, green and blue, which takes off haze. White is `span` above it, which keeps colours."""

    lows: tuple[float, ...]
    span: float

    @classmethod
    def fit(cls, samples: NDArray[np.floating], is_reflectance: bool) -> Stretch:
        """From physical values [3, N]."""
        lows, highs = np.percentile(samples, [0.5, 98], axis=1)
        if is_reflectance:
            lows = np.clip(lows - _DARK_GROUND, 0, _MOST_HAZE)
            highs = np.maximum(highs, lows + _LEAST_REFLECTANCE_RANGE)
        return cls(tuple(lows.tolist()), float((highs - lows).max()) or 1.0)

    def apply(self, values: NDArray[np.float32]) -> NDArray[np.uint8]:
        """[3, H, W] to display values. Overwrites `values`."""
        values -= np.array(self.lows, np.float32)[:, None, None]
        values /= self.span
        np.power(values.clip(0, 1, out=values), _GAMMA, out=values)
        values *= 255
        return values.round(out=values).astype(np.uint8)

    def resembles(self, other: Stretch) -> bool:
        """Whether the two give much the same picture."""
        return np.allclose([*self.lows, self.span], [*other.lows, other.span], rtol=0, atol=0.2 * self.span)
