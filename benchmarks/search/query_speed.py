"""Cold commands, and warm queries over a million tiles: python -m benchmarks.search.query_speed"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from scipy import ndimage

import geoformer
from benchmarks.search import datasets, peer
from benchmarks.support import UTM, data, run_module, show
from data_pipelines.grid import Grid
from data_pipelines.index_store import IndexStore, matrix
from geoformer.jobs.search.places import Search
from geoformer.jobs.search.scoring import Query, search_vectors
from geoformer.jobs.search.terms import make_terms

_SIDE, _BLOCKS_ACROSS, _HITS = 24, 42, 20
QUERIES = [
    "an airport",
    "a marina",
    "a golf course",
    "a quarry",
    "a roundabout",
    "greenhouses",
    "a stadium",
    "a railway yard",
    "a beach",
    "storage tanks",
    "a vineyard",
    "a cemetery",
    "a bridge over a river",
    "terraced houses",
    "a cargo ship",
    "a tennis court",
    "pine forest",
    "a motorway junction",
    "a swimming pool",
    "a sewage works",
]


def made_up_block(real: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    """Embeddings [24 x 24, D] that drift from one real tile to another, with noise of the real tiles' covariance."""
    anchors = real[random.integers(len(real), size=(8, 8))]
    spread = ndimage.zoom(np.eye(8, dtype=np.float32), (_SIDE / 8, 1), order=1)
    field = np.einsum("ya,xb,abd->yxd", spread, spread, anchors, optimize=True).reshape(_SIDE**2, -1)
    field += 0.2 * np.diff(real[random.integers(len(real), size=(4, len(field)))], axis=0)[::2].sum(axis=0)
    return field / np.linalg.norm(field, axis=1, keepdims=True)


def million_tiles(folder: Path, scenes: list[Path] | None = None) -> Path:
    """Embedding that many takes hours, so they are made up from real ones, and stored as `index` stores them."""
    if scenes is None:
        scenes = [scene.path for scene in datasets.nwpu(folder, "test") + datasets.ucm(folder, "test")]
        scenes.append(data("places", "scenes", "brig_aerial_rgb.tif"))
    seed = IndexStore.open(geoformer.index(scenes, folder / "seed"))
    real, random = matrix(seed.tiles(["embedding"])["embedding"]), np.random.default_rng(0)
    store = IndexStore.create(folder / "million.index", seed.header, seed.backdrop)
    grid = Grid(UTM, Affine(0.5, 0, 400_000, 0, -0.5, 5_200_000), 1, 1)
    corners = np.indices((_SIDE, _SIDE)).reshape(2, -1).T * 112
    for number, offset in enumerate(np.ndindex(_BLOCKS_ACROSS, _BLOCKS_ACROSS)):
        boxes = np.c_[corners, corners + 224] + np.tile(offset, 2) * _SIDE * 112
        embeddings, (lon, lat) = made_up_block(real, random), grid.lonlat(*(boxes[:, :2] + 112).T)
        same = {"block": number, "sources": [0], "scene": "made up", "date": None, "size": 112}
        store.add_tiles(
            {name: [value] * len(boxes) for name, value in same.items()}
            | {"key": number * len(boxes) + np.arange(len(boxes)), "lon": lon, "lat": lat, "embedding": embeddings}
            | {"geometry": shapely.to_wkb(grid.footprints(boxes))}
            | {"vector": search_vectors(embeddings, boxes, seed.backdrop, 0.5)}
        )
    store.tidy()
    return store.path


def warm(index: Path) -> list[dict[str, object]]:
    """The whole `search` call, text tower included. Recall is of the places that an exact scan gives."""
    store, rows = IndexStore.open(index), []
    places = shapely.points(store.tiles(["lon", "lat"], "key % 100003 = 7").to_pandas().to_numpy())
    for kind, examples in (("sentence", QUERIES), ("place", list(places))):
        exact = [Search(store, Query(make_terms(store, [each], None))).exact(_HITS) for each in examples]
        for example in examples:  # brings the approximate index into memory; no result is cached
            geoformer.search(index, like=example, k=_HITS)
        seconds, recalls = [], []
        for example, truth in zip(examples, exact, strict=True):
            started = time.perf_counter()
            hits = geoformer.search(index, like=example, k=_HITS)
            seconds.append(time.perf_counter() - started)
            recalls.append(np.isin(hits["lon"], truth["lon"]).mean())
        times = {"median ms": 1000 * median(seconds), "slowest ms": 1000 * max(seconds)}
        rows.append({"query": kind, "tiles": len(store)} | times | {"recall@20": np.mean(recalls)})
    return rows


def cold(folder: Path) -> dict[str, float]:
    """Whole processes in turn, on Brig."""
    scene, text, hits = data("places", "scenes", "brig_aerial_rgb.tif"), "an athletics track", folder / "hits.geojson"
    index = geoformer.index(scene, folder / "brig.index").path
    peer.index("loop", folder / "brig.npz", scene)
    runs = [
        (
            run_module("geoformer", "search", index, text, "-o", hits, "--overwrite").seconds,
            run_module(peer.__name__, "search", folder / "brig.npz", text, hits).seconds,
        )
        for _ in range(5)
    ]
    ours, theirs = np.median(runs, axis=0)
    return {"GeoFormer s": ours, "open_clip s": theirs, "ratio": theirs / ours}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        show("Cold search", [cold(Path(scratch))])
        show("Warm search", warm(million_tiles(Path(scratch))))
