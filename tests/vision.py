"""Small labelled data sets that a tiny model learns in a second or two."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from PIL import Image

from tests.rasters import PLACE, UTM, write

COLOURS = {"crop": (170, 150, 60), "forest": (30, 110, 50), "water": (40, 70, 170)}
TINY = {"backbone": None, "width": 16, "depth": 1, "patch": 8}
QUICK = {"epochs": 2, "steps": 30, "batch_size": 8, "learning_rate": 0.02}


def painted(classes, seed=0):
    """uint8 [3, H, W] for positions in COLOURS."""
    pixels = np.array(list(COLOURS.values()))[classes].transpose(2, 0, 1)
    return (pixels + np.random.default_rng(seed).integers(-20, 20, pixels.shape)).astype(np.uint8)


def write_chips(folder, count=12, side=16):
    """Class folders of PNGs; gives each one's relative path and label."""
    rows = []
    for at, label in enumerate(COLOURS):
        (folder / label).mkdir(parents=True)
        for number in range(count):
            rows.append((f"{label}/{number}.png", label))
            Image.fromarray(painted(np.full((side, side), at), number).transpose(1, 2, 0)).save(folder / rows[-1][0])
    return rows


def fields(seed, side=192, size=24):
    """Classes [side, side] in squares."""
    return np.random.default_rng(seed).integers(3, size=(side // size,) * 2).repeat(size, 0).repeat(size, 1)


def write_parcels(path, classes, size=24, keep=lambda number: True):
    """The squares of `fields` at `PLACE` as polygons, in WGS 84."""
    corners = [(x, y) for y in range(0, len(classes), size) for x in range(0, len(classes), size)]
    rows = [
        (list(COLOURS)[classes[y, x]], shapely.box(*PLACE @ (x, y + size), *PLACE @ (x + size, y)))
        for number, (x, y) in enumerate(corners)
        if keep(number)
    ]
    gpd.GeoDataFrame(rows, columns=["Class", "geometry"], crs=UTM).to_crs(4326).to_file(path)
    return path


def write_multispectral(path, pixels, order=("blue", "green", "red", "nir"), gain=30, place=PLACE, dtype="uint16"):
    bands = dict(zip(("red", "green", "blue"), pixels.astype(float), strict=True)) | {"nir": 255.0 - pixels[2]}
    return write(path, (gain * np.stack([bands[name] for name in order])).astype(dtype), place, names=order)


def at(x, y=0):
    return PLACE @ Affine.translation(x, y)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()
