"""Ranking the last place of each trip, by the model and by counting."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from data_pipelines.errors import InputError
from geoformer.jobs.places.next_place import running
from geoformer.jobs.places.next_place.model import NextPlace
from geoformer.jobs.places.next_place.ngrams import Katz
from geoformer.jobs.places.next_place.runs import Histories, Numbers
from geoformer.jobs.places.next_place.visits import NextPlaceData, histories_of, questions
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_MOST_MATCHED = 2000


def evaluate(folder: ModelFolder, data: NextPlaceData, split: str, figure: Any) -> Scores:
    network = running.load(folder, choose_device())
    config = network.config
    if (config.cell, config.stays, config.timezone) != (data.cell if data.tracks else None, data.stays, data.timezone):
        raise InputError(
            f"{folder.path}: was trained with another kind of data, cell, stays or timezone than the config's"
        )
    visits = data.visits()
    histories, ids = histories_of(visits, pd.Index(config.places, str))
    if not len(asked := questions(visits, split, only_last=True)):
        raise InputError(f"the {split} split has no trip of three visits")
    answers, ranks = histories.places[asked + 1], {}
    for name, when in (
        ("model", np.full(len(asked), np.nan)),
        ("model, given the time", histories.points[asked + 1, 2]),
    ):
        ranks[name] = np.zeros(len(asked))
        for group, found in running.probabilities(network, histories, asked, when, len(ids)):
            ranks[name][group] = _ranks(found, answers[group])
    for name, scorer in _counters(visits, histories, len(ids)).items():
        ranks[name] = np.array([_ranks(scorer(at)[None], histories.places[[at + 1]])[0] for at in asked.tolist()])
    scores = {
        name: {f"acc@{k}": float((each <= k).mean()) for k in (1, 5, 10)} | {"mrr": float((1 / each).mean())}
        for name, each in ranks.items()
    }
    scores["model"]["trips"] = len(asked)
    if data.tracks:
        for name, value in _trip_matching(network, visits[visits["split"] == split], ids).items():
            scores.setdefault(name, {})["trip match"] = value
    if figure:
        figure.set_size_inches(8, 5)
        axes = figure.add_subplot(xlabel="k", ylabel="share of trips whose last place is in the top k")
        ks = np.arange(1, 21)
        for name, each in ranks.items():
            axes.plot(ks, (each[:, None] <= ks).mean(axis=0), ".-", label=name)
        axes.set(xticks=[1, 5, 10, 15, 20], ylim=0, title=f"{len(asked):,} trips")
        axes.legend(frameon=False)
    return scores


def _ranks(scores: NDArray, answers: Numbers) -> NDArray[np.intp]:
    """Ties count against the answer."""
    return (scores >= np.take_along_axis(scores, answers[:, None], axis=1)).sum(axis=1)


def _counters(visits: pd.DataFrame, histories: Histories, count: int) -> dict[str, Callable[[int], NDArray]]:
    """Each gives every place a score after a visit. Popular places win ties."""
    places, is_train = histories.places, (visits["split"] == "train").to_numpy()
    trips = visits.groupby(["user", "trip"], sort=False).ngroup().to_numpy()
    katz = Katz(places[is_train], trips[is_train], count)

    def own(at: int) -> slice:
        return slice(histories.starts[at], at + 1)

    return {
        "user counts": lambda at: np.bincount(places[own(at)], minlength=count) + katz.unigram,
        "user counts in train": lambda at: np.bincount(places[own(at)], is_train[own(at)], count) + katz.unigram,
        "Katz trigram": lambda at: katz.probabilities(places[own(at)][trips[own(at)] == trips[at]].tolist()),
        "popularity": lambda at: katz.unigram,
    }


def _trip_matching(network: NextPlace, visits: pd.DataFrame, ids: pd.Index) -> dict[str, float]:
    """How often a trip's odd visits are nearer to its even ones than to any other trip's."""
    visits = visits[visits.groupby("trip")["place"].transform("size") >= 4]
    visits = visits[visits["trip"].isin(visits["trip"].unique()[:_MOST_MATCHED])]
    if visits.empty:
        return {}
    halves = [visits[visits.groupby("trip").cumcount() % 2 == parity] for parity in (0, 1)]
    ways = {
        "model": [running.embed(network, histories_of(half, ids)[0]) for half in halves],
        "mean position": [half.groupby("trip", sort=False)[["lon", "lat"]].mean().to_numpy() for half in halves],
    }
    return {name: float((_ranks(-cdist(*pair), np.arange(len(pair[0]))) == 1).mean()) for name, pair in ways.items()}
