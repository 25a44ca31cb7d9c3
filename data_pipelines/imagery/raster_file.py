"""What one raster file says of itself: georeference, bands, mask and date."""

import datetime
import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import CRSError, ProjError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from data_pipelines.dates import find_date
from data_pipelines.errors import InputError
from data_pipelines.grid import LOCAL, Grid
from data_pipelines.imagery import sensors
from data_pipelines.imagery.files import public_name, version_of
from data_pipelines.imagery.gdal import forget_replies, opened
from data_pipelines.imagery.scene import Band, MaskBand, ReadOptions
from data_pipelines.imagery.truncation import check_whole

MAX_PIXELS = 500_000_000_000
MAX_BANDS = 1024

_DATE_TAGS = (
    *("ACQUISITIONDATETIME", "ACQUISITION_DATE", "ACQUISITION_TIME", "DATE_ACQUIRED", "SENSING_TIME"),
    *("PRODUCT_START_TIME", "NITF_IDATIM", "DATETIME", "DATE"),
)
_WEB_TILE = re.compile(r"(.*)/(\d{1,2})/(\d+)/(\d+)\.\w+")


@dataclass(frozen=True)
class RasterFile:
    """`bands` leaves out a true alpha band, which is `mask`. `naming` says how their names were learnt."""

    grid: Grid
    bands: tuple[Band, ...]
    mask: MaskBand | None
    naming: str
    date: datetime.date | None
    version: str


def inspect_file(path: str, options: ReadOptions) -> RasterFile:
    """Read the header of `path`."""
    name = public_name(path)
    forget_replies(path)
    with opened(path) as dataset:
        _check_size(name, dataset)
        check_whole(name, dataset)  # first, as the georeference may be in the part that is lost
        grid = _grid(name, dataset, options)
        bands, sidecars = _bands(path, dataset, grid), dataset.files[1:]
        mask = None
        if len(bands) > 1 and _ends_in_alpha(dataset):
            mask = MaskBand(bands.pop(), "alpha")
        names, naming = _band_names(name, dataset, bands, options.sensor)
        named = tuple(
            replace(band, name=common, has_sidecars=bool(sidecars)) for band, common in zip(bands, names, strict=True)
        )
        # Overviews and statistics that a GIS leaves beside the file do not change its pixels.
        parts = [path, *(file for file in sidecars if not re.search(r"\.(ovr|aux\.xml)$|^/vsi", file))]
        return RasterFile(grid, named, mask, naming, _date(name, dataset), str([version_of(part) for part in parts]))


def _check_size(name: str, dataset: DatasetReader) -> None:
    if not dataset.count:
        raise InputError(f"{name}: holds several rasters; name one of {', '.join(dataset.subdatasets[:5])}")
    if dataset.width * dataset.height > MAX_PIXELS or dataset.count > MAX_BANDS:
        raise InputError(
            f"{name}: {dataset.width:,} x {dataset.height:,} pixels in {dataset.count:,} bands is past the limit of "
            f"{MAX_PIXELS:,} pixels or {MAX_BANDS:,} bands"
        )
    if "complex" in dataset.dtypes[0]:
        raise InputError(f"{name}: holds complex numbers; convert it to amplitude first")


class UnplacedError(InputError):
    """A raster has no CRS."""


def _grid(name: str, dataset: DatasetReader, options: ReadOptions) -> Grid:
    has_transform = not (dataset.transform.is_identity or dataset.transform.is_degenerate)
    on_earth = dataset.crs and (dataset.crs.is_projected or dataset.crs.is_geographic)
    crs = dataset.crs.to_wkt() if on_earth else options.crs
    if not has_transform and (tile := _web_tile_grid(name, dataset)):
        return tile
    if not (has_transform and crs):
        if size := options.resolution:
            return Grid(LOCAL, Affine(size, 0, 0, 0, -size, size * dataset.height), dataset.width, dataset.height)
        if has_transform:
            raise UnplacedError(f"{name}: has no CRS; pass the one its coordinates are in, as --crs EPSG:CODE")
        if dataset.gcps[0] or dataset.rpcs:
            raise InputError(f"{name}: is placed only by control points or RPCs; rectify it with gdalwarp IN OUT.tif")
        raise UnplacedError(
            f"{name}: has no CRS or geotransform; put its world file beside it and pass --crs EPSG:CODE"
        )
    try:
        grid = Grid(_one_spelling(crs), dataset.transform, dataset.width, dataset.height)
        with np.errstate(invalid="ignore"):
            is_placed = 0 < grid.pixel_size < math.inf
    except CRSError, ProjError:
        raise InputError(f"{name}: {crs[:60]} is not a known CRS on Earth") from None
    if not is_placed:
        raise InputError(f"{name}: its coordinates lie off the Earth in {grid.crs_name}, so that CRS is wrong")
    return grid


@lru_cache(maxsize=256)
def _one_spelling(crs: str) -> str:
    """So that files from different programs are seen to share a CRS."""
    parsed = CRS(crs).to_2d()
    authority = parsed.to_authority(min_confidence=90)
    return ":".join(authority) if authority else parsed.to_wkt()


