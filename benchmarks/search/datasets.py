"""Labelled pictures as scenes with made-up georeferences."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from numpy.typing import NDArray
from PIL import Image

from benchmarks.support import data, slot, write_scene

NWPU_RESOLUTION = 0.5

# Classes that are told apart by degree, such as three densities of housing, say nothing about absence.
UCM_PHRASES = {
    "agricultural": "farmland",
    "airplane": "an aeroplane",
    "baseballdiamond": "a baseball diamond",
    "beach": "a beach",
    "chaparral": "desert scrub",
    "denseresidential": "a residential area",
    "forest": "a forest",
    "golfcourse": "a golf course",
    "harbor": "a marina",
    "overpass": "an overpass",
    "parkinglot": "a car park",
    "river": "a river",
    "storagetanks": "storage tanks",
    "tenniscourt": "a tennis court",
}
_EUROSAT = {
    "AnnualCrop": "crop fields",
    "Forest": "a forest",
    "Highway": "a highway",
    "Industrial": "an industrial area",
    "Residential": "a residential area",
    "River": "a river",
    "SeaLake": "open water",
}


@dataclass(frozen=True)
class LabelledScene:
    """`outline` and `objects`, by class, are in the made-up UTM coordinates."""

    path: Path
    outline: shapely.Polygon
    objects: dict[str, shapely.Geometry]


def nwpu(folder: Path, split: str) -> list[LabelledScene]:
    """NWPU VHR-10's `train`, `test` or `all` images."""
    source, scenes = data("imagery", "nwpu_vhr10"), []
    for number, line in enumerate((source / "boxes.jsonl").read_text().splitlines()):
        if split in ("all", (record := json.loads(line))["split"]):
            boxes = [(each["label"], each["box"]) for each in record["objects"]]
            scenes.append(_scene(source / record["file"], folder, number, NWPU_RESOLUTION, boxes))
    return scenes


def ucm(folder: Path, split: str) -> list[LabelledScene]:
    labels = data("imagery", "ucm_captions", "captions.jsonl")
    return _chips(labels.parent, pd.read_json(labels, lines=True), UCM_PHRASES, split, folder, 0.3)


def eurosat(folder: Path, split: str) -> list[LabelledScene]:
    labels = data("imagery", "eurosat_rgb", "labels.csv")
    return _chips(labels.parent, pd.read_csv(labels), _EUROSAT, split, folder, 10)


def brig_town() -> NDArray[np.uint8]:
    """Real pixels with no margin, to fill large scenes with."""
    with rasterio.open(data("places", "scenes", "brig_aerial_rgb.tif")) as scene:
        return scene.read(window=((700, 2400), (300, 3700)))


def classes(scenes: Sequence[LabelledScene]) -> list[str]:
    return sorted({label for scene in scenes for label in scene.objects})


def _chips(
    source: Path, table: pd.DataFrame, phrases: Mapping[str, str], split: str, folder: Path, resolution: float
) -> list[LabelledScene]:
    chosen = table[(table["split"] == split) & table["label"].isin(phrases)].groupby("label").head(30)
    return [
        _scene(source / chip.file, folder, number, resolution, [(phrases[chip.label], (0, 0, 64, 64))])
        for number, chip in enumerate(chosen.itertuples())
    ]


def _scene(
    picture: Path, folder: Path, number: int, resolution: float, boxes: Sequence[tuple[str, Sequence[float]]]
) -> LabelledScene:
    image, transform = Image.open(picture).convert("RGB"), slot(number, resolution)

    def placed(left: float, top: float, right: float, bottom: float) -> shapely.Polygon:
        return shapely.box(*transform @ (left, top), *transform @ (right, bottom))

    return LabelledScene(
        write_scene(folder / f"{picture.stem}.tif", np.array(image).transpose(2, 0, 1), transform),
        placed(0, 0, *image.size),
        {label: shapely.union_all([placed(*box) for each, box in boxes if each == label]) for label, _ in boxes},
    )
