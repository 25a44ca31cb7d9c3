"""From a query to the places that match it best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from data_pipelines.area import Area
from data_pipelines.dates import Period
from data_pipelines.index_store import IndexStore, matrix, within
from geoformer.jobs.search.scoring import MATCH, Query

COLUMNS = ("lon", "lat", "scene", "date", "size", "geometry")

# Tiles that share more of the smaller one than this show the same place.
_SAME_PLACE = 0.1
_CANDIDATES_PER_PLACE, _LEAST_CANDIDATES, _MOST_CANDIDATES = 10, 150, 30_000


@dataclass(frozen=True)
class Search:
    """A query over the tiles of `store` that are centred in `area` and dated in `period`."""

    store: IndexStore
    query: Query
    area: Area | None = None
    period: Period | None = None

    def best(self, count: int) -> pa.Table:
        """The best `count` places, as `COLUMNS` and `score`."""
        candidates = max(_LEAST_CANDIDATES, count * _CANDIDATES_PER_PLACE)
        while candidates <= _MOST_CANDIDATES:
            found = [
                self.store.nearest(column, weights, candidates, [*COLUMNS, *self.query.columns], self._where)
                for column, weights in self.query.directions()
            ]
            places = merged(self._scored(pa.concat_tables(found), COLUMNS), count)
            if len(places) == count or len(found[0]) < candidates:
                return places
            candidates *= 4
        return self.exact(count)

    def strongest(self, count: int) -> pa.Table:
        """The middle, `size` and `score` of about the best `count` tiles, whether or not they overlap."""
        columns = ("lon", "lat", "size")
        vectors, weights = self.query.directions()[-1]
        return self._scored(
            self.store.nearest(vectors, weights, count, [*columns, *self.query.columns], self._where), columns
        )

    def exact(self, count: int) -> pa.Table:
        """`best`, by a scan of every tile."""
        return merged(self._gathered(0), count)

    def matches(self) -> pa.Table:
        """Every place that matches, by an exact scan."""
        return merged(self._gathered(MATCH), None)

    def scan(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Every tile's `columns` and `score`, in batches."""
        for batch in self.store.stream(sorted({"lon", "lat", *columns, *self.query.columns}), self._where):
            yield self._scored(batch, columns)

    @property
    def _where(self) -> str | None:
        return within(self.area.bounds() if self.area else None, self.period)

    def _gathered(self, least_score: float) -> pa.Table:
        nothing = self._scored(self.store.tiles([*COLUMNS, *self.query.columns], "false"), COLUMNS)
        return pa.concat_tables(
            [nothing, *(batch.filter(pc.field("score") >= least_score) for batch in self.scan(COLUMNS))]
        )

    def _scored(self, tiles: pa.Table, columns: Sequence[str]) -> pa.Table:
        if self.area:
            tiles = tiles.filter(self.area.contains(tiles["lon"].to_numpy(), tiles["lat"].to_numpy()))
        scores = self.query.scores({column: matrix(tiles[column]) for column in self.query.columns})
        return tiles.select(columns).append_column("score", pa.array(scores))


def merged(tiles: pa.Table, count: int | None) -> pa.Table:
    """Best first, leaving out each tile that overlaps a better one that was kept."""
    tiles = tiles.sort_by([("score", "descending"), ("lat", "descending"), ("lon", "ascending")])
    footprints = shapely.from_wkb(tiles["geometry"].to_numpy())
    return tiles.take(_apart(footprints, count))


def _apart(footprints: NDArray[np.object_], count: int | None) -> NDArray[np.int64]:
    areas, tree = shapely.area(footprints), shapely.STRtree(footprints)
    is_free, kept = np.ones(len(footprints), bool), list[int]()
    for at, footprint in enumerate(footprints):
        if len(kept) == count:
            break
        if is_free[at]:
            kept.append(at)
            near = tree.query(footprint)
            near = near[is_free[near]]
            shared = shapely.area(shapely.intersection(footprints[near], footprint))
            is_free[near[shared > _SAME_PLACE * np.minimum(areas[near], areas[at])]] = False
    return np.array(kept, dtype=np.int64)
