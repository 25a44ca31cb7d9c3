"""The `predict` verb for check-ins and tracks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import torch

from data_pipelines import figures, vectors
from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.places.checkins import read_checkins
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Source, Sources
from data_pipelines.places.times import clock_seconds, parse_times
from data_pipelines.places.tracks import read_tracks
from geoformer.jobs.places.embeddings import write_embeddings
from geoformer.jobs.places.maps import draw_layer
from geoformer.jobs.places.next_place import running
from geoformer.jobs.places.next_place.examples import known_places
from geoformer.jobs.places.next_place.model import NextPlace
from geoformer.jobs.places.next_place.visits import checkin_visits, histories_of, track_visits
from geoformer.jobs.places.outputs import check_outputs
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.prediction import Prediction


def predict(
    model: StrPath,
    inputs: Sources,
    output: StrPath,
    *,
    k: int = 5,
    at: str | None = None,
    embeddings: bool = False,
    venues: Source | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    date_order: Any = None,
    device: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Prediction:
    """The `k` likeliest next places of each user or track, at the time `at` if known; or each trip's embedding."""
    check_outputs(output, plot, overwrite)
    if k < 1:
        raise InputError(f"-k must be 1 or more, not {k}")
    network = running.load(ModelFolder.open(model), choose_device(device))
    config, known = network.config, known_places(network)
    options = TableOptions.of(columns, crs=crs, encoding=encoding, date_order=date_order, timezone=config.timezone)
    if config.cell:
        visits = track_visits(read_tracks(inputs, options), config.cell, config.stays)
    else:
        visits = checkin_visits(read_checkins(inputs, venues, options, known))
    if embeddings:
        table = _trips(network, visits, known)
        write_embeddings(table, output, overwrite)
    else:
        when = clock_seconds(parse_times(pd.Series([str(at or "")], [1]), "--at", options))[0]
        if is_late := (visits["clock"] > when).sum():
            raise InputError(f"--at {at} is not after all of the visits: {is_late:,} are later")
        table = _next_places(network, visits, known, when, k)
        vectors.write_features(table, output, overwrite)
    if plot:
        with figures.saved_figure(plot, (10, 10), overwrite) as figure:
            axes = figure.add_subplot(title="Trips" if embeddings else "The likeliest next places, by probability")
            axes.plot(visits["lon"], visits["lat"], ".", color="0.8", markersize=2, zorder=0)
            style = {"linewidth": 0.5} if embeddings else {"column": "probability", "legend": True, "markersize": 12}
            draw_layer(axes, table if embeddings else table[table["rank"] == 1], **style)
    return Prediction(Path(output), table=table)


def _next_places(
    network: NextPlace, visits: pd.DataFrame, known: pd.DataFrame, when: float, k: int
) -> gpd.GeoDataFrame:
    histories, ids = histories_of(visits, known.index)
    asked, k = np.flatnonzero(np.diff(histories.starts, append=len(visits))), min(k, len(known))
    best, chances = np.zeros((len(asked), k), np.intp), np.zeros((len(asked), k))
    for group, found in running.probabilities(network, histories, asked, np.full(len(asked), when), len(ids)):
        chances[group], best[group] = (each.numpy() for each in torch.from_numpy(found).topk(k))
    places = known.combine_first(visits.groupby("place")[["lon", "lat"]].median()).loc[ids[best.ravel()]]
    columns = {
        "track" if network.config.cell else "user": visits["user"].to_numpy()[asked].repeat(k),
        "rank": np.tile(np.arange(1, k + 1), len(asked)),
        "place": places.index,
        "probability": chances.ravel().round(5),
        "lon": places["lon"].to_numpy(),
        "lat": places["lat"].to_numpy(),
    }
    return gpd.GeoDataFrame(columns, geometry=shapely.points(places[["lon", "lat"]].to_numpy()), crs=WGS84)


def _trips(network: NextPlace, visits: pd.DataFrame, known: pd.DataFrame) -> gpd.GeoDataFrame:
    visits = visits.iloc[np.argsort(visits.groupby(["user", "trip"], sort=False).ngroup(), kind="stable")]
    histories, _ = histories_of(visits, known.index, ("user", "trip"))
    firsts, owners, counts = np.unique(histories.starts, return_inverse=True, return_counts=True)
    rows = np.arange(len(owners)).repeat(1 + (counts == 1)[owners])  # a line needs two vertices
    trips = visits.iloc[firsts][["trip", "user", "time"]].reset_index(drop=True)
    trips = trips.drop(columns="user") if network.config.cell else trips
    trips = trips.assign(visits=counts, embedding=list(running.embed(network, histories)))
    return gpd.GeoDataFrame(
        trips, geometry=shapely.linestrings(histories.points[rows, :2], indices=owners[rows]), crs=WGS84
    )
