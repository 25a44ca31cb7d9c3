"""Tiles a second from file to stored index, beside OpenCLIP: python -m benchmarks.search.index_speed"""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import geoformer
from benchmarks.search import datasets, peer
from benchmarks.support import data, run_module, show, slot, write_scene

_ROUNDS = 3


def rate(work: Callable[[], int]) -> float:
    started = time.perf_counter()
    return work() / (time.perf_counter() - started)


def compare(scenes: list[Path], folder: Path, feeders: list[str]) -> dict[str, float]:
    """The median of rounds taken in turn with the models loaded, and then one whole command of each."""
    stored, peers, counts = folder / "ours.index", folder / "peer.npz", {}

    def run(name: str) -> int:
        shutil.rmtree(stored, ignore_errors=True)
        ours = name == "GeoFormer"
        counts[name] = geoformer.index(scenes, stored).tiles if ours else peer.index(name, peers, *scenes)
        return counts[name]

    names = ["GeoFormer", *feeders]
    rounds = [{name: rate(lambda name=name: run(name)) for name in names} for _ in range(_ROUNDS)]
    rates = {name: median(each[name] for each in rounds) for name in names}
    command = counts["GeoFormer"] / run_module("geoformer", "index", *scenes, "-o", stored).seconds
    script = counts["loop"] / run_module(peer.__name__, "loop", peers, *scenes).seconds
    ratio = rates["GeoFormer"] / max(rates[name] for name in feeders)
    return {"tiles": counts["GeoFormer"], "peer's": counts["loop"], **rates, "ratio": ratio, "cold": command / script}


def main(folder: Path) -> None:
    town, small = datasets.brig_town(), [scene.path for scene in datasets.nwpu(folder, "test")[:22]]
    inputs = {
        "Brig": [data("places", "scenes", "brig_aerial_rgb.tif")],
        "22 small scenes": small,
        "3,136 px, striped": [write_scene(folder / "striped.tif", town, slot(0, 0.8), 3136, compress="deflate")],
        "7,168 px, JPEG": [write_scene(folder / "tiled.tif", town, slot(0, 0.8), 7168, tiled=True, compress="jpeg")],
    }
    geoformer.index(small[0], folder / "warm-up.index")
    peer.index("torchgeo", folder / "warm-up.npz", small[0])
    feeders = {name: ["loop", "torchgeo"] if "striped" in name else ["loop"] for name in inputs}
    show("Tiles a second", [{"input": name} | compare(each, folder, feeders[name]) for name, each in inputs.items()])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
