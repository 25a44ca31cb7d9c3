"""Peak memory of `geoformer index` as the scene grows: python -m benchmarks.search.index_memory [OVERLAP]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import geoformer
from benchmarks.search.datasets import brig_town
from benchmarks.support import run_module, show, slot, write_scene


def measure(side: int, overlap: str, folder: Path) -> dict[str, float]:
    layout = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "bigtiff": "yes"}
    scene = write_scene(folder / "scene.tif", brig_town(), slot(0, 0.8), side, **layout)
    cost = run_module("geoformer", "index", scene, "--overlap", overlap, "-o", folder / f"{side}.index")
    tiles = geoformer.info(folder / f"{side}.index").items[0]["tiles"]
    return {"pixels a side": side, "tiles": tiles, "tiles a second": tiles / cost.seconds, "peak MB": cost.megabytes}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        show(
            "Indexing",
            [measure(side, sys.argv[1] if sys.argv[1:] else "0.5", Path(scratch)) for side in (4_000, 40_000)],
        )
