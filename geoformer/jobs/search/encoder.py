"""Sentences and pictures as embeddings. Importing this is slow, as it brings in torch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from numpy.typing import NDArray

from data_pipelines.atomic import staged
from data_pipelines.errors import InputError
from data_pipelines.index_store import Header, digest
from geoformer.jobs.search.scoring import backdrop_phrases
from geoformer.runtime import clip_towers
from geoformer.runtime.batches import map_batches
from geoformer.runtime.clip_files import TEMPLATES, ClipFiles, find_clip
from geoformer.runtime.hardware import choose_hardware
from geoformer.runtime.sentences import check_length
from geoformer.runtime.workers import loaded_once

_text_tower = lru_cache(maxsize=1)(clip_towers.load_text_tower)
_image_tower = loaded_once(clip_towers.load_image_tower)
_context = lru_cache(maxsize=1)(clip_towers.load_context)
_BATCH, _BATCH_ON_CPU = 256, 24


@lru_cache(maxsize=4)
def model_of(index: Path, header: Header, name: str | None = None) -> ClipFiles:
    """The model that made `index`. `name` may say where it is now; another model is refused."""
    files = find_clip(name or header.model)
    if files.fingerprint != header.fingerprint:
        raise InputError(
            f"{index}: was made with the model {header.model} (fingerprint {header.fingerprint[:8]}), "
            f"and {files.name} is another ({files.fingerprint[:8]}); use the first, or make a new index"
        )
    return files


def unload() -> None:
    """Free the towers. They are loaded again when next needed."""
    _text_tower.cache_clear()
    _image_tower.cache_clear()  # type: ignore[attr-defined]


def embed_phrases(files: ClipFiles, phrases: Sequence[str], templates: Sequence[str]) -> NDArray[np.float32]:
    """Unit vectors [phrases, D], each the mean over the phrase set in every template."""
    tower = _text_tower(files)
    longest = max(templates, key=len)
    for phrase in phrases:
        check_length(phrase, lambda text: tower.fits(longest.replace("{}", text)))
    return tower.phrases(phrases, templates).numpy()


def embed_backdrop(files: ClipFiles) -> NDArray[np.float32]:
    """The backdrop for a new index. It takes as long as a small scene does, so it is kept beside the hub's models."""
    phrases = backdrop_phrases()
    cached = cached_assets_path("geoformer") / f"backdrop-{digest(files.fingerprint, phrases, TEMPLATES)}.npy"
    if not cached.exists():
        backdrop = embed_phrases(files, phrases, TEMPLATES)
        with staged(cached) as draft:
            np.save(draft, backdrop)
    return np.load(cached)


def embed_example(files: ClipFiles, picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """For one picture, preparing a faster tower would cost more than it saves."""
    return embed_pictures(files, "cpu", "fp32", [picture])[0]


def embed_pictures(
    files: ClipFiles, device: str | None, precision: str | None, pictures: Sequence[NDArray[np.uint8]]
) -> NDArray[np.float32]:
    """Unit vectors [pictures, D] of RGB pictures [3, H, W] of any sizes."""
    chosen, fastest = choose_hardware(device, precision)
    tower = _image_tower(files, chosen, fastest)

    def embed(batch: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        return tower([torch.from_numpy(picture) for picture in batch]).features[0].cpu().numpy()

    return np.concatenate(map_batches(embed, pictures, chosen, _BATCH_ON_CPU if chosen.type == "cpu" else _BATCH))


def situate(files: ClipFiles, embeddings: NDArray[np.float32], places: NDArray[np.float64]) -> NDArray[np.float32]:
    """The embeddings of pictures at `places`, for a model that was tuned to know those."""
    if not files.context:
        return embeddings
    return _context(files)(torch.from_numpy(embeddings), torch.from_numpy(places).float()).numpy()
