"""The peer: plain OpenCLIP in its fastest format, fed by a loop or by TorchGeo, with embeddings kept in a NumPy file.

python -m benchmarks.search.peer loop|torchgeo OUTPUT.npz SCENE...
python -m benchmarks.search.peer search INDEX.npz "TEXT" HITS.geojson
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray
from torch.nn.functional import interpolate

ARCHITECTURE, SIZES, BATCH = "ViT-B-32-quickgelu", (224, 448), 64
HAS_BF16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))  # if not, fp32 is faster
Tile = tuple[torch.Tensor, tuple[float, float]]
"""Pixels [3, H, W] and their centre in the scene's CRS."""


@cache
def model(precision: str = "pure_bf16" if HAS_BF16 else "fp32") -> Any:
    return open_clip.create_model(ARCHITECTURE, "openai", precision=precision).eval()


def loop_tiles(scenes: Iterable[str | Path], sizes: Sequence[int] = SIZES) -> Iterator[Tile]:
    """Half-overlapping tiles that are mostly data. Reading each scene whole is the quickest way."""
    import rasterio

    for path in scenes:
        with rasterio.open(path) as scene:
            pixels, valid = torch.from_numpy(scene.read([1, 2, 3])), scene.read_masks(1)
        for size in sizes:
            rows, columns = ([*range(0, side - size, size // 2), max(0, side - size)] for side in valid.shape)
            for top in rows:
                for left in columns:
                    if np.count_nonzero(valid[top : top + size, left : left + size]) > size * size / 2:
                        centre = scene.transform @ (left + size / 2, top + size / 2)
                        yield pixels[:, top : top + size, left : left + size], centre


def torchgeo_tiles(scenes: Iterable[str | Path]) -> Iterator[Tile]:
    from torchgeo.datasets import RasterDataset
    from torchgeo.samplers import GridGeoSampler

    dataset = RasterDataset(list(scenes))
    for size in SIZES:
        for query in GridGeoSampler(dataset, size, size // 2):
            x, y = query[:2]
            yield dataset[query]["image"].byte(), ((x.start + x.stop) / 2, (y.start + y.stop) / 2)


@torch.inference_mode()
def embed_tiles(tiles: Iterator[Tile]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Unit vectors [N, D] and centres [N, 2]."""
    mean, std = (
        255 * torch.tensor(each).view(3, 1, 1) for each in (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    )
    embeddings, centres = [], []
    while batch := list(islice(tiles, BATCH)):
        resized = [
            tile if tile.shape[1:] == (224, 224) else interpolate(tile[None], 224, mode="bicubic", antialias=True)[0]
            for tile, _ in batch
        ]
        pixels = (torch.stack(resized) - mean) / std
        embeddings.append(model().encode_image(pixels.bfloat16() if HAS_BF16 else pixels, normalize=True))
        centres += [centre for _, centre in batch]
    return torch.cat(embeddings).float().numpy(), np.array(centres)


@torch.inference_mode()
def embed_text(text: str) -> NDArray[np.float32]:
    """In fp32, which loads faster than bf16 and so is the quicker for one sentence."""
    words = open_clip.get_tokenizer(ARCHITECTURE)([f"a satellite photo of {text}."])
    return model("fp32").encode_text(words, normalize=True)[0].numpy()


def index(feeder: str, output: str | Path, *scenes: str | Path) -> int:
    """Returns the number of tiles."""
    embeddings, centres = embed_tiles({"loop": loop_tiles, "torchgeo": torchgeo_tiles}[feeder](scenes))
    np.savez(output, embeddings=embeddings, centres=centres)
    return len(centres)


def search(path: str, text: str, output: str) -> None:
    stored = np.load(path)
    scores = stored["embeddings"] @ embed_text(text)
    hits = [
        {
            "type": "Feature",
            "properties": {"score": float(scores[at])},
            "geometry": {"type": "Point", "coordinates": stored["centres"][at].tolist()},
        }
        for at in np.argsort(-scores)[:10]
    ]
    Path(output).write_text(json.dumps({"type": "FeatureCollection", "features": hits}))


if __name__ == "__main__":
    if sys.argv[1] == "search":
        search(*sys.argv[2:])
    else:
        index(*sys.argv[1:])
