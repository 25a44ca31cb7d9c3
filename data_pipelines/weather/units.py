"""The spellings of units in weather files."""

import re
from typing import NamedTuple

GRAVITY = 9.80665


class Unit(NamedTuple):
    """A value in this unit, times `scale`, plus `offset`, is in `base`."""

    base: str
    scale: float = 1.0
    offset: float = 0.0


_SPELLINGS = {
    "pa pascal pascals n/m2 nm-2": Unit("Pa"),
    "hpa hectopascal hectopascals mb mbar millibar millibars": Unit("Pa", 100),
    "kpa": Unit("Pa", 1000),
    "k kelvin kelvins degk degreek degreesk degreeskelvin": Unit("K"),
    "c °c degc degreec degreesc celsius degreecelsius degreescelsius": Unit("K", 1, 273.15),
    "f °f degf degreef degreesf fahrenheit": Unit("K", 5 / 9, 273.15 - 32 * 5 / 9),
    "m gpm meter meters metre metres geopotentialmeters geopotentialmetres mofwaterequivalent": Unit("m"),
    "dam gpdm": Unit("m", 10),
    "mm": Unit("m", 1e-3),
    "kgm-2 kg/m2": Unit("kg m-2"),
    "m2s-2 m2/s2 jkg-1 j/kg": Unit("m2 s-2"),
    "ms-1 m/s m/sec meters/second": Unit("m s-1"),
    "knot knots kt kts": Unit("m s-1", 1852 / 3600),
    "km/h kmh-1": Unit("m s-1", 1 / 3.6),
    "s-1 1/s /s": Unit("s-1"),
    "pas-1 pa/s pascal/s pascals/s": Unit("Pa s-1"),
    "1 kgkg-1 kg/kg (0-1) 0-1 fraction proportion": Unit("1"),
    "gkg-1 g/kg": Unit("1", 1e-3),
    "% percent": Unit("1", 0.01),
}
_UNITS = {spelling: unit for spellings, unit in _SPELLINGS.items() for spelling in spellings.split()}


def parse_unit(text: str) -> Unit:
    """A unit that is not known here is its own base."""
    return _UNITS.get(re.sub(r"[\s*^_.]", "", text.lower()), Unit(text.replace("**", "").strip()))
