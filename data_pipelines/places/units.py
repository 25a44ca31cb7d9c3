"""The areas that places are counted into: the user's polygons, H3 cells or squares."""

import re
from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import h3
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import METRES_PER_DEGREE, WGS84, Floats, local_crs, polygons_from_corners, transformer, wrap
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, name_of
from data_pipelines.vectors import read_features

MOST_UNITS = 200_000
_POINTS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Units:
    """Polygons in WGS 84, indexed by text ids, with the user's other columns. `id_title` names the ids' column."""

    layer: gpd.GeoDataFrame
    id_title: str = "unit"

    def __len__(self) -> int:
        return len(self.layer)

    @property
    def ids(self) -> pd.Index:
        return self.layer.index

    @cached_property
    def middles(self) -> Floats:
        """A longitude and latitude in each, [units, 2]."""
        return shapely.get_coordinates(shapely.point_on_surface(self.layer.geometry.to_numpy()))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        shapely.prepare(shapes := self.layer.geometry.to_numpy())
        return shapely.STRtree(shapes)

    def locate(
        self, lon: Floats, lat: Floats, name: str | None = None, options: TableOptions | None = None
    ) -> NDArray[np.intp]:
        """The number of the first unit that holds each point, or -1. Points with a `name` must not all miss."""
        found = np.full(len(lon), -1)
        for start in range(0, len(lon), _POINTS_AT_ONCE):
            x, y = (each[start : start + _POINTS_AT_ONCE] for each in (lon, lat))
            point, unit = self._tree.query(shapely.points(x, y))
            hits = np.flatnonzero(shapely.intersects_xy(self._tree.geometries[unit], x[point], y[point]))
            hits = hits[np.argsort(-unit[hits])]
            found[start + point[hits]] = unit[hits]
        if name and (found < 0).all():
            is_swapped = (self.locate(lat[:_POINTS_AT_ONCE], lon[:_POINTS_AT_ONCE]) >= 0).any()
            cause = f", as {(options or TableOptions()).swap_advice}" if is_swapped else ""
            raise InputError(f"{name}: none lies in any unit{cause}")
        return found

    @classmethod
    def read(cls, source: StrPath | pd.DataFrame, options: TableOptions) -> Units:
        """Ids come from the column of the role `unit`, or else count from 0."""
        name = name_of(source)
        layer = source if isinstance(source, pd.DataFrame) else read_features(source)
        if not isinstance(layer, gpd.GeoDataFrame) or layer.empty or not (shapely.area(layer.geometry.array) > 0).all():
            raise InputError(f"{name}: units must all be polygons")
        if len(layer) > MOST_UNITS:
            raise InputError(f"{name}: has over {MOST_UNITS:,} units")
        records = Records.of(name, layer, options.unshifted)
        key = records.key("unit") if "unit" in options.columns else records.find("unit")
        ids = records.table.texts(key) if key else pd.Series(range(len(layer))).astype(str)
        if ids.duplicated().any():
            raise InputError(
                f"{name}: two units have the id {ids[ids.duplicated()].iloc[0]!r}; pass {options.naming('unit')}"
            )
        shapes = shapely.make_valid(shapely.transform(records.shapes(), records.to_wgs84, interleaved=False))
        title = records.table.titles[key] if key else "unit"
        columns = pd.DataFrame(layer.drop(columns=[layer.geometry.name, title], errors="ignore"))
        return cls(gpd.GeoDataFrame(columns.set_axis(pd.Index(ids, name=title)), geometry=shapes, crs=WGS84), title)


@dataclass(frozen=True)
class Cells:
    """Squares with sides of `size` metres, or H3 cells of the resolution `size`, moved by a share of their width."""

    kind: str
    size: float
    offset: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def parse(cls, spec: object) -> Cells | None:
        """From `grid:500` or `h3:8`. None for anything that may be a file."""
        if not isinstance(spec, str) or not (match := re.fullmatch(r"(?i)(grid|h3)(?::(.*))?", spec)):
            return None
        kind, size = match[1].lower(), match[2] or ""
        if not re.fullmatch(r"\d|1[0-3]" if kind == "h3" else r"[1-9]\d{0,5}(\.\d+)?", size):
            raise InputError(f"{spec}: units are grid:METRES, h3:RESOLUTION (0 to 13) or a file of polygons")
        return cls(kind, float(size))

    def __str__(self) -> str:
        return f"{self.kind}:{self.size:g}"

    @property
    def metres(self) -> float:
        """From one cell's middle to the next's."""
        return self.size if self.kind == "grid" else 3**0.5 * h3.average_hexagon_edge_length(int(self.size), "m")

    def over(self, lon: Floats, lat: Floats) -> Units:
        """The cells that hold any of the points."""
        ids, shapes = (self._squares if self.kind == "grid" else self._hexagons)(lon, lat)
        return Units(gpd.GeoDataFrame(geometry=shapes, index=pd.Index(ids, str, name="unit"), crs=WGS84))

    def _squares(self, lon: Floats, lat: Floats) -> tuple[list[str], NDArray[np.object_]]:
        crs = local_crs(lon, lat)
        cells = self._occupied(np.column_stack(transformer(WGS84, crs).transform(lon, lat)) / self.size - self.offset)
        corners = (cells[:, None] + self.offset + [[0, 0], [1, 0], [1, 1], [0, 1]]) * self.size
        shapes = polygons_from_corners(*transformer(crs, WGS84).transform(corners[..., 0], corners[..., 1]))
        return [f"E{east}N{north}" for east, north in cells.tolist()], shapes

    def _hexagons(self, lon: Floats, lat: Floats) -> tuple[list[str], NDArray[np.object_]]:
        """H3 takes one point at a time, so it is asked only about the spots of a lattice that have points near."""
        step = self.metres / METRES_PER_DEGREE
        shift = np.multiply(self.offset, step) / [np.cos(np.radians(lat.mean())), 1]
        spots = (self._occupied((np.c_[lon, lat] - shift) * 2 / step, 20) + 0.5) * step / 2
        near = {h3.latlng_to_cell(y, x, int(self.size)) for x, y in spots.tolist()}
        ids = sorted({cell for each in near for cell in h3.grid_disk(each)})
        rings = [h3.cell_to_boundary(cell) for cell in ids]
        corners = np.array([ring + ring[-1:] * (10 - len(ring)) for ring in rings])[..., ::-1] + shift
        shapes = shapely.remove_repeated_points(polygons_from_corners(wrap(corners[..., 0]), corners[..., 1]))
        used = np.unique(Units(gpd.GeoDataFrame(geometry=shapes)).locate(lon, lat))
        return [ids[at] for at in used[used >= 0]], shapes[used[used >= 0]]

    def _occupied(self, places: Floats, per_unit: int = 1) -> NDArray[np.int64]:
        cells = pd.DataFrame(np.floor(places).astype(np.int64)).drop_duplicates().sort_values([0, 1]).to_numpy()
        if len(cells) > per_unit * MOST_UNITS:
            raise InputError(f"{self} would give over {MOST_UNITS:,} units; choose larger ones")
        return cells
