"""Chips with no targets."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.pretraining.model import Pretrainer, PretrainerConfig
from geoformer.jobs.vision.sources import Draws, UnlabelledData, chip_facts, chip_imagery, turned_at_random
from geoformer.runtime.tasks import Batch, Settings

_MOST_VALIDATED = 512


class UnlabelledExamples:
    def __init__(self, settings: Settings[PretrainerConfig, UnlabelledData], folder: Path, progress: bool) -> None:
        self.chips = settings.data.unlabelled(settings.data.reading(folder, size=settings.model.size), ("train", "val"))
        self.draws = Draws(self.chips.of("train"), settings.training)
        self.val = self.chips.of("val")
        self.facts, self.patches = chip_facts(self.chips), 0

    def tailored(self, network: Pretrainer) -> Pretrainer:
        network = adapting.tailored(network, chip_imagery(self.chips))
        self.patches = network.patch_count
        return network

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        pixels = turned_at_random(self.chips.pixels[self.draws.take(size, done)], random)
        return {"pixels": pixels.to(device), "order": torch.from_numpy(random.random((size, self.patches))).to(device)}

    def validation(self) -> Iterable[Batch]:
        return fixed_batches(self.chips.pixels, self.val[:: 1 + len(self.val) // _MOST_VALIDATED], self.patches)


def fixed_batches(pixels: NDArray, which: NDArray[np.intp], patches: int) -> Iterable[Batch]:
    """The same patches are hidden each time."""
    random = np.random.default_rng(0)
    for part in np.array_split(which, 1 + len(which) // 64):
        yield {"pixels": torch.from_numpy(pixels[part]), "order": torch.from_numpy(random.random((len(part), patches)))}
