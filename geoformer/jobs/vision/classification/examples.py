"""Chips and their targets."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from data_pipelines.errors import InputError, attempt, some_of
from data_pipelines.labels.chips import read_chips
from data_pipelines.labels.listing import Listing
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.classification.model import Answer, Classifier, ClassifierConfig
from geoformer.jobs.vision.probing import fit_probe
from geoformer.jobs.vision.sources import ChipData, Draws, chip_facts, chip_imagery, over_chips, turned_at_random
from geoformer.runtime.tasks import Batch, Settings

ANSWERS: dict[str, Answer] = {"classification": "class", "multi_label": "classes", "regression": "numbers"}


def targets_of(
    listing: Listing, columns: Sequence[str], answer: Answer, names: Sequence[str] = ()
) -> tuple[list[str], NDArray[np.float32]]:
    """The outputs' names, or those of a trained model, and [files, names] of numbers or of 0 and 1."""
    if answer != "numbers":
        return listing.classes(columns, answer == "classes", names)
    if not (columns := names or columns):
        raise InputError("regression needs data.target: the table's columns to learn")
    return list(columns), listing.numbers(columns)


class ChipExamples:
    def __init__(self, settings: Settings[ClassifierConfig, ChipData], folder: Path, progress: bool) -> None:
        data = settings.data
        schedule = settings.training
        self.answer = ANSWERS[settings.task]
        self.progress = progress
        listing = data.listing()
        found = attempt(listing.problems, targets_of, listing, data.target, self.answer)
        self.names, targets = found or ([], np.ones((len(listing.files), 1), np.float32))
        is_classes = found and self.answer != "numbers"
        if is_classes:
            if unseen := np.compress(targets[listing.splits == "train"].sum(axis=0) == 0, self.names).tolist():
                listing.problems.append(f"{listing.table.name}: no training examples of {some_of(unseen)}")
            if len(self.names) < 1 + (self.answer == "class"):
                listing.problems.append(f"{listing.table.name}: has too few classes ({some_of(self.names) or 'none'})")
        reading = data.reading(folder, size=settings.model.size)
        self.chips = read_chips(listing, reading, targets if is_classes else None, ("train", "val"))
        self.targets = torch.from_numpy(targets[self.chips.rows])
        self.train, self.val = self.chips.of("train"), self.chips.of("val")
        self.draws, self.mixup = Draws(self.train, schedule), settings.model.mixup
        self.facts = chip_facts(self.chips) | {"mean_target": self.targets[self.train].double().mean(dim=0).tolist()}

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        """Mixup blends pairs of chips and their classes. A blend has no true number, so regression goes without."""
        drawn = self.draws.take(size, done)
        batch = {"pixels": turned_at_random(self.chips.pixels[drawn], random), "targets": self.targets[drawn]}
        share = random.beta(self.mixup, self.mixup) if self.mixup and self.answer != "numbers" else 0
        moved = {name: each.to(device).float() for name, each in batch.items()}
        return {name: each.lerp(each.flip(0), share) if share else each for name, each in moved.items()}

    def validation(self) -> Iterable[Batch]:
        for part in np.array_split(self.val, 1 + len(self.val) // 50):
            yield {"pixels": torch.from_numpy(self.chips.pixels[part]), "targets": self.targets[part]}

    def tailored(self, network: Classifier) -> Classifier:
        spread, mean = torch.std_mean(self.targets[self.train].double(), dim=0, correction=0)
        units = tuple((centre, scale or 1.0) for centre, scale in zip(mean.tolist(), spread.tolist(), strict=True))
        facts = {"answer": self.answer, "names": tuple(self.names), "units": units if self.answer == "numbers" else ()}
        return adapting.tailored(network, chip_imagery(self.chips), **facts)

    def probe(self, network: Classifier, device: torch.device) -> dict[str, float] | None:
        """A frozen encoder sees each chip once."""
        if network.config.tuning != "probe":
            return None
        describe = network.eval().to(device).encoder.describe
        train, val = (
            (over_chips(describe, self.chips, part, device, self.progress), self.targets[part])
            for part in (self.train, self.val)
        )
        network.head, losses = fit_probe(train, val, len(self.names), network.loss)
        return losses
