"""Class masks and polygons, burnt onto any window of any grid."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT

from data_pipelines.errors import InputError, some_of
from data_pipelines.grid import Box, Grid
from data_pipelines.imagery.gdal import opened
from data_pipelines.imagery.scene import Scene
from data_pipelines.labels.listing import LABEL_COLUMNS, class_key, classes_in
from data_pipelines.tables import column_key
from data_pipelines.vectors import read_features

UNLABELLED = -1
type Codes = NDArray[np.int32]

_ANY_CRS = "EPSG:3857"  # for warping between two grids that have none
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskLayer:
    """A raster whose values are class codes."""

    scene: Scene

    @property
    def name(self) -> str:
        return self.scene.name

    def touches(self, grid: Grid) -> bool:
        own = self.scene.grid
        return bool(own.crs and grid.crs) and _outline(own, grid.crs).intersection(grid.outline).area > 0

    def burn(self, grid: Grid, box: Box) -> Codes:
        """Without two CRSs, the mask is taken to cover just `grid`. Its nodata value is left in if that is 0."""
        own, window, band = self.scene.grid, grid.cropped(box), self.scene.bands[0]
        crs, source_crs = (grid.crs, own.crs) if own.crs and grid.crs else (_ANY_CRS, _ANY_CRS)
        source = own if own.crs and grid.crs else grid.resized(own.width, own.height)
        with (
            opened(band.path) as dataset,
            WarpedVRT(
                dataset, src_crs=source_crs, src_transform=source.transform, src_nodata=band.nodata or None,
                crs=crs, transform=window.transform, width=window.width, height=window.height,
                dtype="float32", nodata=np.nan,
            ) as warped,
        ):  # fmt: skip
            values = warped.read([each.index for each in self.scene.bands])
        codes = np.nan_to_num(values, nan=UNLABELLED)
        if (codes != codes[0]).any() or (codes % 1).any():
            raise InputError(f"{self.name}: a mask must hold one whole number for each class, not colours or fractions")
        return codes[0].astype(np.int32).clip(min=UNLABELLED)


@dataclass(frozen=True, eq=False)
class PolygonLayer:
    """`shapes` with a `code` each, from the largest to the smallest so that small ones stay on top."""

    name: str
    shapes: gpd.GeoDataFrame

    def near(self, grid: Grid) -> gpd.GeoDataFrame:
        if not grid.crs:
            raise InputError(f"{self.name}: polygons need images with a CRS")
        hits = self.shapes.sindex.query(_outline(grid, self.shapes.crs), predicate="intersects")
        return self.shapes.iloc[np.sort(hits)]

    def touches(self, grid: Grid) -> bool:
        return not self.near(grid).empty

    def burn(self, grid: Grid, box: Box) -> Codes:
        window = grid.cropped(box)
        near = self.near(window).to_crs(grid.crs)
        pairs = list(zip(near.geometry, near["code"], strict=True))
        return rasterize(pairs, (window.height, window.width), UNLABELLED, transform=window.transform, dtype="int32")


def _polygons_in(path: str) -> gpd.GeoDataFrame:
    features = read_features(path)
    if features.crs is None:
        raise InputError(f"{path}: has no CRS; save it again with one")
    features = features.set_geometry(features.make_valid())
    areas = np.nan_to_num(shapely.area(features.geometry.to_numpy()))
    if not areas.any():
        raise InputError(f"{path}: holds no polygons; buffer points and lines first")
    return features.iloc[np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]]


def read_polygons(
    paths: Sequence[str], column: str | None, classes: Sequence[str]
) -> tuple[list[PolygonLayer], list[str]]:
    """The layers, and the classes that their codes count from 1. Given `classes`, other polygons are left out.

    A layer with no column of classes is one class that is named after its file.
    """
    tables = []
    for path in paths:
        features = _polygons_in(path)
        columns = {column_key(name): name for name in features.columns.drop(features.active_geometry_name)}
        key = next(
            (columns[key] for key in map(column_key, [column] if column else LABEL_COLUMNS) if key in columns), None
        )
        if column and not key:
            raise InputError(f"{path}: has no column {column}; its columns are {some_of(columns.values(), 12)}")
        names = features[key].convert_dtypes().astype("string").fillna("").str.strip() if key else Path(path).stem
        tables.append(features[[features.active_geometry_name]].assign(label=names).query("label != ''"))
    classes = list(classes) or classes_in(name for table in tables for name in table["label"])
    codes = {class_key(name): code for code, name in enumerate(classes, start=1)}
    coded = (table.assign(code=table["label"].map(class_key).map(codes)).dropna() for table in tables)
    return [PolygonLayer(path, table) for path, table in zip(paths, coded, strict=True)], classes


def report_outside(layer: PolygonLayer, grids: Sequence[Grid]) -> None:
    """Layers often reach past the imagery, so some polygons outside it are no fault."""
    if outside := len(layer.shapes) - len({at for grid in grids for at in layer.near(grid).index}):
        _log.warning("%s: %d of %d polygons lie outside the images", layer.name, outside, len(layer.shapes))


def _outline(grid: Grid, crs: object) -> shapely.Polygon:
    edge = shapely.segmentize(grid.outline, grid.outline.length / 32)
    return gpd.GeoSeries([edge], crs=grid.crs).to_crs(crs).make_valid().iloc[0]
