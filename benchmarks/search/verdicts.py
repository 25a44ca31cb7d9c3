"""How often "match" and "no match" are right: python -m benchmarks.search.verdicts [test|tune]"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import geopandas as gpd
import numpy as np

import geoformer
from benchmarks.search import datasets
from benchmarks.support import UTM, data, show


class Case(NamedTuple):
    query: str
    is_present: bool
    score: float


def grouped_cases(scenes: list[datasets.LabelledScene], size: int, index: Path) -> Iterator[Case]:
    """Every class, asked of each random group of `size` scenes."""
    geoformer.index([scene.path for scene in scenes], index)
    shuffled = random.Random(0).sample(scenes, len(scenes))
    for start in range(0, len(scenes), size):
        group = shuffled[start : start + size]
        area, present = gpd.GeoSeries([scene.outline for scene in group], crs=UTM), datasets.classes(group)
        for label in datasets.classes(scenes):
            yield Case(label, label in present, geoformer.search(index, label, k=1, area=area)["score"][0])


def scene_cases(split: str, folder: Path) -> Iterator[Case]:
    for name, contents in json.loads(Path(__file__).with_name("scene_contents.json").read_text())[split].items():
        index = geoformer.index(data("places", name), folder / f"{Path(name).stem}.index")
        for kind, queries in contents.items():
            for query in queries:
                yield Case(query, kind == "present", geoformer.search(index, query, k=1)["score"][0])


def all_cases(folder: Path, split: str) -> dict[str, list[Case]]:
    boxes, chips = ("train", "val") if split == "tune" else ("test", "test")
    return {
        "whole scenes": list(scene_cases(split, folder)),
        "NWPU, 4 images": list(grouped_cases(datasets.nwpu(folder, boxes), 4, folder / "nwpu.index")),
        "UCM, 7 chips": list(grouped_cases(datasets.ucm(folder, chips), 7, folder / "ucm.index")),
        "EuroSAT, 4 chips": list(grouped_cases(datasets.eurosat(folder, chips), 4, folder / "eurosat.index")),
    }


def summary(cases: list[Case]) -> dict[str, float]:
    """Always giving the same verdict has a balanced accuracy of 0.5, as guessing has an AUC of 0.5."""
    present, absent = (np.array([case.score for case in cases if case.is_present == kind]) for kind in (True, False))
    found, refused = np.mean(present >= 0.5), np.mean(absent < 0.5)
    counts = {"present": len(present), "absent": len(absent)}
    rates = {"present right": found, "absent right": refused, "balanced": (found + refused) / 2}
    return counts | rates | {"AUC": np.mean(present[:, None] > absent)}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sets = all_cases(Path(scratch), sys.argv[1] if sys.argv[1:] else "test")
        show("Verdicts", ({"searched": name} | summary(cases) for name, cases in sets.items()))