def _web_tile_grid(name: str, dataset: DatasetReader) -> Grid | None:
    """The place of a web map tile, from its path {z}/{x}/{y}."""
    if not (match := _WEB_TILE.fullmatch(name)) or dataset.shape not in ((256, 256), (512, 512)):
        return None
    zoom, x, y = map(int, match.groups()[1:])
    if max(x, y) >= 2**zoom or zoom > 24:
        return None
    if Path(match[1], "tilemapresource.xml").exists():  # TMS counts rows from the south
        y = 2**zoom - 1 - y
    return Grid.of_web_tile(zoom, x, y, dataset.width)


def _bands(path: str, dataset: DatasetReader, grid: Grid) -> list[Band]:
    """rasterio asks GDAL about every band for each of these, so they are taken once."""
    plain = dataset.dtypes, dataset.descriptions, dataset.scales, dataset.offsets, dataset.nodatavals
    facts = zip(*plain, dataset.mask_flag_enums, dataset.colorinterp, strict=True)
    return [
        Band(
            path,
            index,
            grid,
            dtype,
            label=description or f"band {index}",
            scale=scale,
            offset=offset,
            nodata=nodata,
            has_mask=flags == [MaskFlags.per_dataset],
            palette=_palette(dataset, index) if colour == ColorInterp.palette else None,
        )
        for index, (dtype, description, scale, offset, nodata, flags, colour) in enumerate(facts, start=1)
    ]


def _palette(dataset: DatasetReader, index: int) -> tuple[tuple[int, ...], ...]:
    return tuple(colour for _, colour in sorted(dataset.colormap(index).items()))


def _ends_in_alpha(dataset: DatasetReader) -> bool:
    """True alpha is almost everywhere clear or opaque. Infrared that is tagged as alpha is not."""
    if dataset.colorinterp[-1] != ColorInterp.alpha:
        return False
    columns, rows = (np.linspace(0, max(0, side - 64), 5, dtype=int) for side in (dataset.width, dataset.height))
    windows = (Window(column, row, 64, 64) for row in rows for column in columns)
    values = np.concatenate([dataset.read(dataset.count, window=window).ravel() for window in windows])
    shown = values[values > 0]
    return not len(shown) or np.mean(shown == shown.max()) > 0.5


def _band_names(
    name: str, dataset: DatasetReader, bands: list[Band], chosen_sensor: str | None
) -> tuple[list[str | None], str]:
    """The bands' common names, from the first source that knows which is red, and that source."""
    count = len(bands)
    sensor = chosen_sensor or sensors.sensor_in(Path(name).name)
    if not sensor and any(sensors.band_code(band.label) == "b8a" for band in bands):
        sensor = "sentinel2"
    described = [sensors.common_name(text or "", sensor) for text in dataset.descriptions[:count]]
    if "red" in described or (count == 1 and described[0]):
        return described, "band descriptions"
    if chosen_sensor and count > 1:
        if stack := sensors.SENSORS[chosen_sensor].stack(count):
            return list(stack), f"the {chosen_sensor} preset"
        raise InputError(f"{name}: no usual {chosen_sensor} file has {count} bands; pass --bands instead")
    by_wavelength = [_name_by_wavelength(dataset, band.index) for band in bands]
    if "red" in by_wavelength:
        return by_wavelength, "band wavelengths"
    tagged = [sensors.common_name(tag.name) for tag in dataset.colorinterp[:count]]
    if "red" in tagged:
        return [None if tag in ("alpha", "gray") else tag for tag in tagged], "colour tags"
    if count == 3 and bands[0].dtype == "uint8":
        return ["red", "green", "blue"], "the usual order of three 8-bit bands"
    # Stacks that leave out no band have one order of blue, green and red, whoever made them.
    if count == 13 and 9 < bands[0].grid.pixel_size < 11:
        sensor = "sentinel2"
    if sensor and count > 10 and (stack := sensors.SENSORS[sensor].stack(count)):
        return [band if at < 8 else None for at, band in enumerate(stack)], f"recognised as a full {sensor} stack"
    return [None] * count, "none given"


def _name_by_wavelength(dataset: DatasetReader, index: int) -> str | None:
    tags = {key.lower(): value for key, value in (dataset.tags(index) | dataset.tags(index, ns="IMAGERY")).items()}
    number = re.match(r"\d+\.?\d*", tags.get("central_wavelength_um", tags.get("wavelength", "")))
    return number and sensors.name_by_wavelength(float(number[0]))


def _date(name: str, dataset: DatasetReader) -> datetime.date | None:
    """TIFF's own date comes last, as it often tells when the file was written."""
    tags = {key.upper(): value for key, value in (dataset.tags() | dataset.tags(ns="IMAGERY")).items()}
    texts = [*(tags.get(key, "") for key in _DATE_TAGS), Path(name).name, tags.get("TIFFTAG_DATETIME", "")]
    return next(filter(None, map(find_date, texts)), None)
