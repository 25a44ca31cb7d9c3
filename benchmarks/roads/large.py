"""Time and memory of `geoformer roads` as the mask grows: python -m benchmarks.roads.large"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

from benchmarks.support import data, run_module, show, slot, write_scene


def measure(side: int, folder: Path) -> dict[str, float]:
    """On a dense town's probabilities, mirrored so that its roads run on across the repeats."""
    with rasterio.open(data("roads", "massachusetts", "test", "22829035_15_unet.tif")) as tile:
        pixels = np.pad(tile.read(), ((0, 0), (0, tile.height), (0, tile.width)), mode="symmetric")
    mask = write_scene(folder / "mask.tif", pixels, slot(0, 1), side, tiled=True, compress="deflate", zlevel=1)
    cost = run_module("geoformer", "roads", "--mask", mask, "-o", folder / f"{side}.gpkg")
    rate = side**2 / 1e6 / cost.seconds
    return {"pixels a side": side, "seconds": cost.seconds, "km2 a second": rate, "peak MB": cost.megabytes}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        show("Mask to GeoPackage", [measure(side, Path(scratch)) for side in (1500, 6000, 20_000)])
