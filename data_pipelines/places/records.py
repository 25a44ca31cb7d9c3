"""Tables, vector files and data frames as one kind of thing, whose columns are asked for by their roles."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj.exceptions import ProjError

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError, some_of
from data_pipelines.geodesy import WGS84, Floats, is_geographic, transformer, wrap
from data_pipelines.places import china
from data_pipelines.places.options import TableOptions, chinese_system
from data_pipelines.places.times import parse_times
from data_pipelines.tables import GAPS, EncodingError, HeaderError, Table, column_key, read_table
from data_pipelines.vectors import PARQUET_SUFFIXES, read_features, read_flat_parquet

type Source = StrPath | pd.DataFrame | Records
type Sources = Source | Sequence[Source]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".jsonl", ".ndjson")
SUFFIXES = (*TABLE_SUFFIXES, *PARQUET_SUFFIXES, ".geojson", ".gpkg", ".shp", ".fgb", ".gpx", ".pbf", ".osm")
_TOTAL = r"((grand)?totals?|sum(me|a)?|gesamt|合计|总计):?"


@dataclass(frozen=True)
class Records:
    """`crs` is the file's own."""

    table: Table
    options: TableOptions
    crs: str | None = None

    @classmethod
    def open(cls, source: Source, roles: Sequence[str], options: TableOptions) -> Records:
        """A table's header is known by a column that plays one of `roles`."""
        if isinstance(source, Records):
            return source
        if isinstance(source, pd.DataFrame):
            return cls.of(name_of(source), source, options)
        path = Path(source)
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return cls.of(str(path), read_flat_parquet(path), options)
        if path.suffix.lower() == ".xls":
            raise InputError(f"{path}: is in Excel's old format; save it as .xlsx")
        try:
            if path.suffix.lower() in TABLE_SUFFIXES:
                return cls(read_table(path, options.names(*roles), options.encoding), options)
            encoding = {"encoding": options.encoding} if options.encoding else {}
            return cls.of(str(path), read_features(path, **encoding), options)
        except EncodingError as error:
            raise InputError(f"{error}, or name its encoding, as in {options.spelt('encoding', 'gbk')}") from None
        except HeaderError as error:
            raise InputError(f"{error}; name yours with {options.naming(roles[0])}") from None

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame, options: TableOptions) -> Records:
        crs = None
        if isinstance(frame, gpd.GeoDataFrame):
            crs = frame.crs and frame.crs.to_wkt()
            frame = pd.DataFrame(frame.drop(columns=frame.geometry.name)).assign(geometry=frame.geometry.array)
        frame = frame.reset_index(
            drop=not frame.index.name and frame.index.dtype.kind != "M", names=frame.index.name or "time"
        )
        titles = {column_key(title): title for title in frame.columns}
        rows = frame[list(titles.values())].set_axis(list(titles), axis="columns").set_axis(frame.index + 1)
        return cls(Table(name, rows, "", {key: str(title) for key, title in titles.items()}), options, crs)

    def find(self, role: str) -> str | None:
        return self.table.find(*self.options.names(role))

    def key(self, role: str) -> str:
        """The column that must play a role."""
        if not (key := self.find(role)):
            raise InputError(
                f"{self.table.name}: has no column {self.options.names(role)[0]}; "
                f"name it with {self.options.naming(role)}. "
                f"Its columns are {some_of(self.table.titles.values() or self.table.rows, 12)}"
            )
        return key

    def texts(self, role: str, is_needed: bool = True) -> pd.Series:
        """Empty for a role that no column plays, if it is neither needed nor named by the user."""
        if is_needed or role in self.options.columns or self.find(role):
            return self.table.texts(self.key(role))
        return pd.Series("", self.table.rows.index, str)

    def times(self) -> pd.Series:
        key = self.key("time")
        cells = self.table.rows[key] if self.table.rows[key].dtype.kind == "M" else self.table.texts(key)
        if key == "time" and self.table.find("date") and cells.dtype == "str" and cells.str.match(r"\d\d?:").any():
            days = self.table.texts("date").str.removesuffix(" 00:00:00")
            cells = (days + " " + cells).mask((days == "") | (cells == ""), "")
        return parse_times(cells, self.table.name, self.options)

    @property
    def has_places(self) -> bool:
        return bool(self.find("geometry") or (self.find("lon") and self.find("lat")))

    def shapes(self) -> np.ndarray:
        """The geometry column, which in a table is WKT."""
        cells = self.table.rows[self.key("geometry")]
        if cells.dtype == "geometry":
            return cells.to_numpy()
        return shapely.from_wkt(cells.to_numpy(object, na_value=None), on_invalid="ignore")

    def places(self) -> tuple[Floats, Floats]:
        """Each row's longitude and latitude in WGS 84, or NaN. Lines and polygons give a point on them."""
        has_columns = self.find("lon") and self.find("lat")
        geometry = self.find("geometry")
        is_layer = geometry and self.table.rows[geometry].dtype == "geometry"
        if geometry and (is_layer or not has_columns) and not self.options.columns.keys() & {"lon", "lat"}:
            points = self.shapes().copy()
            is_other = shapely.get_type_id(points) > 0
            points[is_other] = shapely.point_on_surface(points[is_other])
            points[shapely.is_empty(points)] = None
            return self.to_wgs84(shapely.get_x(points), shapely.get_y(points))
        if not has_columns and chinese_system(self.options.crs) and self.table.find("location"):  # Amap's "lon,lat"
            pairs = self.table.texts("location")
            parts = {role: pairs.str.replace(rest, "", regex=True) for role, rest in (("lon", ",.*"), ("lat", ".*,"))}
            return Records(Table(self.table.name, pd.DataFrame(parts)), self.options).places()
        is_grouped = bool(self.options.crs) and not chinese_system(self.options.crs) and not self._is_geographic()
        x, y = (self.table.numbers(self.key(role), is_grouped, GAPS).to_numpy() for role in ("lon", "lat"))
        if self._ends_in_total(x, y):
            x, y = np.r_[x[:-1], np.nan], np.r_[y[:-1], np.nan]
        return self.to_wgs84(x, y)

    def _ends_in_total(self, x: Floats, y: Floats) -> bool:
        """Whether the last row is a spreadsheet's sum of the others. Near 0, 0 a real place may be that by chance."""
        if len(x) < 3 or not np.allclose([x[-1], y[-1]], [np.nansum(x[:-1]), np.nansum(y[:-1])], rtol=1e-4, atol=0):
            return False
        is_labelled = any(re.fullmatch(_TOTAL, column_key(cell)) for cell in self.table.rows.iloc[-1])
        return is_labelled or abs(x[-1]) > 360 or abs(y[-1]) > 90

    def _is_geographic(self) -> bool:
        try:
            return is_geographic(self.crs or self.options.crs or WGS84)
        except ProjError:
            raise InputError(
                f"{self.options.spelt('crs')}: {self.options.crs} is not a CRS such as EPSG:32632, GCJ-02 or BD-09"
            ) from None

    def to_wgs84(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """From the file's coordinates. Devices write 0, 0 when they have no position, so that becomes NaN."""
        name = self.table.name
        options = self.options
        system = chinese_system(self.options.crs)
        is_missing = np.isnan(x) | np.isnan(y) | ((x == 0) & (y == 0))
        is_degrees = bool(system) or self._is_geographic()
        if not (is_degrees or self.crs) and not ((np.abs(x) > 360) | (np.abs(y) > 90)).any() and not is_missing.all():
            raise InputError(
                f"{name}: seems to be in degrees, and {options.spelt('crs', options.crs)} is not; read it without that"
            )
        if crs := self.crs or (not system and options.crs):
            lon, lat = transformer(crs, WGS84).transform(x, y)
        else:
            lon, lat = x, y
        is_impossible = ~is_missing & ~((np.abs(lon) <= 360) & (np.abs(lat) <= 90))
        # A few are a receiver's codes for "unknown". Many mean that the columns are not what they seem.
        if is_impossible.sum() > 0.1 * (~is_missing).sum():
            if is_degrees and (np.abs(x[is_impossible]) <= 90).all() and (np.abs(y[is_impossible]) <= 360).all():
                raise InputError(f"{name}: has latitudes beyond 90, so {options.swap_advice}")
            at = is_impossible.argmax()
            raise InputError(
                f"{name}: {x[at]:.10g}, {y[at]:.10g} is not a longitude and latitude; "
                f"name its CRS with {options.spelt('crs')}"
            )
        is_missing |= is_impossible
        is_told = options.crs or options.columns.keys() & {"lon", "lat"}
        if is_degrees and not is_told and (~is_missing).any() and (lat[~is_missing] < -62).all():
            confirm = options.spelt("crs", WGS84)
            raise InputError(
                f"{name}: all of it lies in Antarctica, so {options.swap_advice}, or confirm with {confirm}"
            )
        lon, lat = np.where(is_missing, np.nan, wrap(lon)), np.where(is_missing, np.nan, lat)
        return china.to_wgs84(lon, lat, system) if system else (lon, lat)


def name_of(sources: Sources) -> str:
    """For messages."""
    if isinstance(sources, pd.DataFrame):
        return "the data frame"
    if isinstance(sources, Records):
        return sources.table.name
    return os.fspath(sources) if isinstance(sources, str | os.PathLike) else some_of(map(name_of, sources), 2)


def each_source(sources: Sources, suffixes: Collection[str] = SUFFIXES) -> list[Source]:
    """With folders and globs as their files of these kinds."""
    if isinstance(sources, pd.DataFrame | Records):
        return [sources]
    if not isinstance(sources, str | os.PathLike):
        return [each for source in sources for each in each_source(source, suffixes)]
    if (path := Path(sources)).is_file():
        return [path]
    found = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    if files := sorted(file for file in found if file.suffix.lower() in suffixes and not file.name.startswith(".")):
        return list(files)
    raise InputError(f"{path}: {f'holds no {some_of(suffixes, 3)} file' if path.is_dir() else 'no such file'}")
