"""Check-ins and GPS tracks as one table of visits."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from data_pipelines.errors import InputError
from data_pipelines.geodesy import lattice_cells, short_steps
from data_pipelines.places.checkins import read_checkins
from data_pipelines.places.motion import find_stays
from data_pipelines.places.times import clock_seconds, true_seconds
from data_pipelines.places.tracks import read_tracks
from geoformer.jobs.places.next_place.runs import Histories, Numbers
from geoformer.jobs.places.settings import TableData
from geoformer.runtime.configs import OnePath, Paths
from geoformer.tokenizers.tracks import POINT

_TRIP_GAP = 86_400


@dataclass(frozen=True, kw_only=True)
class NextPlaceData(TableData):
    """docs/places.md describes the settings."""

    checkins: Paths = field(default_factory=list)
    venues: OnePath | None = None
    tracks: Paths = field(default_factory=list)
    cell: Annotated[float, Field(ge=10)] = 200
    stays: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.checkins) == bool(self.tracks):
            raise ValueError("give either checkins or tracks")

    def visits(self) -> pd.DataFrame:
        """With a `split`. Check-ins are left out of `val` and `test` if their user or venue is not in `train`."""
        if self.tracks:
            return _with_splits(track_visits(read_tracks(self.tracks, self), self.cell, self.stays))
        visits = _with_splits(checkin_visits(read_checkins(self.checkins, self.venues, self)))
        train = visits[visits["split"] == "train"]
        return visits[visits["user"].isin(train["user"]) & visits["place"].isin(train["place"])].reset_index(drop=True)


def checkin_visits(checkins: pd.DataFrame) -> pd.DataFrame:
    """`user, place, trip, time, split` and POINT. Without trips of their own, check-ins are cut at gaps of a day."""
    is_new = (checkins["user"] != checkins["user"].shift()).to_numpy()
    seconds = np.diff(true_seconds(checkins["time"]), prepend=0)
    lon = checkins["lon"].to_numpy()
    lat = checkins["lat"].to_numpy()
    trips = checkins["trip"]
    if (trips == "").all():
        trips = (
            checkins["user"]
            + " "
            + pd.Series(is_new | (seconds > _TRIP_GAP)).groupby(checkins["user"]).cumsum().astype(str)
        )
    metres, heading = short_steps(np.roll(lon, 1), np.roll(lat, 1), lon, lat)
    return checkins.rename(columns={"venue": "place"}).assign(
        trip=trips,
        clock=clock_seconds(checkins["time"]),
        speed=np.where(is_new, np.nan, metres / seconds.clip(60)),
        heading=np.where(is_new | (metres == 0), np.nan, heading),
        stay=np.nan,
    )


def track_visits(points: pd.DataFrame, cell: float, stays: bool) -> pd.DataFrame:
    """As `checkin_visits`. A place is a square of `cell` metres, on a lattice that is the same for every file."""
    if stays and (points := find_stays(points).assign(speed=np.nan, heading=np.nan)).empty:
        raise InputError("the tracks never keep within 100 m for five minutes, so they have no stays")
    column, row = lattice_cells(points["lon"].to_numpy(), points["lat"].to_numpy(), cell).T
    visits = points.assign(row=row, column=column)
    if not stays:  # the points in one square are one visit
        keys = visits[["track", "row", "column"]]
        visits = visits[(keys != keys.shift()).any(axis="columns")].assign(stay=np.nan)
    user, place = visits["track"].astype(str), visits["column"].astype(str) + " " + visits["row"].astype(str)
    clock = clock_seconds(visits["time"])
    return visits.assign(user=user, trip=user, place=place, clock=clock, split="").reset_index(drop=True)


def histories_of(visits: pd.DataFrame, known: pd.Index, by: tuple[str, ...] = ("user",)) -> tuple[Histories, pd.Index]:
    """And the places' ids by number: the `known` ones, and then the others."""
    ids = known.append(pd.Index(visits["place"].unique()).difference(known))
    keys = visits[list(by)]
    starts = np.maximum.accumulate(np.where((keys != keys.shift()).any(axis="columns"), np.arange(len(visits)), 0))
    return Histories(ids.get_indexer(visits["place"]), visits[POINT].to_numpy(float), starts), ids


def questions(visits: pd.DataFrame, split: str, only_last: bool = False) -> Numbers:
    """The visits that another of `split` follows in the same trip, or the last such in each trip of three or more."""
    keys = visits[["user", "trip"]]
    asked = np.flatnonzero((keys == keys.shift(-1)).all(axis="columns") & (visits["split"].shift(-1) == split))
    if only_last:
        sizes = (visits["split"] == split).groupby([visits["user"], visits["trip"]]).transform("sum").to_numpy()
        return asked[~keys.iloc[asked].duplicated(keep="last").to_numpy() & (sizes[asked] >= 3)]
    return asked


def _with_splits(visits: pd.DataFrame) -> pd.DataFrame:
    """Unless given: of the trips by their starts, the first eight tenths train and the last tenth tests."""
    if (visits["split"] != "").all() and (visits["split"] == "val").any():
        return visits
    trips = visits.groupby(["user", "trip"], sort=False)
    order = trips["time"].first().rank(method="first", na_option="top").to_numpy()[trips.ngroup()]
    if (visits["split"] != "").all():
        is_train = visits["split"] == "train"
        return visits.assign(
            split=visits["split"].mask(is_train & (order > pd.Series(order[is_train]).quantile(0.9)), "val")
        )
    return visits.assign(split=np.array(["train", "val", "test"])[np.digitize(order / trips.ngroups, [0.8, 0.9], True)])
