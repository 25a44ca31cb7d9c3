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
from geoformer.jobs.places.settings import in_config_words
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
    with in_config_words():
        readings = readings_for(config, data.tracks or data.readings, data)
    readings = readings.iloc[data.span(split, len(readings), config)]
    series, sums, counts, last_leads = Series.of(readings, network.usual.numpy()), torch.zeros(()), torch.zeros(()), []
    network.to(device)
    for batch in windows(series, config):
        before, usual = batch["usual"].split([config.past, config.future], dim=2)
        found = network({name: values.to(device) for name, values in batch.items()}).cpu()
        persistence = carried_forward(batch["past"], before)[..., -1:].expand_as(found)
        errors = (torch.stack([found, persistence, usual]) - batch["future"]).double()
        sums = sums + torch.stack([errors.square(), errors.abs()]).nansum(dim=(2, 3))
        counts = counts + batch["future"].isfinite().sum(dim=(0, 1))
        last_leads.append(found[..., -1].numpy())
    if not counts.all():
        raise InputError(f"the {split} split has no readings to score")
    squares, sizes = sums.cumsum(2) / counts.cumsum(0)
    minutes = np.arange(1, config.future + 1) * config.step_seconds / 60
    if figure:
        _draw(
            figure,
            minutes,
            (sums[0] / counts).sqrt().numpy(),
            readings.iloc[config.past + config.future - 1 :],
            np.concatenate(last_leads),
        )
    leads = sorted({max(config.future // parts - 1, 0) for parts in (4, 2, 1)})
    return {
        method: {
            f"{name} {minutes[lead]:g} min": values[at, lead].item()
            for name, values in (("rmse", squares.sqrt()), ("mae", sizes))
            for lead in leads
        }
        for at, method in enumerate(_METHODS)
    }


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
