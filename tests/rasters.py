"""Small real files for tests."""

from importlib import resources

import numpy as np
import rasterio
from affine import Affine
from scipy import ndimage

from data_pipelines.imagery.mosaic import group_mosaics
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.scene import ReadOptions

SAMPLES = resources.files("geoformer") / "samples"
UTM = "EPSG:32632"
PLACE = Affine(1, 0, 420_000, 0, -1, 5_130_000)


def texture(height=300, width=300, bands=3, seed=0):
    """uint8 from 20 to 235 that differs from place to place at every scale."""
    random = np.random.default_rng(seed)
    field = sum(
        ndimage.gaussian_filter(random.normal(size=(bands, height, width)), (0, sigma, sigma)) * sigma
        for sigma in (1, 6, 24)
    )
    return np.interp(field, (field.min(), field.max()), (20, 235)).astype(np.uint8)


def write(path, pixels, transform=PLACE, crs=UTM, *, driver="GTiff", names=None, colours=None, tags=None, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = pixels.shape
    with rasterio.open(path, "w", driver, width, height, count, crs, transform, pixels.dtype, **profile) as raster:
        raster.write(pixels)
        raster.update_tags(**(tags or {}))
        if names:
            raster.descriptions = names
        if colours:
            raster.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
    return path


def write_quarters(folder, pixels, transform=PLACE, row=130, column=170):
    spans = [(rows, columns) for rows in ((0, row), (row, None)) for columns in ((0, column), (column, None))]
    return [
        write(
            folder / f"part{number}.tif",
            pixels[:, slice(*rows), slice(*columns)],
            transform @ Affine.translation(columns[0], rows[0]),
        )
        for number, (rows, columns) in enumerate(spans)
    ]


def mosaics_of(source, **options):
    scenes, failures = open_scenes(source, ReadOptions(**options))
    if failures:
        raise failures[0]
    return group_mosaics(scenes)


def read_values(source, **options):
    """The one mosaic's values before any stretch, and where they are valid."""
    (mosaic,) = mosaics_of(source, **options)
    reader = MosaicReader(mosaic)
    return reader.values(mosaic.grid.box)


def read_picture(source, **options):
    (mosaic,) = mosaics_of(source, **options)
    reader = MosaicReader(mosaic)
    return reader.picture(mosaic.grid.box, reader.measure_stretch())
