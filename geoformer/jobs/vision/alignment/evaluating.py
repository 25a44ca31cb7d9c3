"""Finding each image's own texts and each text's own image, beside the untuned CLIP and chance."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import hypergeom

from data_pipelines.errors import InputError
from data_pipelines.workspace import workspace
from geoformer.jobs.vision.alignment.examples import CaptionData, Pairs
from geoformer.jobs.vision.alignment.model import Aligner, AlignerConfig
from geoformer.jobs.vision.clip import as_pictures, clip_of, stretch_of
from geoformer.jobs.vision.gallery import draw_gallery
from geoformer.runtime.clip_towers import is_plain_clip, load_clip
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_RANKS = (1, 5, 10)
_SHOWN, _HITS = 5, 5


def build(config: AlignerConfig, pretrained: bool = True) -> Aligner:
    files = clip_of(config)
    if not is_plain_clip(clip := load_clip(files)):
        raise InputError(f"{config.clip}: only a CLIP with a plain ViT and its own text tower can be tuned")
    return Aligner(replace(config, clip=files.name, fingerprint=files.fingerprint), clip)


@torch.no_grad()
def evaluate(folder: ModelFolder, data: CaptionData, split: str, figure: Any) -> Scores:
    model = load_network(folder, AlignerConfig, build)
    with workspace(None, "evaluate") as scratch:
        pairs = Pairs(data, [split], scratch, captions_only=True)
        pairs.encode(model.config, choose_device(), False)
        batch = pairs.batch_of(pairs.chips.of(split))
        found = {
            name: each.similarities(batch).numpy()
            for name, each in (("model", model), ("untuned", build(model.config)))
        }
        if figure:
            _draw(figure, pairs, found["model"], batch["pairs"].numpy())
    found["chance"] = np.zeros_like(found["model"])
    return {name: recalls(similarities, batch["pairs"].numpy()) for name, similarities in found.items()}


def recalls(similarities: NDArray, pairs: NDArray) -> dict[str, float]:
    """Both are [images, distinct texts]. Only an image's own copy of a text is right, and ties fall at random."""
    copies, (images, texts) = pairs.sum(axis=0), np.nonzero(pairs)
    best = np.where(pairs > 0, similarities, -np.inf).max(axis=1, keepdims=True)
    to_text = (
        (similarities > best) @ copies,
        (similarities == best) @ copies,
        ((similarities == best) * pairs).sum(axis=1),
    )
    own = similarities[images, texts]
    ranked = np.sort(similarities.T, axis=1)
    below, upto = (
        np.array([ranked[text].searchsorted(value, side) for text, value in zip(texts, own, strict=True)])
        for side in ("left", "right")
    )
    to_image = len(similarities) - upto, upto - below, np.ones(len(own))
    scores = {
        f"{name}@{rank}": float(np.average(_chance_of_a_hit(rank, *counts), weights=weights))
        for name, counts, weights in (("text", to_text, None), ("image", to_image, pairs[images, texts]))
        for rank in _RANKS
    }
    return {"mean_recall": float(np.mean([*scores.values()]))} | scores


def _chance_of_a_hit(rank: int, ahead: NDArray, tied: NDArray, right: NDArray) -> NDArray:
    return 1 - hypergeom.pmf(0, tied, right, (rank - ahead).clip(0, tied))


def _draw(figure: Any, pairs: Pairs, similarities: NDArray, truth: NDArray) -> None:
    pictures, captions, to_pictures = [], [], as_pictures(stretch_of(pairs.chips))
    for text in np.linspace(0, len(pairs.sentences) - 1, _SHOWN + 2)[1:-1].astype(int):
        best = np.argsort(-similarities[:, text])[:_HITS]
        pictures += [each.movedim(0, -1).numpy() for each in to_pictures(torch.from_numpy(pairs.chips.pixels[best]))]
        captions += [
            f"{pairs.sentences[text][:100] * (rank == 0)}\n{rank + 1}{': has this text' * bool(truth[at, text])}"
            for rank, at in enumerate(best)
        ]
    draw_gallery(figure, pictures, captions, "The best images for some texts", len(pictures) // _SHOWN)
