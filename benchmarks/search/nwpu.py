"""NWPU VHR-10 as georeferenced scenes with labelled boxes."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from benchmarks.support import data, slot, write_scene

RESOLUTION = 0.5


@dataclass(frozen=True)
class LabelledScene:
    """`outline` and `objects`, by class, are in the made-up UTM coordinates."""

    path: Path
    outline: shapely.Polygon
    objects: dict[str, shapely.Geometry]


def write_scenes(folder: Path, split: str) -> list[LabelledScene]:
    """The images of `train`, `test` or `all`."""
    source, scenes = data("imagery", "nwpu_vhr10"), []
    for number, line in enumerate((source / "boxes.jsonl").read_text().splitlines()):
        record, transform = json.loads(line), slot(number, RESOLUTION)
        if split not in ("all", record["split"]):
            continue
        pixels = np.array(Image.open(source / record["file"]).convert("RGB")).transpose(2, 0, 1)
        boxes: dict[str, list[shapely.Polygon]] = {}
        for each in record["objects"]:
            corners = *transform @ each["box"][:2], *transform @ each["box"][2:]
            boxes.setdefault(each["label"], []).append(shapely.box(*corners))
        scenes.append(
            LabelledScene(
                write_scene(folder / f"{number}.tif", pixels, transform),
                shapely.box(*transform @ (0, 0), *transform @ (record["width"], record["height"])),
                {label: shapely.union_all(each) for label, each in boxes.items()},
            )
        )
    return scenes


def classes(scenes: list[LabelledScene]) -> list[str]:
    return sorted({label for scene in scenes for label in scene.objects})
