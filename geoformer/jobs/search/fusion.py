"""Search over tiles, POIs and photos together. docs/places.md explains the method."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import expit

from data_pipelines.area import Area
from data_pipelines.dates import Period
from data_pipelines.errors import InputError, some_of
from data_pipelines.geodesy import (
    METRES_PER_DEGREE,
    Floats,
    in_space,
    lattice_cells,
    lattice_middles,
    polygons_from_corners,
    wrap,
)
from data_pipelines.index_store import IndexStore, matrix, within
from geoformer.jobs.search.places import COLUMNS, merged
from geoformer.jobs.search.scoring import MATCH
from geoformer.jobs.search.terms import make_terms
from geoformer.jobs.search.wishes import Wish, wishes_of
from geoformer.jobs.search.witnesses import Witnesses
from geoformer.runtime.sentences import check_length

_REACH = 0.6  # of a place's side, from its middle; a witness counts for less the farther it is
_HALF_SURE = 0.25  # the weight of witnesses at which a wish is as likely met as not
_TRUST_IN_PIXELS = (0.1, 0.6)  # for a wish that witnesses know too, by how visible it is
_FLOOR = 1e-3
_LEAST_SPREAD = 1.5  # of a wish's log-odds over the tiles
_LEAST_EVIDENCE = 0.1


def make_wishes(witnesses: Witnesses, wanted: Sequence[Any], unwanted: Sequence[Any]) -> list[Wish]:
    """From `as_examples`. A sentence stays whole if it is a name, or if only the imagery knows any of it."""
    store, wishes = witnesses.store, []
    for example, is_wanted in [*((each, True) for each in wanted), *((each, False) for each in unwanted)]:
        if not isinstance(example, str):
            if not len(store):
                raise InputError(f"{store.path}: holds no imagery, so its examples must be sentences")
            wishes.append(Wish("", is_wanted, *make_terms(store, [example], witnesses.model)))
            continue
        check_length(example)
        parts = wishes_of(example)
        is_known = any((witnesses.of(part.words)["strength"] >= MATCH).any() for part in parts)
        if (len(store) and not is_known) or (len(parts) > 1 and witnesses.is_a_name(example)):
            parts = [Wish(example)]
        for part in parts:
            term = make_terms(store, [part.phrase], witnesses.model)[0] if len(store) else None
            wishes.append(Wish(part.phrase, part.is_wanted == is_wanted, term))
    return wishes


class FusedSearch:
    """As `Search`. The places are the tiles, and squares around the witnesses that no tile reaches."""

    def __init__(
        self, store: IndexStore, wishes: Sequence[Wish], witnesses: Witnesses, area: Area | None, period: Period | None
    ) -> None:
        self.store, self.wishes, self.witnesses, self.area, self.period = store, wishes, witnesses, area, period

    def best(self, count: int) -> pa.Table:
        """The best `count` places, as `COLUMNS`, `score` and `evidence`."""
        considered = 64 * count
        while True:
            places = self._apart(self._places.nlargest(considered, "score"), count)
            if len(places) == count or considered >= len(self._places):
                return self._explained(places)
            considered *= 8

    def strongest(self, count: int) -> pa.Table:
        return _as_table(self._places.nlargest(count, "score"))

    def matches(self) -> pa.Table:
        return self._explained(self._apart(self._places[self._places["score"] >= MATCH], None))

    def scan(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        yield _as_table(self._places).select([*columns, "score"])

    @cached_property
    def _places(self) -> pd.DataFrame:
        """`COLUMNS`, `score`, and how likely the pixels make each wish, by number. Squares have no geometry yet."""
        tiles = self._tiles()
        places = pd.concat([each for each in (tiles, self._squares(tiles)) if len(each)] or [tiles], ignore_index=True)
        if self.area:
            places = places[self.area.contains(places["lon"].to_numpy(float), places["lat"].to_numpy(float))]
        logs = np.zeros((2, len(places)))
        for number, wish in enumerate(self.wishes):
            chance = places[number].fillna(0).to_numpy(float)
            if wish.words and len(near := self.witnesses.of(wish.words)):
                strengths = near["strength"].to_numpy()
                nearness = _nearness(places, near)
                # Many witnesses add up to no more than each is sure of.
                witnessed = (nearness @ strengths**2) / (_HALF_SURE * strengths.max() + nearness @ strengths)
                if chance.any():
                    trust = np.interp(self.witnesses.visibility(wish.words), (0, 1), _TRUST_IN_PIXELS)
                    chance = chance * max(trust, 1 - strengths.max())
                chance = 1 - (1 - chance) * (1 - witnessed)
            logs[int(wish.is_wanted)] += np.log(_FLOOR + (1 - _FLOOR) * (chance if wish.is_wanted else 1 - chance))
        return places.assign(score=np.exp(logs[0] + logs[1] / sum(wish.is_wanted for wish in self.wishes)))

    def _tiles(self) -> pd.DataFrame:
        terms = {number: wish.term for number, wish in enumerate(self.wishes) if wish.term}
        vectors = {term.column for term in terms.values()}
        where = within(self.area.bounds() if self.area else None, self.period)
        parts = [pd.DataFrame(columns=[*COLUMNS, *range(len(self.wishes))])]
        for batch in self.store.stream([*COLUMNS, *vectors], where):
            values = {column: matrix(batch[column]) for column in vectors}
            log_odds = pd.DataFrame({number: term.log_odds(values) for number, term in terms.items()})
            parts.append(pd.concat([batch.select(COLUMNS).to_pandas(), log_odds], axis="columns"))
        tiles = pd.concat(parts[1:] or parts, ignore_index=True)
        for number in terms if len(tiles) else ():
            # In coarse imagery all tiles score nearly alike, yet in a telling order. The best keep their scores.
            top, spread = tiles[number].quantile(0.97), tiles[number].std(ddof=0)
            gain = max(_LEAST_SPREAD / (spread + 1e-3) - 1, 0)
            tiles[number] = expit(tiles[number] + (tiles[number] - top).clip(upper=0) * gain)
        return tiles

    def _squares(self, tiles: pd.DataFrame) -> pd.DataFrame:
        """They overlap by half. POIs and photos have no date, so a search within a period has none."""
        wanted = [self.witnesses.of(wish.words) for wish in self.wishes if wish.words and wish.is_wanted]
        if self.period or not wanted:
            return tiles[:0]
        near, parts = pd.concat(wanted), [tiles[:0]]
        for number, points in near[_nearness(tiles, near).sum(axis=0) == 0].groupby("layer"):
            layer = self.witnesses.layers[int(number)]
            step = layer.size / 2
            # A witness is in the four squares whose middles surround it.
            lon, lat = points["lon"].to_numpy(), points["lat"].to_numpy()
            north = step / 2 / METRES_PER_DEGREE
            east = north / np.cos(np.radians(lat))
            corners = [lattice_cells(lon + x * east, lat + y * north, step) for x in (-1, 1) for y in (-1, 1)]
            lon, lat = lattice_middles(pd.DataFrame(np.concatenate(corners)).drop_duplicates().to_numpy(), step)
            squares = pd.DataFrame({"lon": lon, "lat": lat, "scene": layer.source, "size": np.float32(layer.size)})
            parts.append(squares.reindex(columns=tiles.columns).astype({"date": object, "geometry": object}))
        return pd.concat(parts[1:] or parts)

    def _apart(self, places: pd.DataFrame, count: int | None) -> pa.Table:
        return merged(_as_table(places).append_column("row", pa.array(places.index, pa.int64())), count)

    def _explained(self, hits: pa.Table) -> pa.Table:
        places = self._places.loc[hits["row"].to_numpy()]
        lines: list[list[str]] = [[] for _ in range(len(places))]
        for number, wish in enumerate(self.wishes):
            if not (wish.words and wish.is_wanted):
                continue
            near = self.witnesses.of(wish.words)
            weights = sparse.csr_array(_nearness(places, near) * near["strength"].to_numpy())
            labels = near["label"].to_numpy()
            for at, chance in enumerate(places[number]):
                row = slice(*weights.indptr[at : at + 2])
                order = np.argsort(-weights.data[row], kind="stable")
                names = labels[weights.indices[row][order]][weights.data[row][order] >= _LEAST_EVIDENCE]
                parts = [f"imagery {chance:.2f}"] * (chance >= _LEAST_EVIDENCE) + [some_of(names, 3)] * bool(len(names))
                lines[at].append(f"{wish.words}: {', '.join(parts) or 'little'}")
        return hits.append_column("evidence", pa.array(["; ".join(line) for line in lines], pa.string()))


def _nearness(places: pd.DataFrame, points: pd.DataFrame) -> sparse.csr_array:
    """[places, points], from 1 at a place's middle to 0 out of its reach."""
    weights = sparse.csr_array((len(places), len(points)))
    if not (len(places) and len(points)):
        return weights
    tree = KDTree(in_space(points["lon"], points["lat"]))
    middles = in_space(places["lon"], places["lat"])
    reaches = _REACH * places["size"].to_numpy(float)
    for rows in pd.Series(reaches).groupby(np.log2(reaches).round()).indices.values():
        pairs = KDTree(middles[rows]).sparse_distance_matrix(tree, reaches[rows].max(), output_type="ndarray")
        place = rows[pairs["i"]]
        closeness = (1 - (pairs["v"] / reaches[place]) ** 2).clip(0)
        weights += sparse.csr_array((closeness, (place, pairs["j"])), weights.shape)
    return weights


def _as_table(places: pd.DataFrame) -> pa.Table:
    """With the squares' footprints."""
    shapes: NDArray[np.object_] = places["geometry"].to_numpy(object, copy=True)
    squares = places[is_square := pd.isna(shapes)]
    lon, lat, half = (squares[name].to_numpy(float)[:, None] for name in ("lon", "lat", "size"))
    north: Floats = half / 2 / METRES_PER_DEGREE
    corners = wrap(lon + north / np.cos(np.radians(lat)) * [-1, 1, 1, -1]), lat + north * [-1, -1, 1, 1]
    shapes[is_square] = shapely.to_wkb(polygons_from_corners(*corners))
    types = pa.float64(), pa.float64(), pa.string(), pa.date32(), pa.float32(), pa.binary(), pa.float64()
    schema = pa.schema(zip((*COLUMNS, "score"), types, strict=True))
    return pa.Table.from_pandas(places[schema.names].assign(geometry=shapes), schema, preserve_index=False)
