"""How well hidden patches are guessed, and what a linear probe gains over random weights."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from data_pipelines.labels.chips import Chips, read_chips
from data_pipelines.workspace import workspace
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.gallery import draw_gallery, picture_of
from geoformer.jobs.vision.pretraining.examples import fixed_batches
from geoformer.jobs.vision.pretraining.model import Pretrainer, PretrainerConfig
from geoformer.jobs.vision.probing import probe_answers
from geoformer.jobs.vision.sources import UnlabelledData, over_chips
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_SHOWN = 12


def evaluate(folder: ModelFolder, data: UnlabelledData, split: str, figure: Any) -> Scores:
    """The probe needs labelled `data.chips`. Without them, held-out tiles of the images stand for val and test."""
    model, device = adapting.load(Pretrainer, PretrainerConfig, folder), choose_device()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        models = {"model": model, "random weights": adapting.build(Pretrainer, model.config).eval()}
    listing = data.listing() if data.chips else None
    amounts = listing.class_amounts(data.target) if listing else None
    with workspace(None, "evaluate") as scratch:
        reading = data.reading(scratch, model.config.imagery, model.config.size)
        chips = read_chips(listing, reading, amounts) if listing else data.unlabelled(reading, ("train", "val"))
        which = chips.of(split if listing or split == "train" else "val")
        scores = {name: {"patch_error": _patch_error(each, chips, which)} for name, each in models.items()}
        if figure:
            _draw(figure, model, chips, which[:: max(1, len(which) // _SHOWN)][:_SHOWN])
        if amounts is not None:
            labels = torch.from_numpy(amounts[chips.rows].argmax(axis=1))
            for name, each in models.items():
                features = over_chips(each.to(device).encoder.describe, chips, np.arange(len(labels)), device)
                answers = probe_answers(features, labels, chips, split)
                scores[name]["probe_accuracy"] = (answers == labels[which]).float().mean().item()
            commonest = labels[chips.of("train")].mode().values
            scores["commonest"] = {"probe_accuracy": (labels[which] == commonest).float().mean().item()}
    return scores


@torch.no_grad()
def _patch_error(model: Pretrainer, chips: Chips, which: Any) -> float:
    """The mean squared error of the texture."""
    batches = fixed_batches(chips.pixels, which, model.patch_count)
    return sum(model.losses(batch)["loss"].item() * len(batch["pixels"]) for batch in batches) / len(which)


@torch.no_grad()
def _draw(figure: Any, model: Pretrainer, chips: Chips, which: Any) -> None:
    (batch,) = fixed_batches(chips.pixels, which, model.patch_count)
    imagery = model.config.imagery
    encoder = model.encoder
    truth, guesses, wanted = model.guess(batch["pixels"], batch["order"])
    places = wanted[..., None].expand_as(guesses)
    tone, contrast = model.tones(truth.gather(1, places))
    filled = truth.scatter(1, places, tone + contrast * guesses)
    mean, spread = (np.reshape(each, (-1, 1, 1)) for each in (imagery.mean, imagery.spread))
    pairs = F.fold(torch.stack([truth, filled], 1).flatten(0, 1).mT, encoder.size, encoder.patch, stride=encoder.patch)
    pictures = [picture_of(mean + spread * each, imagery) for each in pairs.numpy()]
    draw_gallery(figure, pictures, ["truth", "guessed"] * len(which), "Guessed texture, in each patch's true colour")
