"""A trained model's answers and embeddings."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from geoformer.jobs.places.next_place.model import NextPlace, NextPlaceConfig
from geoformer.jobs.places.next_place.runs import Histories, Numbers
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Batch
from geoformer.waves import SPHERE_WIDTH

_VISITS_AT_ONCE = 2048


def load(folder: ModelFolder, device: torch.device) -> NextPlace:
    return load_network(folder, NextPlaceConfig, NextPlace).requires_grad_(False).to(device)


def probabilities(
    network: NextPlace, histories: Histories, asked: Numbers, when: NDArray[np.float64], count: int
) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
    """For some of `asked` at a time: their numbers, and [those, count] for the visit that follows at `when`."""
    for group, batch in _batches(network, histories, list(asked[:, None])):
        batch["when"] = torch.from_numpy(when[group, None]).to(batch["when"].device)
        yield group, network.probabilities(batch, count)[:, 0].cpu().numpy()


def embed(network: NextPlace, histories: Histories) -> NDArray[np.float32]:
    """The mean of each history's visits, [histories, features]."""
    owners = np.unique(histories.starts, return_inverse=True)[1]
    runs = histories.runs(np.arange(len(owners)), network.config.history)
    sums = np.zeros((owners[-1] + 1, network.config.width + SPHERE_WIDTH), np.float32)
    for group, batch in _batches(network, histories, runs):
        np.add.at(sums, owners[[runs[at][0] for at in group]], network.summed(batch).cpu().numpy())
    return sums / np.bincount(owners)[:, None].astype(np.float32)


def _batches(network: NextPlace, histories: Histories, runs: list[Numbers]) -> Iterator[tuple[list[int], Batch]]:
    for group in histories.grouped(runs, network.config.history, _VISITS_AT_ONCE):
        batch = histories.batch([runs[at] for at in group], network.config.history)
        yield group, {name: values.to(network.locations.device) for name, values in batch.items()}
