"""Batches of people's histories."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from data_pipelines.errors import InputError
from geoformer.jobs.places.next_place.model import NextPlace, NextPlaceConfig
from geoformer.jobs.places.next_place.runs import Numbers
from geoformer.jobs.places.next_place.visits import NextPlaceData, histories_of, questions
from geoformer.jobs.places.tailoring import carry_over
from geoformer.runtime.tasks import Batch, Settings

MOST_PLACES = 200_000
_UNTIMED_SHARE, _VISITS_AT_ONCE, _MOST_VALIDATED = 0.5, 1024, 20_000


class NextPlaceExamples:
    """A batch's `size` counts visits. Half of the questions give the time of the next visit, so that it is optional."""

    def __init__(self, settings: Settings[NextPlaceConfig, NextPlaceData], folder: Path, progress: bool) -> None:
        self.data, self.history, self.schedule = settings.data, settings.model.history, settings.training
        visits = settings.data.visits()
        self.locations = visits[visits["split"] == "train"].groupby("place")[["lon", "lat"]].median()
        if len(self.locations) > MOST_PLACES:
            raise InputError(f"the training data has over {MOST_PLACES:,} places; take a smaller area or larger cells")
        self.histories, _ = histories_of(visits, self.locations.index)
        self.asked = {split: questions(visits, split) for split in ("train", "val")}
        val = self.asked["val"]
        self.asked["val"] = val[self.histories.places[val + 1] < len(self.locations)][:_MOST_VALIDATED]
        if lacking := [split for split, asked in self.asked.items() if not len(asked)]:
            raise InputError(f"the {lacking[0]} split has no trip of two visits to known places; give more data")
        self.facts = {"visits": visits["split"].value_counts().to_dict(), "users": visits["user"].nunique()}
        self._plan: list[list[Numbers]] = []
        self._passes = np.random.default_rng(self.schedule.seed)

    def tailored(self, network: NextPlace) -> NextPlace:
        cell = self.data.cell if self.data.tracks else None
        config = replace(
            network.config,
            places=tuple(self.locations.index),
            cell=cell,
            stays=self.data.stays,
            timezone=self.data.timezone,
        )
        new = carry_over(network, NextPlace(config), network.config.places, config.places, ("embeddings", "popularity"))
        new.locations.copy_(torch.tensor(self.locations.to_numpy()))
        return new

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        while len(self._plan) <= (step := round(done * self.schedule.epochs * self.schedule.steps)):
            runs = self.histories.runs(self.asked["train"], self.history, int(self._passes.integers(self.history)))
            runs = [runs[at] for at in self._passes.permutation(len(runs))]
            groups = list(self.histories.grouped(runs, self.history, size))
            self._plan += [[runs[at] for at in groups[group]] for group in self._passes.permutation(len(groups))]
        return {name: values.to(device) for name, values in self._batch(self._plan[step], random).items()}

    def validation(self) -> Iterator[Batch]:
        runs, random = self.histories.runs(self.asked["val"], self.history), np.random.default_rng(0)
        for group in self.histories.grouped(runs, self.history, 4 * _VISITS_AT_ONCE):
            yield self._batch([runs[at] for at in group], random)

    def _batch(self, runs: list[Numbers], random: np.random.Generator) -> Batch:
        batch = self.histories.batch(runs, self.history)
        batch["when"][torch.from_numpy(random.random(batch["when"].shape) < _UNTIMED_SHARE)] = torch.nan
        return batch


def known_places(network: NextPlace) -> pd.DataFrame:
    """`lon, lat` by id."""
    return pd.DataFrame(
        network.locations.cpu().numpy(), pd.Index(network.config.places, str, name="venue"), ["lon", "lat"]
    )
