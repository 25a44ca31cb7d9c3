"""The shifted coordinates of Chinese web maps. Their formulas are publicly known but not official."""

from collections.abc import Callable

import numpy as np

from data_pipelines.geodesy import Floats

type Places = tuple[Floats, Floats]

_KRASOVSKY_RADIUS, _KRASOVSKY_E2 = 6_378_245.0, 0.006693421622965943
_BAIDU_RATE = np.pi * 3000 / 180


def to_wgs84(lon: Floats, lat: Floats, system: str) -> Places:
    """From GCJ-02 or BD-09."""
    return _undone(gcj02, *(_undone(bd09, lon, lat) if system == "BD-09" else (lon, lat)))


def gcj02(lon: Floats, lat: Floats) -> Places:
    """From WGS 84. Points outside China's bounding box are not shifted."""
    x, y = lon - 105, lat - 35

    def ripples(along: Floats, *terms: tuple[float, float]) -> Floats:
        return np.sum([2 / 3 * height * np.sin(np.pi * along / length) for height, length in terms], axis=0)

    shared, root = ripples(x, (20, 1 / 6), (20, 1 / 2)), np.sqrt(np.abs(x))
    east = 300 + x + 2 * y + 0.1 * (x * x + x * y + root) + shared + ripples(x, (20, 1), (40, 3), (150, 12), (300, 30))
    north = -100 + 2 * x + 3 * y + 0.2 * (y * y + root) + 0.1 * x * y + shared
    north += ripples(y, (20, 1), (40, 3), (160, 12), (320, 30))
    flattened = 1 - _KRASOVSKY_E2 * np.sin(np.radians(lat)) ** 2
    parallel = _KRASOVSKY_RADIUS / np.sqrt(flattened) * np.cos(np.radians(lat))
    meridian = _KRASOVSKY_RADIUS * (1 - _KRASOVSKY_E2) / flattened**1.5
    inside = (lon > 72.004) & (lon < 137.8347) & (lat > 0.8293) & (lat < 55.8271)
    return lon + inside * np.degrees(east / parallel), lat + inside * np.degrees(north / meridian)


def bd09(lon: Floats, lat: Floats) -> Places:
    """From GCJ-02."""
    radius = np.hypot(lon, lat) + 2e-5 * np.sin(lat * _BAIDU_RATE)
    angle = np.arctan2(lat, lon) + 3e-6 * np.cos(lon * _BAIDU_RATE)
    return radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006


def _undone(shift: Callable[[Floats, Floats], Places], lon: Floats, lat: Floats) -> Places:
    """A shift changes slowly, so taking away what it adds at the last guess is right in three rounds."""
    x, y = lon, lat
    for _ in range(3):
        shifted = shift(x, y)
        x, y = x + lon - shifted[0], y + lat - shifted[1]
    return x, y
