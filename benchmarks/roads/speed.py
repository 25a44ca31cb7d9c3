"""Square kilometres a second from file to graph, beside a U-Net: python -m benchmarks.roads.speed"""

import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

import geoformer
from benchmarks.roads import peer
from benchmarks.roads.large import repeated_town
from benchmarks.support import data, run_module, show


def compare(name: str, image: Path, mask: Path, rounds: int, output: Path) -> dict[str, object]:
    """The median of rounds taken in turn with the models loaded, and then one whole command of each."""
    with rasterio.open(mask) as stored:
        probabilities = stored.read(1)
    runs = {"GeoFormer": partial(geoformer.roads, image, resolution=1)}
    runs |= {f"U-Net {side}": partial(peer.graph, image, probabilities, side) for side in (512, 768, 1536)}
    seconds = np.median([[timeit.timeit(run, number=1) for run in runs.values()] for _ in range(rounds)], axis=0)
    ours = run_module("geoformer", "roads", image, "--resolution", 1, "-o", output, "--overwrite").seconds
    ratios = {"ratio": seconds[1:].min() / seconds[0], "cold": run_module(peer.__name__, image, mask).seconds / ours}
    return {"input": name} | dict(zip(runs, probabilities.size / 1e6 / seconds, strict=True)) | ratios


def main(folder: Path) -> None:
    tiles, output = data("roads", "massachusetts", "test"), folder / "roads.gpkg"
    rows = [
        compare(name, tiles / f"{tile}_image.tif", tiles / f"{tile}_unet.tif", 5, output)
        for name, tile in (("country, 1,500 px", "full04"), ("town, 1,500 px", "22829035_15"))
    ]
    large = (repeated_town(folder, kind, 4800) for kind in ("image", "unet"))
    show("km2 a second", [*rows, compare("town, 4,800 px", *large, 1, output)])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
