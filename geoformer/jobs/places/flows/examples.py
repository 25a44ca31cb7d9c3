"""Windows of readings to learn from."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import torch

from data_pipelines.errors import InputError, some_of
from data_pipelines.places.locations import read_locations
from data_pipelines.places.sensors import count_tracks, read_sensors
from data_pipelines.places.tracks import read_tracks
from data_pipelines.places.units import Cells, Units
from data_pipelines.tables import read_matrix
from geoformer.jobs.places.flows.model import Flow, FlowConfig
from geoformer.jobs.places.flows.series import Series, usual_days
from geoformer.jobs.places.flows.settings import FlowData
from geoformer.jobs.places.tailoring import carry_over
from geoformer.runtime.tasks import Batch, Settings

MOST_SENSORS = 20_000
_SILENT_SHARE, _TRACK_MINUTES = 0.1, 15
_MOST_VALIDATED, _SENSORS_AT_ONCE = 512, 8192


class FlowExamples:
    """Some sensors fall silent at a random step in each training window, as real ones do."""

    def __init__(self, settings: Settings[FlowConfig, FlowData], folder: Path, progress: bool) -> None:
        data, config = settings.data, settings.model
        readings, self.locations, shapes = _from_tracks(data) if data.tracks else _from_sensors(data)
        if readings.shape[1] > MOST_SENSORS:
            raise InputError(f"there are over {MOST_SENSORS:,} sensors or units")
        self.links = _links(data.adjacency, readings.shape[1]) if data.adjacency else np.zeros((0, 0))
        self.config = replace(
            config,
            block=config.block
            if self.locations.any() or config.block.mixer != "nearest"
            else replace(config.block, mixer="self"),
            sensors=tuple(readings.columns),
            step_seconds=round(pd.Timedelta(readings.index.freq).total_seconds()),
            timezone=data.timezone,
            zero_is_missing=data.zero_is_missing,
            has_links=bool(data.adjacency),
            shapes=shapes,
        )
        train, val = (readings.iloc[data.span(split, len(readings), config)] for split in ("train", "val"))
        if train.isna().all(axis=None) or val.iloc[config.past :].isna().all(axis=None):
            raise InputError("the train or the val split has no readings; is a date wrong?")
        self.usual, self.train = usual_days(train, self.config)
        self.val = Series.of(val, self.usual)
        self.facts = {"first": str(train.index[0]), "last": str(train.index[-1]), "steps": len(train)}

    def tailored(self, network: Flow) -> Flow:
        new = carry_over(network, Flow(self.config), network.config.sensors, self.config.sensors, ("identity",))
        values = self.train.values
        known = {
            "mean": np.nanmean(values),
            "spread": np.nanstd(values) or 1,
            "least": -np.inf if (values < 0).any() else 0,
        }
        for name, value in (known | {"locations": self.locations, "links": self.links, "usual": self.usual}).items():
            new.get_buffer(name).copy_(torch.tensor(value))
        return new

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        past = self.config.past
        batch = self.train.batch(
            random.integers(len(self.train.values) - past - self.config.future + 1, size=size), self.config
        )
        shape = (size, len(self.config.sensors), 1)
        is_silent = (random.random(shape) < _SILENT_SHARE) & (np.arange(past) >= random.integers(-past, past, shape))
        batch["past"] = batch["past"].masked_fill(torch.from_numpy(is_silent), torch.nan)
        return {name: values.to(device) for name, values in batch.items()}

    def validation(self) -> Iterator[Batch]:
        return windows(self.val, self.config, _MOST_VALIDATED)


def windows(series: Series, config: FlowConfig, most: int | None = None) -> Iterator[Batch]:
    """Every window, or about `most` evenly spread ones."""
    starts = np.arange(len(series.values) - config.past - config.future + 1)
    starts = starts[:: len(starts) // most + 1] if most else starts
    parts = min(len(starts), len(starts) * len(config.sensors) // _SENSORS_AT_ONCE + 1)
    return (series.batch(part, config) for part in np.array_split(starts, parts))


def _from_sensors(data: FlowData) -> tuple[pd.DataFrame, np.ndarray, tuple[str, ...]]:
    """In the order of the file of sensors, if there is one."""
    readings = read_sensors(data.readings, data, data.minutes and 60 * data.minutes)
    readings = readings.mask((readings == 0) & data.zero_is_missing)
    if not data.sensors:
        return readings, np.zeros((readings.shape[1], 2)), ()
    locations = read_locations(data.sensors, "sensor", data)
    if len(lost := readings.columns.difference(locations.index)):
        raise InputError(f"{data.sensors}: has no position for the sensors {some_of(lost)}")
    locations = locations[locations.index.isin(readings.columns)]
    return readings[locations.index], locations.to_numpy(), ()


def _from_tracks(data: FlowData) -> tuple[pd.DataFrame, np.ndarray, tuple[str, ...]]:
    points, cells = read_tracks(data.tracks, data), Cells.parse(data.units)
    units = cells.over(points["lon"].to_numpy(), points["lat"].to_numpy()) if cells else Units.read(data.units, data)
    shapes = tuple(shapely.to_wkt(units.layer.geometry.to_numpy(), rounding_precision=-1))
    return count_tracks(points, units, 60 * (data.minutes or _TRACK_MINUTES), data), units.middles, shapes


def _links(path: str, count: int) -> np.ndarray:
    """Each row weighs a sensor's neighbours, and sums to 1."""
    weights = np.nan_to_num(read_matrix(Path(path)))
    if weights.shape != (count, count) or (weights < 0).any():
        raise InputError(f"{path}: must be {count} x {count} weights of 0 or more, with no header")
    np.fill_diagonal(weights, 0)
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-9)
