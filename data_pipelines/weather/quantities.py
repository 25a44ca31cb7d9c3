"""What a variable means, whatever its producer calls it. Our names are ECMWF's short ones."""

import math
import re
from dataclasses import dataclass, field

from data_pipelines.weather.units import GRAVITY, Unit, parse_unit


@dataclass(frozen=True)
class Quantity:
    """Values are in `units`, and on Earth within `limits`. `factors` convert from other base units.

    `aloft` is true if it may be on pressure levels, and `signs` are its signs when north and south are swapped, and
    when east and west are while time runs backwards.
    """

    name: str
    units: str = ""
    limits: tuple[float, float] = (-math.inf, math.inf)
    aliases: str = ""
    aloft: bool = True
    non_negative: bool = False
    accumulated: bool = False
    signs: tuple[int, int] = (1, 1)
    factors: dict[str, float] = field(default_factory=dict)

    def limits_at(self, level: float | None) -> tuple[float, float]:
        """A pressure level's rough height tells geopotential from geopotential height."""
        if self.name != "z" or level is None:
            return self.limits
        height = 7400 * math.log(1013 / level)
        return (0.7 * height - 1500) * GRAVITY, (1.2 * height + 1000) * GRAVITY

    def unit_of(self, name: str, stated: str) -> Unit:
        """How the variable `name` with `stated` units converts to ours. Its base is not ours if it cannot."""
        unit = parse_unit(stated or ("m" if _plain(name) in _HEIGHTS.split() else self.units))
        factor = self.factors.get(unit.base)
        return Unit(self.units, unit.scale * factor) if factor else unit


_HEIGHTS = "gh hgt zg geopotential_height orog orography surface_altitude hgt_sfc hgt_surface"
_HEIGHT, _WIND, _WARMTH = {"m": GRAVITY}, (-300, 300), (130, 380)
_PRESSURE = "slp psl prmsl mslp mean_sea_level_pressure air_pressure_at_mean_sea_level air_pressure_at_sea_level"
_QUANTITIES = (
    Quantity("z", "m2 s-2", aliases="geopotential gh hgt zg geopotential_height", factors=_HEIGHT),
    Quantity("t", "K", _WARMTH, "temperature air_temperature ta air tmp temp"),
    Quantity("u", "m s-1", _WIND, "u_component_of_wind eastward_wind ua uwnd ugrd u_grd"),
    Quantity("v", "m s-1", _WIND, "v_component_of_wind northward_wind va vwnd vgrd v_grd", signs=(-1, -1)),
    Quantity(
        "w",
        "Pa s-1",
        (-200, 200),
        "vertical_velocity lagrangian_tendency_of_air_pressure omega wap vvel v_vel",
        signs=(1, -1),
    ),
    Quantity("q", "1", (-0.01, 0.1), "specific_humidity hus shum spfh spf_h", non_negative=True),
    Quantity("r", "1", (-0.3, 2.5), "relative_humidity hur rhum rh r_h", non_negative=True),
    Quantity("vo", "s-1", (-0.1, 0.1), "vorticity relative_vorticity atmosphere_relative_vorticity", signs=(-1, 1)),
    Quantity("msl", "Pa", (80_000, 115_000), f"{_PRESSURE} sea_level_pressure pressure_reduced_to_msl", False),
    Quantity("sp", "Pa", (25_000, 115_000), "surface_pressure surface_air_pressure ps pres_sfc pres_surface", False),
    Quantity("t2m", "K", _WARMTH, "2t 2m_temperature 2_metre_temperature tas tmp_2maboveground", False),
    Quantity("d2m", "K", _WARMTH, "2d 2m_dewpoint_temperature dpt_2maboveground", False),
    Quantity("u10", "m s-1", _WIND, "10u 10m_u_component_of_wind uas ugrd_10maboveground", False),
    Quantity("v10", "m s-1", _WIND, "10v 10m_v_component_of_wind vas vgrd_10maboveground", False, signs=(-1, -1)),
    Quantity("sst", "K", (200, 325), "sea_surface_temperature tos", False),
    Quantity("tcwv", "kg m-2", (-2, 200), "total_column_water_vapour prw pwat pr_wtr", aloft=False, non_negative=True),
    Quantity(
        "tp",
        "m",
        (-0.01, 5),
        "total_precipitation precipitation_amount apcp",
        aloft=False,
        non_negative=True,
        accumulated=True,
        factors={"kg m-2": 1e-3},
    ),
    Quantity("pr", "kg m-2 s-1", aliases="precipitation_flux prate tprate mtpr", aloft=False, non_negative=True),
    Quantity("lsm", "1", (-0.1, 1.1), "land_sea_mask land_binary_mask land_area_fraction land sftlf", False),
    Quantity(
        "orog",
        "m2 s-2",
        (-12_000 * GRAVITY, 9000 * GRAVITY),
        "orography geopotential_at_surface surface_geopotential surface_altitude hgt_sfc hgt_surface",
        False,
        factors=_HEIGHT,
    ),
)
_BY_ALIAS = {alias: each for each in _QUANTITIES for alias in (each.name, *each.aliases.split())}
_AT_HEIGHT = {("t", 2.0): "t2m", ("u", 10.0): "u10", ("v", 10.0): "v10"}
# What NCL, wgrib2 and THREDDS add to a GRIB name, and the period in WeatherBench's names.
_DECORATION = re.compile(r"_(\d+|gds\d+)(?=_(isbl|sfc|msl)$)|_(isbl|prl|isobaric|meansealevel|p0_l10[01]_\w+|\d+hr)$")
_WITH_LEVEL = re.compile(r"([a-z_]+?)_?(50|[1-9][05]0|925|1000)(hpa|mb)?")


def quantity_named(name: str, height: float | None = None) -> Quantity:
    """One that we do not know has no limits, and goes by its name. `height` is metres above the ground."""
    plain = _plain(name)
    known = _BY_ALIAS.get(plain) or _BY_ALIAS.get(plain.removesuffix("_msl"))
    if known and height is not None and known.aloft:
        return quantity_named(_AT_HEIGHT.get((known.name, height), f"{known.name}_{height:g}m"))
    return known or Quantity(name.lower())


def level_in_name(name: str) -> tuple[Quantity, float] | None:
    """As in z500 or t_850. ERA5's u100 and v100 are 100 m above the ground."""
    match = _WITH_LEVEL.fullmatch(name.lower())
    if match and name.lower() not in ("u100", "v100") and (known := _BY_ALIAS.get(match[1])) and known.aloft:
        return known, float(match[2])
    return None


def _plain(name: str) -> str:
    return _DECORATION.sub("", re.sub(r"[\s-]+", "_", name.strip().lower()))
