"""From what the user names to scenes."""

import datetime
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.io import DatasetReaderBase

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError, attempt
from data_pipelines.imagery import sensors
from data_pipelines.imagery.colour import choose_colour
from data_pipelines.imagery.files import is_stac, list_files, public_name, version_of
from data_pipelines.imagery.products import MASK_LABELS, Product, group_files, read_metadata
from data_pipelines.imagery.raster_file import RasterFile, UnplacedError, inspect_file
from data_pipelines.imagery.scene import Band, MaskBand, ReadOptions, Scene

type Source = StrPath | DatasetReaderBase
type Sources = Source | Iterable[Source]


def open_scenes(sources: Sources, options: ReadOptions) -> tuple[list[Scene], list[InputError]]:
    """The scenes in files, folders, globs, archives and URLs, by name; and why each of the others cannot be read."""
    date = datetime.date.fromisoformat(options.date) if options.date else None
    files: list[str] = []
    scenes: list[Scene] = []
    failures: list[InputError] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | DatasetReaderBase) else sources:
        if is_stac(source):
            scenes += _stac_scenes(os.fspath(source), options, failures)
            continue
        try:
            found, damaged = list_files(source.name if isinstance(source, DatasetReaderBase) else os.fspath(source))
        except InputError as error:
            found, damaged = [], [error]
        files += found
        failures += damaged

    products, singles = group_files(dict.fromkeys(files))
    for product in products:
        try:
            if scene := _open_product(product, options):
                scenes.append(scene)
            else:
                singles += [path for _, path in product.bands] + product.extras
        except InputError as error:
            failures.append(error)
    for path in singles:
        if scene := attempt(failures, open_file, path, options):
            scenes.append(scene)
    return sorted((replace(scene, date=date or scene.date) for scene in scenes), key=lambda scene: scene.name), failures


def _stac_scenes(source: str, options: ReadOptions, failures: list[Any]) -> list[Scene]:
    from data_pipelines.imagery import stac  # slow to import

    items = attempt(failures, stac.read_items, source) or []
    return [scene for address, item in items if (scene := attempt(failures, stac.open_item, address, item, options))]


def offering_resolution(failures: list[InputError]) -> list[InputError]:
    """For the jobs that can do without a CRS."""
    return [
        InputError(f"{each}, or give --resolution METRES") if isinstance(each, UnplacedError) else each
        for each in failures
    ]


def open_picture(path: str) -> Scene:
    """The scene in one file that need not have a place on the map."""
    return open_file(path, ReadOptions(resolution=1))


def open_file(path: str, options: ReadOptions) -> Scene:
    """The scene in one file."""
    name, file = public_name(path), inspect_file(path, options)
    bands, colour = choose_colour(name, file.bands, options.bands)
    is_picture = all(band.palette or (band.dtype, band.scale, band.offset) == ("uint8", 1, 0) for band in bands)
    if "sentinel2" in file.naming and bands[0].dtype in ("int16", "uint16") and bands[0].scale == 1:
        bands, colour = choose_colour(name, [replace(band, scale=1e-4) for band in file.bands], options.bands)
    is_reflectance = bands[0].scale < 1e-3
    return Scene(
        name,
        (path,),
        file.grid,
        bands,
        colour,
        file.mask,
        file.naming,
        is_picture,
        is_reflectance,
        file.date,
        file.version,
    )


def _open_product(product: Product, options: ReadOptions) -> Scene | None:
    """None if the files only sound like bands, as the sheets B1 and B2 of a map series do."""
    files = [(label, inspect_file(path, options)) for label, path in product.bands]
    files.sort(key=lambda pair: pair[1].grid.pixel_size, reverse=True)
    if not all(len(file.bands) == 1 and _same_ground(file, files[0][1]) for _, file in files):
        return None
    metadata = read_metadata(product)
    sensor = options.sensor or metadata.sensor
    finest = {label: replace(file.bands[0], label=label) for label, file in files}

    mask, bands = None, list[Band]()
    for label, band in sorted(finest.items(), key=lambda item: (len(item[0]), item[0])):
        if label.lower() in MASK_LABELS:
            kind: Any = label.lower()
            mask = MaskBand(band, kind)
            continue
        scale, offset = metadata.reflectance.get(sensors.band_code(label) or "", (band.scale, band.offset))
        nodata = 0 if band.nodata is None and sensor else band.nodata  # the fill of Landsat and Sentinel-2
        bands.append(replace(band, name=sensors.common_name(label, sensor), scale=scale, offset=offset, nodata=nodata))
    if not bands:
        return None

    named, colour = choose_colour(product.name, bands, options.bands)
    shown = colour.bands if colour else named
    metadata_file = [product.metadata] if product.metadata else []
    return Scene(
        product.name,
        (*(path for _, path in product.bands), *metadata_file),
        min((band.grid for band in shown), key=lambda grid: grid.pixel_size),
        named,
        colour,
        mask,
        naming=f"{sensor} file names" if sensor else "file names",
        is_picture=not sensor and all(band.dtype == "uint8" for band in shown),
        is_reflectance=all(band.scale < 1e-2 for band in shown),
        date=metadata.date or files[0][1].date,
        version=str(sorted(file.version for _, file in files) + [version_of(path) for path in metadata_file]),
    )


def _same_ground(file: RasterFile, coarsest: RasterFile) -> bool:
    box = coarsest.grid.box_of(file.grid)
    return file.grid.crs == coarsest.grid.crs and np.allclose(box, coarsest.grid.box, atol=2)
