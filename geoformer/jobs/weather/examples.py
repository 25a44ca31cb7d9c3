"""Chains of weather states to train on. None crosses a gap in time or the end of its split."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from data_pipelines.errors import InputError
from data_pipelines.weather.fields import Channel, Weather, channels_text
from data_pipelines.weather.quantities import quantity_named
from data_pipelines.weather.times import HOUR, Times, span_text
from geoformer.jobs.weather.domain import Domain, Map
from geoformer.jobs.weather.model import WeatherConfig, WeatherModel
from geoformer.jobs.weather.series import Series, as_hours, grid_of, starts_with
from geoformer.jobs.weather.settings import WeatherData, map_of
from geoformer.jobs.weather.statistics import measure, seasons_of
from geoformer.runtime.tasks import Batch, Settings
from geoformer.tokenizers.fields import Lattice

_BLIND_SHARE = 0.05  # of examples that are shown one time only, so that a lone state can start a forecast
_VALIDATION_STARTS = 32


class WeatherExamples:
    """`config` is the model's with its domain filled in, and `buffers` are empty if it has been trained before."""

    def __init__(self, settings: Settings[WeatherConfig, WeatherData], folder: Path, progress: bool) -> None:
        self.data, self.config, self.batch_size = settings.data, settings.model, settings.training.batch_size
        weather, domain = Weather(self.data.files, folder), self.config.domain
        is_new = domain == Domain()
        maps, levels, upper = self.data.maps(weather, self.config.shortest) if is_new else (domain.maps, (), 0)
        self.series = Series(weather, maps, None if is_new else grid_of(domain.lattice), self.data.regrid)
        if self.series.times is None:
            raise InputError(f"{weather.name}: has no times to learn from")
        self.splits, grid = self.data.splits(self.series.times), self.series.grid
        self.starts = self._find_starts()
        mirrors, is_even = "mirror" in self.data.symmetries, np.abs(np.add(grid.latitudes, grid.latitudes[::-1])) < 0.01
        if mirrors and not is_even.all():
            raise InputError("data.symmetries: mirror needs a grid that reaches as far south as north")
        self.buffers: dict[str, Any] = {}
        if is_new:
            statics = self._read_statics(Weather(self.data.static_files, folder) if self.data.static_files else weather)
            statistics = measure(self.series, self.splits["train"], self.config, progress)
            self.buffers |= statistics.buffers
            lattice = Lattice(levels, grid.latitudes, grid.longitudes, grid.is_periodic)
            domain = Domain(lattice, maps, upper, statics, statistics.hours, "monthly" in self.buffers, (), mirrors)
        seasons = seasons_of(self.splits["train"], domain.seasons)
        self.config = replace(self.config, domain=replace(domain, seasons=seasons))
        self.facts: dict[str, Any] = {"variables": channels_text(self.series.channels), "grid": str(grid)}
        self.facts |= {name: span_text(self.splits[name]) for name in ("train", "val")}

    def tailored(self, given: WeatherModel) -> WeatherModel:
        """A new network with the data's statistics, or a trained one, which keeps its own."""
        if not self.buffers and not given.memory.any():
            raise InputError("model.domain is filled in by training; leave it out")
        network = WeatherModel(self.config)
        known = {name: torch.as_tensor(values) for name, values in self.buffers.items()} or given.state_dict()
        network.load_state_dict(known, strict=False)
        self.series.mask = network.mean[0].isnan().numpy()
        return network

    def _find_starts(self) -> dict[tuple[str, int, int], Times]:
        """For each split, step and number of links. A chain is left out of a split that is too short for it."""
        kinds = [(step, 1) for step in self.config.steps] + [(max(self.config.steps), self.data.chain)]
        found = {
            (split, *kind): starts_with(self.splits[split], np.unique(self._offsets(*kind)).tolist())
            for split in ("train", "val")
            for kind in kinds
        }
        for (split, step, links), starts in found.items():
            if not len(starts) and links == 1 and (split == "train" or step == self.config.shortest):
                raise InputError(
                    f"data.{split}: its {span_text(self.splits[split])} hold no step of {step} h after "
                    f"{self.config.history} times {self.config.shortest} h apart; change model.steps or the period"
                )
        return {key: starts for key, starts in found.items() if len(starts)}

    def _offsets(self, step: int, links: int) -> np.ndarray:
        """Hours [links + 1, history] from the start."""
        return step * np.arange(links + 1)[:, None] + self.config.offsets

    def _read_statics(self, weather: Weather) -> tuple[Map, ...]:
        """Into the buffers, standardised. Masks come on all kinds of grids, and are always regridded."""
        channels, grid = [Channel(quantity_named(name).name) for name in self.data.statics], self.series.grid
        weather.check(channels, grid, regrid=True)
        fields = self.buffers["statics"] = np.empty((len(channels), *grid.shape), np.float32)
        for number, channel in enumerate(channels):
            times = weather.times([channel])
            field = weather.read([channel], self.splits["train"][:1] if times is None else times[:1], grid)[0, 0]
            fields[number] = np.nan_to_num((field - np.nanmean(field)) / (np.nanstd(field) or 1))
        return tuple(map_of(weather, channel, "static") for channel in channels)

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        """Towards the end of training, every other batch is a chain of the longest steps."""
        chain = "train", max(self.config.steps), self.data.chain
        is_turn = np.random.default_rng(int(done * 2**40)).random() < 0.5  # alike in all processes of a team
        is_chain = done >= 1 - self.data.chain_share and chain in self.starts and is_turn
        odds = np.power(self.config.steps, -0.5)  # long steps are learnt by heart sooner
        single = "train", int(random.choice(self.config.steps, p=odds / odds.sum())), 1
        _, step, links = key = chain if is_chain else single
        mirrored, backwards = (
            random.random(size) < 0.5 * (name in self.data.symmetries) for name in ("mirror", "reverse")
        )
        offsets = self._offsets(step, links)
        offsets = np.where(backwards[:, None, None], offsets[::-1, ::-1], offsets)
        batch = self._batch(random.choice(self.starts[key], size)[:, None, None] + offsets * HOUR, step)
        turned = random.integers(self.series.grid.shape[1] if self.series.grid.is_periodic else 1, size=size)
        extras = {
            "gains": random.lognormal(0, self.data.jitter, size).astype(np.float32),
            "turned": turned,
            "mirrored": mirrored,
            "reversed": backwards,
            "known": random.random(size) > _BLIND_SHARE,
        }
        return {name: torch.as_tensor(each).to(device) for name, each in (batch | extras).items()}

    def validation(self) -> Iterator[Batch]:
        for (split, step, links), starts in self.starts.items():
            if split == "val":
                chosen = starts[np.unique(np.linspace(0, len(starts) - 1, _VALIDATION_STARTS).astype(int))]
                for part in np.array_split(chosen, -(-len(chosen) // self.batch_size)):
                    yield self._batch(part[:, None, None] + self._offsets(step, links) * HOUR, step)

    def _batch(self, times: Times, step: int) -> Batch:
        values = np.stack([self.series.at(time) for time in times.flat]).reshape(*times.shape, *self.series.shape)
        return {
            "values": torch.from_numpy(values),
            "times": as_hours(times),
            "hours": torch.tensor(step),
            "known": torch.ones(len(times), dtype=torch.bool),
            "areas": torch.tensor(self.series.grid.areas, dtype=torch.float32),
        }
