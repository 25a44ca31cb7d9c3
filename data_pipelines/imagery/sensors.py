"""What bands are called, and which sensor has which."""

import re
from dataclasses import dataclass
from functools import lru_cache

from data_pipelines.errors import InputError

_ALIASES = {
    **{"r": "red", "g": "green", "b": "blue", "n": "nir", "grey": "gray", "panchromatic": "pan"},
    **{"nearinfrared": "nir", "nearir": "nir", "infrared": "nir", "nir1": "nir", "swir16": "swir1", "swir22": "swir2"},
}
COMMON_NAMES = frozenset(
    "coastal blue green yellow red rededge rededge1 rededge2 rededge3 nir nir2 vapour cirrus swir1 swir2 "  # noqa: SIM905
    "thermal thermal2 pan gray alpha other".split()
)
CENTRES = {
    **{"coastal": 0.443, "blue": 0.49, "green": 0.56, "pan": 0.59, "gray": 0.59, "yellow": 0.605, "red": 0.665},
    **{"rededge1": 0.705, "rededge": 0.72, "rededge2": 0.74, "rededge3": 0.783, "nir": 0.842, "nir2": 0.865},
    **{"vapour": 0.945, "cirrus": 1.375, "swir1": 1.61, "swir2": 2.19, "thermal": 10.9, "thermal2": 12.0},
}
"""Each band's usual wavelength in micrometres."""
# Centres in micrometres that count as each colour.
_WAVELENGTHS = {"blue": (0.455, 0.51), "green": (0.535, 0.58), "red": (0.625, 0.685), "nir": (0.77, 0.88)}


@dataclass(frozen=True)
class Sensor:
    """`names` gives each band code its common name; `stacks` are the band orders of its usual multi-band files."""

    names: dict[str, str]
    stacks: tuple[tuple[str, ...], ...]

    def stack(self, count: int) -> list[str] | None:
        """The common names of the bands in a file of `count` bands."""
        return next(([self.names[code] for code in codes] for codes in self.stacks if len(codes) == count), None)


def _sensor(bands: str, *stacks: str) -> Sensor:
    """`bands` are common names, each the next of B1, B2... unless it is written code=name."""
    pairs = [band.split("=") if "=" in band else (number, band) for number, band in enumerate(bands.split(), start=1)]
    names = {f"b{code}": name for code, name in pairs}
    return Sensor(names, (tuple(names), *(tuple(f"b{code}" for code in stack.split()) for stack in stacks)))


_THEMATIC_MAPPER = "blue green red nir swir1 thermal swir2"
_LAND_IMAGER = _sensor(
    "coastal blue green red nir swir1 swir2 pan cirrus thermal thermal2", "1 2 3 4 5 6 7", "2 3 4 5 6 7"
)
SENSORS = {
    "sentinel2": _sensor(
        "coastal blue green red rededge1 rededge2 rededge3 nir 8a=nir2 9=vapour 10=cirrus 11=swir1 12=swir2",
        "1 2 3 4 5 6 7 8 8a 9 11 12",
        "2 3 4 5 6 7 8 8a 11 12",
        "2 3 4 8",
    ),
    "landsat5": _sensor(_THEMATIC_MAPPER, "1 2 3 4 5 7"),
    "landsat7": _sensor(f"{_THEMATIC_MAPPER} pan", "1 2 3 4 5 6 7", "1 2 3 4 5 7"),
    "landsat8": _LAND_IMAGER,
    "landsat9": _LAND_IMAGER,
    "naip": _sensor("red green blue nir", "1 2 3"),
    "planetscope": _sensor("coastal blue other green yellow red rededge nir", "2 4 6 8"),
    "worldview": _sensor("coastal blue green yellow red rededge nir nir2", "2 3 5 7"),
}
_SENSOR_IN_NAME = {
    "sentinel2": r"sentinel.?2|s2[a-d]?|t\d\d[a-z]{3}_\d{8}t\d{6}|hls\.s30",
    "landsat5": r"lt0[45]|lt[45]\d{13}\w*|l[45]|landsat.?[45]",
    "landsat7": r"le07|le7\d{13}\w*|l7|landsat.?7",
    "landsat8": r"l[co]0[89]|lc8\d{13}\w*|l[89]|landsat.?[89]|hls\.l30",
}


def sensor_named(name: str) -> str:
    """The key in `SENSORS` of a sensor as a user may spell it."""
    if (key := _squeezed(name)) not in SENSORS:
        raise InputError(f"unknown sensor {name!r}; choose from {', '.join(SENSORS)}")
    return key


def sensor_in(text: str) -> str | None:
    """The satellite that a file name or metadata value mentions."""
    mentions = (
        key for key, word in _SENSOR_IN_NAME.items() if re.search(rf"(?<![a-z\d])({word})(?![a-z\d])", text.lower())
    )
    return next(mentions, None)


def band_code(label: str) -> str | None:
    """`b4` for B04, SR_B4 or Band 4."""
    match = re.fullmatch(r"(?:sr|st|toa)?b(?:and)?0?(\d{1,2}a?)", _squeezed(label))
    return match and f"b{match[1]}"


def common_name(label: str, sensor: str | None = None) -> str | None:
    """`red` for Red, R, "Band 3 (red)" or the sensor's code for it."""
    if (name := _ALIASES.get(_squeezed(label), _squeezed(label))) in COMMON_NAMES:
        return name
    if sensor and (code := band_code(label)):
        return SENSORS[sensor].names.get(code)
    words = re.findall(r"\b(red(?!.?edge)|green|blue|nir)\b", label.lower().replace("_", " "))
    return words[0] if len(words) == 1 else None


def name_by_wavelength(wavelength: float) -> str:
    """The colour of a band centred on `wavelength`, in micrometres or nanometres."""
    micrometres = wavelength / 1000 if wavelength > 100 else wavelength
    return next((name for name, (low, high) in _WAVELENGTHS.items() if low <= micrometres <= high), "other")


@lru_cache(maxsize=256)
def _squeezed(label: str) -> str:
    return re.sub(r"[\W_]", "", label.lower())
