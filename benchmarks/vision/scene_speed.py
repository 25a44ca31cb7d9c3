"""Scene prediction beside a plain sliding window: python -m benchmarks.vision.scene_speed SEGMENTATION_MODEL

The model is the one from configs/vision/massachusetts.yaml. Scenes are a test tile, repeated.
"""

import sys
import time
from collections.abc import Callable
from itertools import batched, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import torch

import geoformer
from benchmarks.support import data, run_module, show, slot, write_scene
from geoformer.jobs.vision.networks import load_any
from geoformer.runtime.hardware import float_precision
from geoformer.runtime.model_files import ModelFolder

_TIMED, _LARGE = 4500, (1500, 4500, 15_000)


@torch.inference_mode()
def sliding_window(folder: Path, scene: Path, output: Path, overlap: float) -> None:
    """The whole scene in memory, with the probabilities of overlapping windows averaged."""
    model = load_any(ModelFolder.open(folder))
    with rasterio.open(scene) as source:
        pixels, profile = torch.from_numpy(source.read()), source.profile
    side, total = model.encoder.size, torch.zeros(len(model.config.names), *pixels.shape[1:])
    tops, lefts = ([*range(0, size - side, round(side * (1 - overlap))), size - side] for size in pixels.shape[1:])
    for batch in batched(product(tops, lefts), 8, strict=False):
        places = [np.s_[:, top : top + side, left : left + side] for top, left in batch]
        with torch.autocast("cpu", enabled=float_precision(torch.device("cpu")) == "bf16"):
            logits = model(torch.stack([pixels[place] for place in places])[:, None], torch.zeros(len(places), 1))
        for place, chances in zip(places, logits.softmax(dim=1), strict=True):
            total[place] += chances
    with rasterio.open(output, "w", **profile | {"count": 1, "compress": "deflate"}) as raster:
        raster.write(total.max(dim=0).indices.byte().numpy(), 1)


def main(model: Path, folder: Path) -> None:
    tile = min(data("roads", "massachusetts", "test").glob("*_image.tif"))
    with rasterio.open(tile) as image, rasterio.open(str(tile).replace("_image", "_label")) as label:
        pixels, truth = image.read(), np.tile(label.read(1) > 0, (_TIMED // label.height,) * 2)
    scenes = {side: write_scene(folder / f"{side}.tif", pixels, slot(0, 1), side, tiled=True) for side in _LARGE}
    scene, output = scenes[_TIMED], folder / "map.tif"
    methods: dict[str, Callable[[], object]] = {
        "GeoFormer": lambda: geoformer.predict(model, scene, output, device="cpu", overwrite=True),
        **{
            f"sliding window, overlap {each}": lambda each=each: sliding_window(model, scene, output, each)
            for each in (0.125, 0.25, 0.5)
        },
    }
    methods["GeoFormer"]()  # imports
    rows = []
    for name, run in methods.items():
        started = time.perf_counter()
        run()
        seconds = time.perf_counter() - started
        with rasterio.open(output) as raster:
            found = raster.read(1) == 1
        rows.append({"method": name, "seconds": seconds, "road IoU": (found & truth).sum() / (found | truth).sum()})
    show(f"{_TIMED} pixels a side, through Python", rows)
    costs = {
        side: run_module("geoformer", "predict", model, path, "-o", output, "--overwrite")
        for side, path in scenes.items()
    }
    show("Through the command", ({"pixels a side": side, **cost._asdict()} for side, cost in costs.items()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
