"""Tiles a second from file to stored index, beside OpenCLIP: python -m benchmarks.search.index_speed"""

import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import geoformer
from benchmarks.search import datasets, peer
from benchmarks.support import data, run_module, show, slot, write_scene


def rate(work: Callable[[], int]) -> float:
    started = time.perf_counter()
    return work() / (time.perf_counter() - started)


def compare(scenes: list[Path], folder: Path, rounds: int = 3, feeders: Sequence[str] = ("loop",)) -> dict[str, float]:
    """The median of rounds taken in turn with the models loaded, and then one whole command of each."""
    stored, peers, counts = folder / "ours.index", folder / "peer.npz", {}

    def run(name: str) -> int:
        shutil.rmtree(stored, ignore_errors=True)
        ours = name == "GeoFormer"
        counts[name] = geoformer.index(scenes, stored).tiles if ours else peer.index(name, peers, *scenes)
        return counts[name]

    names = ["GeoFormer", *feeders]
    runs = [{name: rate(partial(run, name)) for name in names} for _ in range(rounds)]
    rates = {name: median(each[name] for each in runs) for name in names}
    command = counts["GeoFormer"] / run_module("geoformer", "index", *scenes, "-o", stored).seconds
    script = counts["loop"] / run_module(peer.__name__, "loop", peers, *scenes).seconds
    ratio = rates["GeoFormer"] / max(rates[name] for name in feeders)
    return {"tiles": counts["GeoFormer"], "peer's": counts["loop"], **rates, "ratio": ratio, "cold": command / script}


def main(folder: Path) -> None:
    town, small = datasets.brig_town(), [scene.path for scene in datasets.nwpu(folder, "test")[:22]]
    striped = write_scene(folder / "striped.tif", town, slot(0, 0.8), 2688, compress="deflate")
    large = write_scene(folder / "large.tif", town, slot(0, 0.8), 7168, tiled=True, compress="jpeg")
    geoformer.index(small[0], folder / "warm-up.index")
    peer.index("torchgeo", folder / "warm-up.npz", small[0])
    rows = {
        "Brig": compare([data("places", "scenes", "brig_aerial_rgb.tif")], folder),
        "22 small scenes": compare(small, folder),
        "2,688 px, striped": compare([striped], folder, feeders=("loop", "torchgeo")),
        "7,168 px, JPEG": compare([large], folder, rounds=1),
    }
    show("Tiles a second", ({"input": name} | row for name, row in rows.items()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
