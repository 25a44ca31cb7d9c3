"""Time and memory of `geoformer roads` as its input grows: python -m benchmarks.roads.large [SIDE...]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

from benchmarks.support import data, run_module, show, slot, write_scene


def repeated_town(folder: Path, kind: str, side: int) -> Path:
    """A dense town's `image` or `unet` probabilities, mirrored so that its roads run on across the repeats."""
    with rasterio.open(data("roads", "massachusetts", "test", f"22829035_15_{kind}.tif")) as tile:
        pixels = np.pad(tile.read(), ((0, 0), (0, tile.height), (0, tile.width)), mode="symmetric")
    packing = {"compress": "jpeg", "jpeg_quality": 90} if kind == "image" else {"compress": "deflate", "zlevel": 1}
    return write_scene(folder / f"{kind}.tif", pixels, slot(0, 1), side, tiled=True, **packing)


def measure(name: str, folder: Path, *inputs: object) -> dict[str, object]:
    cost = run_module("geoformer", "roads", *inputs, "-o", folder / "roads.gpkg", "--overwrite")
    return {"input": name, "seconds": cost.seconds, "peak MB": cost.megabytes}


def main(folder: Path, sides: list[int]) -> None:
    rows = [measure("Athens, 2,000 km", folder, "--network", data("roads", "networks", "athens_osm.geojson"))]
    for side in sides:
        rows.append(measure(f"imagery, {side:,} px", folder, repeated_town(folder, "image", side)))
        rows.append(measure(f"mask, {side:,} px", folder, "--mask", repeated_town(folder, "unet", side)))
    show("Whole commands, to a GeoPackage", rows)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), list(map(int, sys.argv[1:])) or [1500, 20_000])
