"""Precision@20 on NWPU VHR-10: python -m benchmarks.search.precision [all|train]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from numpy.typing import NDArray

import geoformer
from benchmarks.search import datasets, peer
from benchmarks.support import UTM, show
from data_pipelines.geodesy import WGS84, transformer

_HITS, _APART, _NEAR = 20, 150 * datasets.NWPU_RESOLUTION, 100 * datasets.NWPU_RESOLUTION


def precision(ranked: NDArray[np.float64], truth: shapely.Geometry) -> float:
    """The share of the first hits [N, 2] that are near `truth`, skipping those close to a better one."""
    kept = ranked[:1]
    for centre in ranked:
        if len(kept) < _HITS and np.hypot(*(kept - centre).T).min() > _APART:
            kept = np.vstack([kept, centre])
    return shapely.dwithin(truth, shapely.points(kept), _NEAR).sum() / _HITS


def main(folder: Path, split: str) -> None:
    scenes = datasets.nwpu(folder, split)
    paths = [scene.path for scene in scenes]
    indexes = {
        "GeoFormer": geoformer.index(paths, folder / "default.index"),
        "GeoFormer fp32": geoformer.index(paths, folder / "fp32.index", precision="fp32"),
    }
    embeddings, centres = peer.embed_tiles(peer.loop_tiles(paths, sizes=[224]))
    shuffled = np.random.default_rng(0).permutation(centres)
    rows = []
    for label in datasets.classes(scenes):
        rankings = {}
        for name, index in indexes.items():
            hits = geoformer.search(index, label, k=3 * _HITS)
            rankings[name] = np.column_stack(transformer(WGS84, UTM).transform(hits["lon"], hits["lat"]))
        rankings |= {"open_clip": centres[np.argsort(-embeddings @ peer.embed_text(label))], "random tiles": shuffled}
        truth = shapely.union_all([scene.objects.get(label) for scene in scenes])
        rows.append({name: precision(ranked, truth) for name, ranked in rankings.items()})
    rows.append({name: np.mean([row[name] for row in rows]) for name in rows[0]})
    labels = [*datasets.classes(scenes), "mean"]
    show(f"Precision@20, {len(scenes)} images", ({"class": a} | b for a, b in zip(labels, rows, strict=True)))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1] if sys.argv[1:] else "all")
