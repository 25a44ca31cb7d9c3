"""APLS on the Massachusetts tiles and the SpaceNet scenes: python -m benchmarks.roads.accuracy [test|val]"""

import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd

import geoformer
from benchmarks.support import data, show

METHODS: dict[str, dict[str, Any]] = {"model": {}, "cone rule": {"topology": "cone"}, "skeleton": {"gap": 0}}
SPACENET = {"vegas_img0_rgb": "vegas_img0", "vegas_pan_uint16": "vegas_pan", "paris_img1447_rgb": "paris_img1447"}


def row(name: str, truth: Any, planar: bool, **inputs: Any) -> dict[str, Any]:
    scores = {
        method: geoformer.score("roads", truth, geoformer.roads(**inputs, **options), planar=planar)
        for method, options in METHODS.items()
    }
    return (
        {"scene": name} | {method: each.apls for method, each in scores.items()} | {"TOPO F1": scores["model"].topo_f1}
    )


def massachusetts(split: str, *kinds: str) -> Iterator[dict[str, Any]]:
    for label in sorted(data("roads", "massachusetts", split).glob("*_label.tif")):
        tile = label.name.removesuffix("_label.tif")
        inputs = {"scenes" if kind == "image" else "mask": label.with_name(f"{tile}_{kind}.tif") for kind in kinds}
        yield row(tile, data("roads", "graph_pairs", f"mass_{tile}_truth.geojson"), True, resolution=1, **inputs)


def with_mean(rows: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    table = pd.DataFrame(rows)
    return [*table.to_dict("records"), {"scene": "mean", **table.mean(numeric_only=True)}]


def main(split: str) -> None:
    inputs = {"Imagery": ["image"], "U-Net": ["unet"], "Both": ["image", "unet"], "The labels as masks": ["label"]}
    for title, kinds in inputs.items():
        show(f"{title}: APLS", with_mean(massachusetts(split, *kinds)))
    if split == "test":
        folder = data("roads", "spacenet")
        rows = (
            row(image, folder / f"{truth}_roads.geojson", False, scenes=folder / f"{image}.tif")
            for image, truth in SPACENET.items()
        )
        show("SpaceNet: APLS", with_mean(rows))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "test")
