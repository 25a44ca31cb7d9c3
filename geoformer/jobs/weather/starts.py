"""The states that forecasts start from: which times, whether the model knows their season, and their members."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from data_pipelines.errors import InputError
from data_pipelines.weather.fields import Weather
from data_pipelines.weather.grids import Values
from data_pipelines.weather.quantities import quantity_named
from data_pipelines.weather.times import HOUR, Moment, Times, parse_time, span_text, time_text, times_named
from geoformer.jobs.weather.model import WeatherModel
from geoformer.jobs.weather.perturbation import Perturbation
from geoformer.jobs.weather.rollout import Rollout
from geoformer.jobs.weather.series import Series, as_hours, grid_of
from geoformer.runtime.workers import Threads, Workers

_SEASON_MARGIN = 60  # days
_BATCH_VALUES, _JOB_VALUES = 2**18, 2**22
_IN_TURN = Threads(at_once=1)


class Starts:
    """The states that `weather` holds for `model`."""

    def __init__(self, weather: Weather, model: WeatherModel, regrid: bool) -> None:
        self.model, maps = model, model.config.domain.maps
        self.read = [number for number, each in enumerate(maps) if each.role != "output"]
        grid = grid_of(model.config.domain.lattice)
        self.series = Series(weather, [maps[number] for number in self.read], grid, regrid)
        self.series.mask = model.mean[0, self.read].isnan().cpu().numpy()

    def choose(self, init: Moment | Sequence[Moment] | None) -> Times:
        """The last time of the files, or else the named times and those in the named periods."""
        held, name = self.series.times, self.series.weather.name
        texts = [str(each) for each in np.ravel(np.array([] if init is None else init))]
        if held is None:
            if len(texts) != 1:
                raise InputError(f"{name}: states no time; give it one with --init")
            return np.array([parse_time(texts[0])])
        chosen = {text: times_named(text, held) for text in texts} or {"a time that all its variables share": held[-1:]}
        for text, times in chosen.items():
            if not len(times):
                raise InputError(f"{name}: has no state at {text}; it has {span_text(held)}")
        return np.unique(np.concatenate(list(chosen.values())))

    def check_seasons(self, starts: Times) -> None:
        seasons = self.model.config.domain.seasons
        seen = np.concatenate([np.arange(first, last + 1) for first, last in seasons])
        for start, day in zip(starts, pd.DatetimeIndex(starts).day_of_year, strict=True):
            if (days := np.abs((day - seen + 182) % 365 - 182).min()) > _SEASON_MARGIN:
                raise InputError(
                    f"{time_text(start)} is {days} days outside the seasons that the model learnt from, and "
                    f"{_SEASON_MARGIN} is the most; train on that season, or pass --any-season"
                )

    def have_history(self, starts: Times) -> np.ndarray:
        times, held = starts[:, None] + self.model.config.offsets * np.array(HOUR), self.series.times
        return np.isin(times, starts if held is None else held).all(axis=1)

    def note_lone(self, starts: Times) -> None:
        if len(lone := starts[~self.have_history(starts)]):
            hours, others = -self.model.config.offsets[0], f" and {len(lone) - 1} more" if len(lone) > 1 else ""
            logging.getLogger(__name__).warning(
                "%s%s: the files lack the %s h before, so the forecast is from one time and is less accurate",
                *(time_text(lone[0]), others, hours),
            )

    def history(self, start: np.datetime64, member: int = 0) -> Values:
        """[history, C, H, W] of all the model's maps. Those that it does not read are NaN."""
        values = np.full((self.model.config.history, *self.model.mean.shape[1:]), np.nan, np.float32)
        values[:, self.read] = self.series.read(self._times(start), member)
        return values

    def _times(self, start: np.datetime64) -> Times:
        """A lone state stands in for its history."""
        return start + self.model.config.offsets * np.array(HOUR) * self.have_history(np.array([start]))

    def forecasts(
        self,
        runs: Sequence[tuple[np.datetime64, int]],
        leads: Sequence[int],
        perturbation: Perturbation | None = None,
        workers: Workers = _IN_TURN,
        load: Callable[[], WeatherModel] | None = None,
    ) -> Iterator[tuple[range, int, Values]]:
        """For runs of a start and a member: the numbers of a few of them, a lead, and their values [runs, C, H, W].

        `load` gives the model to `workers` in other processes.
        """
        size = max(1, _BATCH_VALUES // self.model.mean[0].numel())
        work = partial(_advance, load or (lambda: self.model))
        batches = (range(first, min(first + size, len(runs))) for first in range(0, len(runs), size))
        going: dict[range, Rollout] = {}
        while True:
            for numbers in islice(batches, max(0, workers.width - len(going))):
                going[numbers] = self._rollout([runs[number] for number in numbers], leads, perturbation)
            if not going:
                return
            for (by_lead, rest), numbers in zip(workers.map(work, list(going.values())), list(going), strict=True):
                going[numbers] = rest
                yield from ((numbers, lead, values) for lead, values in by_lead.items())
            going = {numbers: rest for numbers, rest in going.items() if rest.leads}

    def _rollout(
        self, runs: Sequence[tuple[np.datetime64, int]], leads: Sequence[int], perturbation: Perturbation | None
    ) -> Rollout:
        starts, state = (
            np.array([start for start, _ in runs]),
            torch.stack([self._state(*run, perturbation) for run in runs]),
        )
        return Rollout({0: state}, as_hours(starts), torch.from_numpy(self.have_history(starts)), leads)

    def _state(self, start: np.datetime64, member: int, perturbation: Perturbation | None) -> Tensor:
        values, device = self.history(start, 0 if perturbation else member), self.model.mean.device
        state = self.model.anomalies(torch.from_numpy(values).to(device), as_hours(self._times(start)).to(device))
        return perturbation.added(state, self.model.config.domain, start, member) if perturbation else state


def _advance(load: Callable[[], WeatherModel], rollout: Rollout) -> tuple[dict[int, Values], Rollout]:
    """One job: as many leads as make a result of modest size, so that memory does not grow with the forecast."""
    model = load()
    found, rest = rollout.advance(model, max(1, _JOB_VALUES // (len(rollout.times) * model.mean[0].numel())))
    floors = [0 if quantity_named(each.name).non_negative else -np.inf for each in model.config.domain.maps]
    for lead, values in found.items():
        if not (values.isfinite() | model.mean[0].isnan()).all():
            raise InputError(f"the model's values are no longer finite after {lead} h; ask for a shorter lead")
    floor = model.mean.new_tensor(floors)[:, None, None]
    return {lead: values.maximum(floor).cpu().numpy() for lead, values in found.items()}, rest
