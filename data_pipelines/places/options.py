"""What a file of places does not say about itself, and the column names that are understood without being told."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from zoneinfo import ZoneInfo

from data_pipelines.errors import InputError

CHINESE_SYSTEMS = {"gcj02": "GCJ-02", "bd09": "BD-09", "bd09ll": "BD-09"}
USUAL_NAMES = {
    "lon": ("lon", "longitude", "lng", "long", "经度", "x", "xcoord", "point_x", "easting"),
    "lat": ("lat", "latitude", "纬度", "y", "ycoord", "point_y", "northing"),
    "geometry": ("geometry", "wkt", "geom", "the_geom"),
    "name": ("name", "names.primary", "poi_name", "venue_name", "title", "名称"),
    "category": (
        *("category", "categories.primary", "taxonomy.primary", "basic_category", "venue_category", "category_name"),
        *("fclass", "amenity", "type", "class", "tag", "kind", "类型", "类别"),
    ),
    "time": ("time", "timestamp", "datetime", "utc_time", "utc_timestamp", "local_time", "gps_time", "date", "时间"),
    "track": (
        *("track_id", "trip_id", "trajectory_id", "traj_id", "track", "trip", "trajectory"),
        *("vehicle_id", "taxi_id", "device_id", "mmsi", "user_id", "id"),
    ),
    "polyline": ("polyline",),
    "user": ("user_id", "user", "uid"),
    "venue": ("venue_id", "poi_id", "place_id", "location_id", "venue", "poi", "place"),
    "trip": ("trajectory_id", "trip_id", "traj_id"),
    "split": ("split",),
    "sensor": ("sensor_id", "sensor", "station_id", "station", "detector_id", "detector"),
    "value": ("value", "speed", "flow", "count", "volume", "trips"),
    "unit": ("unit", "unit_id", "region_id", "region", "zone_id", "geoid", "id"),
    "origin": ("origin", "origin_id", "from"),
    "destination": ("destination", "destination_id", "to"),
}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """docs/places-files.md describes these. `columns` maps roles, the keys of USUAL_NAMES, to column names."""

    columns: dict[str, str] = field(default_factory=dict)
    crs: str | None = None
    encoding: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if others := self.columns.keys() - USUAL_NAMES:
            raise InputError(f"{self.spelt('columns')}: {min(others)} is not one of {', '.join(USUAL_NAMES)}")
        if self.date_order not in (None, "day-first", "month-first"):
            raise InputError(f"{self.spelt('date_order')} is day-first or month-first, not {self.date_order}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"{self.spelt('encoding')}: {self.encoding} is unknown; try gbk, cp1252 or utf-16"
            ) from None
        try:
            ZoneInfo(self.timezone or "UTC")
        except KeyError, ValueError, OSError:
            raise InputError(f"{self.spelt('timezone')}: {self.timezone} is not a name such as Europe/Lisbon") from None

    @classmethod
    def of(cls, columns: Mapping[str, str] | Sequence[str] | None = None, **others: Any) -> TableOptions:
        """`columns` may also be words such as `lon=Easting`."""
        words = [columns] if isinstance(columns, str) else columns or {}
        pairs = words.items() if isinstance(words, Mapping) else (word.partition("=")[::2] for word in words)
        return cls(columns={role.strip().lower(): name for role, name in pairs}, **others)

    @property
    def unshifted(self) -> TableOptions:
        """For boundaries and labels, which do not come from the web map that the POIs do."""
        return replace(self, crs=unshifted_crs(self.crs))

    def spelt(self, option: str, value: str | None = None) -> str:
        """One of the fields, as the user would give it, for messages."""
        flag = "--column" if option == "columns" else f"--{option.replace('_', '-')}"
        return f"{flag} {value}" if value else flag

    def naming(self, role: str) -> str:
        """How the user would name a role's column."""
        return self.spelt("columns", f"{role}=NAME")

    @property
    def swap_advice(self) -> str:
        both = " ".join(map(self.naming, ("lon", "lat")))
        return f"longitude and latitude seem swapped; name the right columns with {both}"

    def names(self, *roles: str) -> list[str]:
        """The column names that may play these roles."""
        return [
            name for role in roles for name in ([self.columns[role]] if role in self.columns else USUAL_NAMES[role])
        ]


def chinese_system(crs: str | None) -> str | None:
    """GCJ-02 or BD-09, if `crs` is a spelling of one."""
    return CHINESE_SYSTEMS.get("".join(filter(str.isalnum, str(crs))).lower())


def unshifted_crs(crs: str | None) -> str | None:
    """For what is given beside POIs. A Chinese web map's system is theirs alone."""
    return None if chinese_system(crs) else crs
