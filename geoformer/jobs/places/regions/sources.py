"""The inputs of a region analysis, read once and then counted into any units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.cluster import MiniBatchKMeans

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import Floats, in_space
from data_pipelines.index_store import IndexStore, matrix
from data_pipelines.places.counts import read_counts, read_trips
from data_pipelines.places.motion import trip_ends
from data_pipelines.places.options import TableOptions
from data_pipelines.places.pois import read_pois
from data_pipelines.places.records import Source, Sources, name_of
from data_pipelines.places.times import clock_seconds
from data_pipelines.places.tracks import read_tracks
from data_pipelines.places.units import Units
from geoformer.jobs.places.regions.contents import Contents
from geoformer.runtime.words import load_words
from geoformer.tokenizers.pois import poi_meanings
from geoformer.tokens import Kind
from geoformer.waves import DAY, cycle_waves, is_weekend, sphere_waves

_MOST_KINDS, _SAMPLE, _AT_ONCE = 256, 20_000, 100_000
_NEIGHBOURS = 12
_SLOT = 3 * 3600


@dataclass(frozen=True)
class Spots:
    """Points, each a `thing` with a row of `features`. Tiles have `footprints`, for units smaller than they are."""

    name: str
    kind: Kind
    places: Floats
    things: NDArray[np.intp]
    features: NDArray[np.float32]
    footprints: NDArray[np.object_] | None = None

    def within(self, units: Units) -> Contents:
        lon, lat = self.places.T
        owners, spots = units.locate(lon, lat, self.name if self.footprints is None else None), np.arange(len(lon))
        if self.footprints is not None:
            bare = np.setdiff1d(np.arange(len(units)), owners)
            unit, tile = shapely.STRtree(self.footprints).query(shapely.points(units.middles[bare]), "intersects")
            owners, spots = np.r_[owners, bare[unit]], np.r_[spots, tile]
            if (owners < 0).all():
                raise InputError(f"{self.name}: none of its tiles lies in any unit")
        return _contents(self.name, self.kind, owners, self.things[spots], 1, self.places[spots], units, self.features)


@dataclass(frozen=True)
class Inputs:
    """`ends` are the longitudes and latitudes [trips, 2] at which the tracks' trips start and finish."""

    spots: list[Spots]
    ends: tuple[Floats, Floats] | None
    counts: Sequence[Source]
    trips: Sequence[Source]
    options: TableOptions

    @classmethod
    def read(
        cls,
        pois: Sources | None,
        tracks: Sources | None,
        index: StrPath | None,
        counts: Sequence[Source],
        trips: Sequence[Source],
        text_model: StrPath | None,
        options: TableOptions,
    ) -> Inputs:
        if pois is None and tracks is None and not (index or counts or trips):
            raise InputError("there is nothing to embed; give --pois, --tracks or --index")
        spots, ends = [], None
        if tracks is not None:
            first, last = trip_ends(read_tracks(tracks, options))
            ends = first[["lon", "lat"]].to_numpy(), last[["lon", "lat"]].to_numpy()
            spots += [_timed(name_of(tracks), first, last)]
        if pois is not None:
            spots.append(_poi_spots(name_of(pois), read_pois(pois, options), text_model))
        if index is not None:
            spots.append(_tile_spots(index))
        return cls(spots, ends, counts, trips, options)

    @property
    def places(self) -> Floats:
        """Wherever there is anything."""
        if not self.spots:
            raise InputError("cells are laid over --pois, --tracks or --index, and none is given")
        return np.concatenate([each.places for each in self.spots])

    def within(self, units: Units) -> list[Contents]:
        """Sources that have nothing in these units are left out."""
        found = [each.within(units) for each in self.spots]
        for source in self.counts:
            counts = read_counts(source, units, self.options)
            table, features = sparse.coo_array(counts.to_numpy()), np.eye(counts.shape[1], dtype=np.float32)
            places = units.middles[table.row]
            found.append(
                _contents(name_of(source), Kind.POI, table.row, table.col, table.data, places, units, features)
            )
        for source in self.trips:
            found += _flows(name_of(source), read_trips(source, units, self.options).tocoo(), units)
        if self.ends:
            pairs = np.stack([units.locate(*end.T) for end in self.ends])
            pairs = pairs[:, (pairs >= 0).all(axis=0)]
            found += _flows(
                self.spots[0].name, sparse.coo_array((np.ones(pairs.shape[1]), pairs), (len(units),) * 2), units
            )
        return [each for each in found if each.amounts.nnz]


