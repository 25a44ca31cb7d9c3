"""`score forecast`."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from data_pipelines import figures
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.errors import InputError
from data_pipelines.weather.climatology import in_blocks
from data_pipelines.weather.fields import Channel, Weather
from data_pipelines.weather.files import Source, Sources
from data_pipelines.weather.grids import LatLonGrid
from data_pipelines.weather.times import HOUR, Times, span_text
from geoformer.jobs.weather.metrics import Box, Tally
from geoformer.jobs.weather.references import climatology_of_series
from geoformer.jobs.weather.scorecard import EVERYWHERE, ForecastScores
from geoformer.runtime.progress import progress_bar

_ZONES = {"north": (-180, 20, 180, 90), "tropics": (-180, -20, 180, 20), "south": (-180, -90, 180, -20)}

type Regions = str | Sequence[str] | Mapping[str, Box]


def score_forecast(
    truth: Sources,
    candidate: Source,
    *,
    climatology: Sources | None = None,
    regions: Regions = (),
    regrid: bool = False,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> ForecastScores:
    """Score every start and lead whose valid time is in the truth; docs/weather.md describes the arguments."""
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        forecast, seen = Weather(candidate, scratch), Weather(truth, scratch)
        channels = _shared_channels(forecast, seen)
        grid, first = forecast.check(channels), forecast.holders(channels[0])[0]
        seen.check(channels, grid, regrid or seen.holders(channels[0])[0].grid.has_points_of(grid))
        tally = Tally(grid, _boxes(regions, grid))
        starts = forecast.times(channels)
        held = seen.times(channels)
        if starts is None or held is None:
            raise InputError(f"{(forecast if starts is None else seen).name}: states no times")
        pairs = {number: starts[np.isin(starts + lead * HOUR, held)] for number, lead in enumerate(first.leads)}
        verified = np.unique(np.concatenate([times + first.leads[number] * HOUR for number, times in pairs.items()]))
        if not len(verified):
            raise InputError(f"{seen.name}: has none of the forecast's valid times; it has {span_text(held)}")
        before = seen if np.isin(starts, held).all() else _reference(candidate, "start", scratch)
        if not before:
            raise InputError(f"{seen.name}: lacks the forecast's start times, which persistence needs")
        climate = _climate(climatology, candidate, channels, grid, verified, scratch)
        with progress_bar("Scoring", sum(map(len, pairs.values())), progress) as advance:
            for number, times in pairs.items():
                for block in in_blocks(times, (4 * first.members, len(channels), *grid.shape)):
                    valid_times = block + first.leads[number] * HOUR
                    members = np.stack(
                        [forecast.read(channels, block, grid, member, number) for member in range(first.members)]
                    )
                    real = seen.read(channels, valid_times, grid)
                    start = before.read(channels, block, grid)
                    usual = climate.read(channels, valid_times, grid) if climate else None
                    # A cell that the forecast lacks from its first lead is masked. One that it loses later has failed.
                    at_first = forecast.read(channels, block, grid) if np.isnan(members).any() else 0
                    valid = np.isfinite(real) & np.isfinite(at_first)
                    tally.add(first.leads[number], members, real, start, usual, valid)
                    advance(len(block))
    pieces = [forecast.holders(channel)[0] for channel in channels]
    labels = [
        (piece.name, channel.level, piece.attrs.get("units", ""), piece.unit.scale)
        for piece, channel in zip(pieces, channels, strict=True)
    ]
    if not any(tally.rows()):
        raise InputError(f"{forecast.name}: has values in no cell in which {seen.name} has")
    scores = ForecastScores.of(tally, labels)
    if plot:
        with figures.saved_figure(plot, (13, 8), overwrite) as figure:
            scores.draw(figure)
    return scores


def _shared_channels(forecast: Weather, truth: Weather) -> list[Channel]:
    offered = [
        Channel(piece.quantity.name, level, piece.quantity.units or piece.unit.base, round(piece.hours or 0))
        for piece in forecast.pieces
        for level in piece.levels
        if piece.leads
    ]
    if not offered:
        raise InputError(f"{forecast.name}: has no lead_time, so it is no forecast; the truth comes first")
    if not (shared := [channel for channel in offered if truth.holders(channel)]):
        truth.check(offered)
    if any(any(piece.leads) for channel in shared for piece in truth.holders(channel)):
        raise InputError(f"{truth.name}: is a forecast, and cannot be the truth")
    return shared


def _boxes(regions: Regions, grid: LatLonGrid) -> dict[str, Box]:
    boxes: dict[str, Box] = dict(EVERYWHERE)
    for region in [regions] if isinstance(regions, str) else regions:
        name, _, text = region.rpartition("=")
        try:
            given = regions[region] if isinstance(regions, Mapping) else _ZONES.get(text.lower()) or text.split(",")
            west, south, east, north = map(float, given)
        except ValueError:
            raise InputError(f"{region}: a region is {', '.join(_ZONES)} or NAME=west,south,east,north") from None
        if not grid.inside(west, south, east, north).any():
            raise InputError(f"{region}: holds no point of the grid ({grid})")
        boxes[name or region] = west, south, east, north
    return boxes


def _reference(candidate: Source, name: str, scratch: Path) -> Weather | None:
    """What `forecast` stored with its result. Other programs' forecasts have none."""
    try:
        if isinstance(candidate, str | PathLike):
            return Weather(candidate, scratch, group=name)
        stored = candidate.encoding.get(name) if isinstance(candidate, xr.Dataset) else None
        return (
            Weather(candidate.encoding["source"], scratch, group=name) if stored is None else Weather(stored, scratch)
        )
    except InputError, KeyError:
        return None


def _climate(
    source: Sources | None, candidate: Source, channels: list[Channel], grid: LatLonGrid, verified: Times, scratch: Path
) -> Weather | None:
    if source is None:
        if not (stored := _reference(candidate, "climatology", scratch)):
            logging.getLogger(__name__).warning(
                "the forecast holds no climatology, which ACC needs; pass --climatology"
            )
        return stored
    climate = Weather(source, scratch)
    climate.check(channels, grid, regrid=True)
    is_series = climate.times(channels) is not None
    return Weather(climatology_of_series(climate, channels, grid, verified), scratch) if is_series else climate
