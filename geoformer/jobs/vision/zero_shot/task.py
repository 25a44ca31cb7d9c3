"""The `zero_shot` task of `train` and `evaluate`."""

from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from data_pipelines.labels.chips import read_chips
from data_pipelines.labels.splits import SPLITS
from data_pipelines.workspace import workspace
from geoformer.jobs.vision.clip import clip_of, stretch_of, words_of
from geoformer.jobs.vision.confusion import always, class_scores, confusion, draw_confusion
from geoformer.jobs.vision.probing import probe_answers
from geoformer.jobs.vision.sources import UnlabelledData, chip_imagery, over_chips
from geoformer.jobs.vision.zero_shot.model import ZeroShot, ZeroShotConfig
from geoformer.jobs.vision.zero_shot.running import embedder
from geoformer.runtime.clip_files import TEMPLATES
from geoformer.runtime.clip_towers import load_text_tower
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores, Settings, Task


class _Tiles:
    """No label is used, but to share out splits that the chips lack."""

    def __init__(self, settings: Settings[ZeroShotConfig, UnlabelledData], folder: Path, progress: bool) -> None:
        self.chips = settings.data.unlabelled(settings.data.reading(folder, as_colour=True), ("train",))
        most = settings.data.tiles if settings.model.shares else 1
        self.which = np.sort(np.random.default_rng(0).permutation(self.chips.of("train"))[:most])
        self.progress = progress
        self.facts = {"tiles": len(self.which)}

    def tailored(self, network: ZeroShot) -> ZeroShot:
        files = clip_of(network.config)
        stretch = stretch_of(self.chips)
        classes = network.config.classes
        phrases = classes.values() if isinstance(classes, dict) else map(words_of, classes)
        self.texts = load_text_tower(files).phrases(list(phrases), TEMPLATES)
        facts = {
            "imagery": chip_imagery(self.chips),
            "stretch": stretch and astuple(stretch),
            "width": self.texts.shape[1],
        }
        return ZeroShot(replace(network.config, clip=files.name, fingerprint=files.fingerprint, **facts))  # type: ignore[arg-type]

    def fit(self, network: ZeroShot, device: torch.device) -> dict[str, float]:
        """With no labels, all that can be told of the answers is how sure they are."""
        embeddings = over_chips(embedder(network.config, device), self.chips, self.which, device, self.progress)
        network.fit(self.texts, embeddings)
        entropy = torch.special.entr(network(embeddings).softmax(dim=1)).sum(dim=1).mean().item()
        return {"train_entropy": entropy}


def _evaluate(folder: ModelFolder, data: UnlabelledData, split: str, figure: Any) -> Scores:
    model = load_network(folder, ZeroShotConfig, ZeroShot)
    device = choose_device()
    listing = data.listing()
    names, marks = listing.classes(data.target, known=model.config.names)
    with workspace(None, "evaluate") as scratch:
        chips = read_chips(listing, data.reading(scratch, model.config.imagery), marks, {*SPLITS, split})
        which = chips.of(split)
        labels = torch.from_numpy(marks[chips.rows].argmax(axis=1))
        embeddings = over_chips(embedder(model.config, device), chips, np.arange(len(labels)), device)
    raw = embeddings[which] @ model.texts.T
    answers = {
        "model": model(embeddings[which]).argmax(dim=1),
        "raw": raw.argmax(dim=1),
        "corrected": (raw + model.offsets).argmax(dim=1),
    }
    answers["shuffled"] = answers["model"][np.random.default_rng(0).permutation(len(which))]
    if {*chips.splits} >= {"train", "val"}:
        answers["linear probe"] = probe_answers(embeddings, labels, chips, split)
    matrices = {name: confusion(labels[which], found, len(names)) for name, found in answers.items()}
    matrices["commonest"] = always(int(labels.mode().values), matrices["raw"])
    if figure:
        for axes, name in zip(figure.subplots(2, 2).flat, ("raw", "corrected", "model", "shuffled"), strict=True):
            draw_confusion(axes, matrices[name], names)
            axes.set_title(f"{name}: {axes.get_title()}")
    return {name: class_scores(matrix, names) for name, matrix in matrices.items()}


TASK = Task(
    ZeroShotConfig,
    UnlabelledData,
    lambda config, pretrained: ZeroShot(config),
    _Tiles,
    _evaluate,
    tailor=lambda network, tiles, device: tiles.tailored(network),
    solve=lambda network, tiles, device: tiles.fit(network, device),
)