def _contents(
    name: str,
    kind: Kind,
    owners: NDArray,
    things: NDArray,
    amounts: object,
    places: Floats,
    units: Units,
    features: NDArray,
) -> Contents:
    entries = pd.DataFrame(
        {"unit": owners, "thing": things, "amount": amounts, "lon": places[:, 0], "lat": places[:, 1]}
    )
    return Contents.summed(name, kind, entries, len(units), features)


def _flows(name: str, trips: sparse.coo_array, units: Units) -> Iterator[Contents]:
    """A trip's token stands at its far end."""
    features = sphere_waves(torch.from_numpy(units.middles)).numpy()
    for here, there in (trips.coords, trips.coords[::-1]):
        yield _contents(name, Kind.TRIP, here, there, trips.data, units.middles[there], units, features)


def neighbourhoods(units: Units) -> Contents:
    """Each unit and those around it, weighted by distance over that of the fourth nearest."""
    middles = in_space(*units.middles.T)
    distances, others = KDTree(middles).query(middles, min(_NEIGHBOURS, len(units)))
    weights = np.exp(-np.square(distances / distances[:, :5].max(axis=1, keepdims=True).clip(1)))
    starts = np.arange(0, others.size + 1, others.shape[1])
    pairs = sparse.csr_array((weights.ravel(), others.ravel(), starts), (len(units),) * 2).tocoo()
    return replace(next(_flows("neighbours", pairs, units)), kind=Kind.REGION)


def _timed(name: str, first: pd.DataFrame, last: pd.DataFrame) -> Spots:
    """Departures and arrivals, by the time of day on weekdays and at weekends."""
    ends = pd.concat([first, last])
    seconds = torch.from_numpy(clock_seconds(ends["time"]))
    monday, saturday = 4 * DAY, 2 * DAY
    typical = torch.where(is_weekend(seconds), saturday, monday) + seconds % DAY // _SLOT * _SLOT + _SLOT / 2
    things, kinds = pd.MultiIndex.from_arrays(
        [typical.nan_to_num(-1).numpy(), np.arange(len(ends)) >= len(first)]
    ).factorize()
    times, arrives = (torch.tensor(kinds.get_level_values(at), dtype=torch.float64) for at in (0, 1))
    features = torch.cat([cycle_waves(times.where(times >= 0, torch.nan)), 2 * arrives[:, None].float()], dim=1)
    return Spots(name, Kind.TRACK, ends[["lon", "lat"]].to_numpy(), things, features.numpy())


def _poi_spots(name: str, pois: pd.DataFrame, text_model: StrPath | None) -> Spots:
    """POIs of one category count together, and those with none by their names."""
    words = load_words(text_model)
    (category, categories), (title, titles) = words.embed(pois["category"]), words.embed(pois["name"])
    things, _ = pd.factorize(np.where(pois["category"] == "", -1 - title, category))
    first = np.unique(things, return_index=True)[1]
    has_no_category = torch.tensor((pois["category"] == "").to_numpy()[first])[:, None]

    def meanings(which: NDArray[np.intp]) -> NDArray[np.float32]:
        return poi_meanings(
            categories[category[first[which]]], titles[title[first[which]]] * has_no_category[which]
        ).numpy()

    if len(first) <= _MOST_KINDS:
        kinds, features = np.arange(len(first)), meanings(np.arange(len(first)))
    else:
        sample = np.random.default_rng(0).permutation(len(first))[:_SAMPLE]
        groups = MiniBatchKMeans(_MOST_KINDS, random_state=0).fit(meanings(sample))
        parts = np.array_split(np.arange(len(first)), len(first) // _AT_ONCE + 1)
        kinds, features = np.concatenate([groups.predict(meanings(part)) for part in parts]), groups.cluster_centers_
    return Spots(name, Kind.POI, pois[["lon", "lat"]].to_numpy(), kinds[things], features)


def _tile_spots(index: StrPath) -> Spots:
    tiles = IndexStore.open(index).warn_if_unfinished().tiles(["lon", "lat", "geometry", "embedding"])
    if not len(tiles):
        raise InputError(f"{index}: holds no imagery")
    places, footprints = np.c_[tiles["lon"], tiles["lat"]], shapely.from_wkb(tiles["geometry"].to_numpy())
    return Spots(Path(index).name, Kind.PATCH, places, np.arange(len(tiles)), matrix(tiles["embedding"]), footprints)
