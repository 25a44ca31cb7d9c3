"""The `data` of a flow config."""

from dataclasses import dataclass, field
from typing import Annotated

import geopandas as gpd
import pandas as pd
import shapely
from pydantic import Field

from data_pipelines.errors import InputError, some_of
from data_pipelines.geodesy import WGS84
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Sources, name_of
from data_pipelines.places.sensors import count_tracks, read_sensors
from data_pipelines.places.tracks import read_tracks
from data_pipelines.places.units import Units
from geoformer.jobs.places.flows.model import FlowConfig
from geoformer.jobs.places.settings import TableData
from geoformer.runtime.configs import OnePath, Paths


@dataclass(frozen=True, kw_only=True)
class FlowData(TableData):
    """docs/places.md describes the settings."""

    readings: Paths = field(default_factory=list)
    sensors: OnePath | None = None
    adjacency: OnePath | None = None
    zero_is_missing: bool = False
    tracks: Paths = field(default_factory=list)
    units: OnePath = "grid:1000"
    minutes: Annotated[int, Field(gt=0)] | None = None
    test_share: Annotated[float, Field(ge=0, lt=1)] = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.readings) == bool(self.tracks):
            raise ValueError("give either readings or tracks")

    def span(self, split: str, steps: int, config: FlowConfig) -> range:
        """The steps of a split. Validation is the last eighth of what comes before the test."""
        test = int(steps * (1 - self.test_share))
        val = test - test // 8
        span = {"train": range(val), "val": range(val, test), "test": range(test, steps)}[split]
        if len(span) < config.past + config.future:
            raise InputError(
                f"the {split} split has {len(span):,} of the {steps:,} steps, too few for {config.past} past and "
                f"{config.future} future ones; give more data, or lower model.past and model.future"
            )
        return span


def readings_for(config: FlowConfig, sources: Sources, options: TableOptions) -> pd.DataFrame:
    """At a trained model's step, with a column for each of its sensors. Those that the files lack are missing."""
    if config.shapes:
        units = Units(gpd.GeoDataFrame(geometry=shapely.from_wkt(config.shapes), index=config.sensors, crs=WGS84))
        return count_tracks(read_tracks(sources, options), units, config.step_seconds, options)
    readings = read_sensors(sources, options, config.step_seconds)
    if len(others := readings.columns.difference(config.sensors)) == readings.shape[1]:
        raise InputError(f"{name_of(sources)}: has none of the model's sensors, such as {config.sensors[0]}")
    InputError.log(
        [f"{name_of(sources)}: left out sensors that the model lacks: {some_of(others)}"] * bool(len(others))
    )
    return readings.mask((readings == 0) & config.zero_is_missing).reindex(columns=config.sensors)
