"""A weather model's RMSE on a split, beside persistence and its climatology."""

from typing import Any

import numpy as np
import pandas as pd

from data_pipelines.errors import InputError
from data_pipelines.labels.splits import SPLITS
from data_pipelines.weather.fields import open_weather
from data_pipelines.weather.quantities import quantity_named
from data_pipelines.weather.times import HOUR, Times, span_text
from geoformer.jobs.weather.fast import load_model
from geoformer.jobs.weather.metrics import METHODS, Tally
from geoformer.jobs.weather.model import WeatherModel
from geoformer.jobs.weather.scorecard import EVERYWHERE, ForecastScores
from geoformer.jobs.weather.series import Series, as_hours, grid_of, starts_with
from geoformer.jobs.weather.settings import WeatherData
from geoformer.jobs.weather.starts import Starts
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores


def evaluate(folder: ModelFolder, data: WeatherData, split: str, figure: Any) -> Scores:
    scores = score_split(load_model(folder), data, split)
    if figure:
        scores.draw(figure)
    fields = scores.by_field()
    return {
        method: {
            f"{name} {lead:g} h": float(rmse)
            for name, table in fields.items()
            for lead, rmse in table["rmse"][method].dropna().items()
        }
        for method in METHODS
    }


def score_split(model: WeatherModel, data: WeatherData, split: str) -> ForecastScores:
    """Over all pairs whose start and valid time are in the split. A start's history may lie before it."""
    config, domain = model.config, model.config.domain
    leads = sorted(set(data.leads or [config.shortest, *(count * max(config.steps) for count in (1, 3, 5))]))
    if split not in SPLITS or any(lead % config.shortest for lead in leads):
        raise InputError(f"the split must be train, val or test, and data.leads multiples of {config.shortest} h")
    with open_weather(data.files) as weather:
        source = Starts(weather, model, data.regrid)
        truth = Series(weather, domain.maps, grid_of(domain.lattice), data.regrid)
        times = data.splits(truth.times)[split] if truth.times is not None else np.array([], "datetime64[s]")
        starts, tally = starts_with(times, leads[:1]), Tally(truth.grid, EVERYWHERE)
        if not len(starts):
            raise InputError(f"data.{split}: has {span_text(times)}, and no two that are {leads[0]} h apart")
        scored = model.mean[0].isfinite().cpu().numpy() & [[[each.role != "input"]] for each in domain.maps]
        for numbers, lead, values in source.forecasts([(start, 0) for start in starts], leads):
            if (kept := np.isin(starts[numbers] + lead * HOUR, times)).any():
                first = starts[numbers][kept]
                start, real = (np.stack(list(map(truth.at, each))) for each in (first, first + lead * HOUR))
                usual = _usual(model, first + lead * HOUR)
                tally.add(lead, values[None, kept], real, start, usual, scored & np.isfinite(real))
    units = [quantity_named(each.name).unit_of(each.label, each.label_units) for each in domain.maps]
    labels = [
        (each.label, each.level, each.label_units, unit.scale) for each, unit in zip(domain.maps, units, strict=True)
    ]
    return ForecastScores.of(tally, labels)


def _usual(model: WeatherModel, times: Times) -> np.ndarray:
    months = (pd.DatetimeIndex(times).month - 1) % len(model.climatology)
    return model.climatology[months.tolist(), model.hour_slots(as_hours(times))].cpu().numpy()
