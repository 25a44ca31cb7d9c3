"""APLS of networks made from a U-Net's probabilities: python -m benchmarks.roads.masks [test|val]"""

import sys
from typing import Any

import numpy as np

import geoformer
from benchmarks.support import data, show

METHODS: dict[str, dict[str, Any]] = {"default": {}, "no gaps closed": {"gap": 0}}


def apls_by_tile(split: str, **options: Any) -> dict[str, float]:
    scores = {}
    for mask in sorted(data("roads", "massachusetts", split).glob("*_unet.tif")):
        tile = mask.name.removesuffix("_unet.tif")
        network = geoformer.roads(mask=mask, resolution=1, **options)
        truth = data("roads", "graph_pairs", f"mass_{tile}_truth.geojson")
        scores[tile] = geoformer.score("roads", truth, network, planar=True).apls
    return scores


def plain_skeleton(tile: str) -> float:
    """The baseline that comes with the data: the same probabilities cut at 0.5 and thinned."""
    pair = (data("roads", "graph_pairs", f"mass_{tile}_{side}.geojson") for side in ("truth", "proposal"))
    return geoformer.score("roads", *pair, planar=True).apls


if __name__ == "__main__":
    columns = {name: apls_by_tile(sys.argv[1] if sys.argv[1:] else "test", **each) for name, each in METHODS.items()}
    columns["plain skeleton"] = {tile: plain_skeleton(tile) for tile in columns["default"]}
    rows = [{"tile": tile} | {name: each[tile] for name, each in columns.items()} for tile in columns["default"]]
    show("APLS", [*rows, {"tile": "mean"} | {name: np.mean([*each.values()]) for name, each in columns.items()}])
