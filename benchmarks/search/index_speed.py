"""Tiles a second from file to stored index, beside OpenCLIP: python -m benchmarks.search.index_speed"""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rasterio

import geoformer
from benchmarks.search import datasets, peer
from benchmarks.support import data, run_module, show, slot, write_scene


def rate(work: Callable[[], int]) -> float:
    started = time.perf_counter()
    return work() / (time.perf_counter() - started)


def compare(name: str, scenes: list[Path], folder: Path, with_torchgeo: bool) -> dict[str, object]:
    """In a process that has its model loaded, and then as a whole command."""
    stored, peers = folder / "ours.index", folder / "peer.npz"
    ours = geoformer.index(scenes, stored, progress=False)
    shutil.rmtree(stored)
    started = time.perf_counter()
    peer_tiles = peer.index("loop", peers, *scenes)
    rates = {"GeoFormer": ours.tiles / ours.seconds, "loop": peer_tiles / (time.perf_counter() - started)}
    if with_torchgeo:
        rates["TorchGeo"] = rate(partial(peer.index, "torchgeo", peers, *scenes))
    command = ours.tiles / run_module("geoformer", "index", *scenes, "-o", stored).seconds
    script = peer_tiles / run_module(peer.__name__, "loop", peers, *scenes).seconds
    shutil.rmtree(stored)
    ratio = rates["GeoFormer"] / max(rates["loop"], rates.get("TorchGeo", 0))
    tiles = {"input": name, "tiles": ours.tiles, "peer's": peer_tiles}
    return tiles | rates | {"ratio": ratio, "command": command, "script": script, "whole ratio": command / script}


def main(folder: Path) -> None:
    brig = data("places", "scenes", "brig_aerial_rgb.tif")
    with rasterio.open(brig) as scene:
        town = scene.read(window=((700, 2400), (300, 3700)))
    tiled = write_scene(folder / "tiled.tif", town, slot(0, 0.8), 8400, tiled=True, compress="jpeg")
    striped = write_scene(folder / "striped.tif", town, slot(0, 0.8), 4480, compress="deflate")
    small = [scene.path for scene in datasets.nwpu(folder, "test")]
    geoformer.index(small[0], folder / "warm-up.index")
    peer.index("torchgeo", folder / "warm-up.npz", small[0])
    inputs = {"Brig": [brig], "4,480 px, striped": [striped], "66 small scenes": small, "8,400 px, JPEG": [tiled]}
    show("Tiles a second", (compare(name, each, folder, each in ([brig], [striped])) for name, each in inputs.items()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
