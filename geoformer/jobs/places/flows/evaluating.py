"""Errors by lead time, beside persistence and the usual day."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from data_pipelines.errors import InputError
from geoformer.jobs.places.flows.examples import windows
from geoformer.jobs.places.flows.model import Flow, FlowConfig, carried_forward
from geoformer.jobs.places.flows.series import Series
from geoformer.jobs.places.flows.settings import FlowData, readings_for
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_METHODS = ("model", "persistence", "usual day")


@torch.no_grad()
def evaluate(folder: ModelFolder, data: FlowData, split: str, figure: Any) -> Scores:
    """Each score is over all steps up to its lead. Missing readings are in none."""
    network, device = load_network(folder, FlowConfig, Flow), choose_device()
    config = network.config
    if (bool(config.shapes), config.timezone) != (bool(data.tracks), data.timezone):
        raise InputError(f"{folder.path}: was trained with another kind of data or timezone than the config's")
    readings = readings_for(config, data.tracks or data.readings, data)
    readings = readings.iloc[data.span(split, len(readings), config)]
    leads = sorted({max(config.future // parts, 1) for parts in (4, 2, 1)})
    # Shorter leads fit more windows, so the series is run on with missing readings.
    padded = readings.reindex(
        pd.date_range(readings.index[0], periods=len(readings) + config.future - 1, freq=readings.index.freq)
    )
    network.to(device)
    parts, forecasts = [], []
    for batch in windows(Series.of(padded, network.usual.cpu().numpy()), config):
        before, usual = batch["usual"].split([config.past, config.future], dim=2)
        found = network({name: values.to(device) for name, values in batch.items()}).cpu()
        persistence = carried_forward(batch["past"], before)[..., -1:].expand_as(found)
        errors = (torch.stack([found, persistence, usual], dim=1) - batch["future"][:, None]).double()
        parts.append(torch.stack([errors.square(), errors.abs(), errors.isfinite()], dim=1).nansum(dim=3))
        forecasts.append(found[..., -1].numpy())
    sums, minutes = torch.cat(parts), np.arange(1, config.future + 1) * config.step_seconds / 60
    scores: Scores = {method: {} for method in _METHODS}
    for lead in leads:
        squares, sizes, counts = sums[: len(sums) + 1 - lead, ..., :lead].sum(dim=(0, 3))
        if not counts.all():
            raise InputError(f"the {split} split has no readings to score")
        for method, rmse, mae in zip(
            _METHODS, (squares / counts).sqrt().tolist(), (sizes / counts).tolist(), strict=True
        ):
            scores[method] |= {f"rmse {minutes[lead - 1]:g} min": rmse, f"mae {minutes[lead - 1]:g} min": mae}
    if figure:
        squares, _, counts = sums.sum(dim=0)
        truth = readings.iloc[config.past + config.future - 1 :]
        _draw(figure, minutes, (squares / counts).sqrt().numpy(), truth, np.concatenate(forecasts)[: len(truth)])
    return scores


def _draw(figure: Any, minutes: np.ndarray, errors: np.ndarray, truth: pd.DataFrame, found: np.ndarray) -> None:
    """And three sensors, from a middling one to the most changeable."""
    figure.set_size_inches(12, 10)
    first, *others = figure.subplots(4)
    first.plot(minutes, errors.T, ".-", label=_METHODS)
    first.set(xlabel="lead in minutes", ylabel="RMSE at that lead", ylim=0)
    first.legend(frameon=False)
    order, times = truth.std().fillna(0).argsort().to_numpy(), truth.index.tz_localize(None)
    for axes, share in zip(others, (0.5, 0.8, 1), strict=True):
        sensor = order[round(share * (len(order) - 1))]
        axes.plot(times, truth.iloc[:, sensor], color="0.3", linewidth=1, label="truth")
        axes.plot(times, found[:, sensor], label=f"forecast {minutes[-1]:g} minutes before")
        axes.set_ylabel(truth.columns[sensor])
    others[0].legend(frameon=False)
