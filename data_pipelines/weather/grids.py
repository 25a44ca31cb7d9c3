"""Latitude-longitude grids, in a file's order and in ours."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from data_pipelines.errors import InputError

MOST_POINTS = 100_000_000
_SAME = 2e-3  # degrees; GRIB 1 stores thousandths

type Values = NDArray[np.float32]


@dataclass(frozen=True)
class LatLonGrid:
    """Rows and columns in degrees. Ours run from north to south and eastwards; a file's are in any order."""

    latitudes: tuple[float, ...]
    longitudes: tuple[float, ...]

    @classmethod
    def of(cls, latitudes: ArrayLike, longitudes: ArrayLike) -> LatLonGrid:
        return cls(*(tuple(np.asarray(each, float).tolist()) for each in (latitudes, longitudes)))

    def __str__(self) -> str:
        rows, columns = self.ordered.latitudes, self.ordered.longitudes
        north, west = rows[0], columns[0]
        return f"{len(rows)} x {len(columns)} points, {rows[-1]:g} to {north:g} N and {west:g} to {columns[-1]:g} E"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.latitudes), len(self.longitudes)

    @cached_property
    def is_periodic(self) -> bool:
        """Whether the columns go round the Earth."""
        gaps = self._circle[1]
        return len(gaps) > 3 and bool(gaps.max() < 1.25 * gaps.min())

    @cached_property
    def _circle(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The different longitudes from 0 to 360, and the gap west of each."""
        circle = np.unique(np.round(np.round(self.longitudes, 4) % 360, 4))
        return circle, np.diff(circle, prepend=circle[-1] - 360)

    @cached_property
    def ordered(self) -> LatLonGrid:
        """The same points in our order. A global grid starts at Greenwich, and a regional one at its western edge."""
        circle, gaps = self._circle
        if not self.is_periodic:
            west = circle[gaps.argmax()]
            circle = np.sort((circle - west) % 360) + (west + 180) % 360 - 180
        return LatLonGrid.of(np.unique(np.round(self.latitudes, 4))[::-1], circle.round(4))

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """Each row's share of the area, for rows in our order. A row at a pole stands for a cap of half a step."""
        rows = np.radians(self.latitudes)
        middles = (rows[1:] + rows[:-1]) / 2
        edges = np.concatenate([2 * rows[:1] - middles[:1], middles, 2 * rows[-1:] - middles[-1:]])
        areas = -np.diff(np.sin(edges.clip(-np.pi / 2, np.pi / 2))) if len(middles) else np.ones(1)
        return areas / areas.sum()

    def has_points_of(self, other: LatLonGrid) -> bool:
        return all(not share.any() for *_, share in _neighbours(self, other))

    def matches(self, other: LatLonGrid) -> bool:
        """Whether both have the same points, in whatever order."""
        return self.ordered.shape == other.ordered.shape and self.has_points_of(other)

    def covers(self, other: LatLonGrid) -> bool:
        return not any(np.isnan(share).any() for *_, share in _neighbours(self, other))

    def sampled(self, values: Values, onto: LatLonGrid) -> Values:
        """`values` [..., H, W] on another grid: the same where points coincide, and bilinear elsewhere."""
        for axis, (before, after, share) in zip((-2, -1), _neighbours(self, onto), strict=True):
            if share.any():
                # At a coast, the neighbour that has a value stands for both.
                low, high = values.take(before, axis), values.take(after, axis)
                values = low + (high - low) * (share[:, None] if axis == -2 else share)
                values = np.where(np.isnan(values), np.fmax(low, high), values)
            elif not np.array_equal(before, np.arange(values.shape[axis])):
                values = values.take(before, axis)
        return values

    def inside(self, west: float, south: float, east: float, north: float) -> NDArray[np.bool_]:
        """[H, W]: the points of a box, which may cross the date line."""
        latitudes = np.array(self.latitudes)
        span = 360 if east - west >= 360 else (east - west) % 360
        return np.outer((latitudes >= south) & (latitudes <= north), (np.array(self.longitudes) - west) % 360 <= span)


def check_points(name: str, rows: int, columns: int) -> None:
    """For what a header claims, before anything of that size is made."""
    if rows * columns > MOST_POINTS:
        raise InputError(f"{name}: a grid of {rows:,} x {columns:,} is past the limit of {MOST_POINTS:,} points")


@lru_cache(maxsize=32)
def _neighbours(source: LatLonGrid, target: LatLonGrid) -> tuple[tuple[NDArray, NDArray, NDArray], ...]:
    """For rows and for columns, the two of `source` around each of `target`, and the second's share (NaN outside)."""
    west = source.ordered.longitudes[0] - _SAME
    given, wanted = ((np.array(grid.longitudes) - west) % 360 for grid in (source, target))
    rows, wanted_rows = np.array(source.latitudes), np.array(target.latitudes)
    # A Gaussian grid stops short of the poles by less than a row, and its last rows stand for them.
    if source.is_periodic and min(rows.max(), -rows.min()) + np.abs(np.diff(rows)).max(initial=0) > 90 + _SAME:
        wanted_rows = wanted_rows.clip(rows.min(), rows.max())
    before, after, share = _between(np.append(given, given.min() + 360) if source.is_periodic else given, wanted)
    before, after = (np.where(each < len(given), each, given.argmin()) for each in (before, after))
    return _between(rows, wanted_rows), (before, after, share)


def _between(given: NDArray[np.float64], wanted: NDArray[np.float64]) -> tuple[NDArray, NDArray, NDArray]:
    order = given.argsort()
    place = np.interp(wanted, given[order], np.arange(len(given)))
    nearest = place.round().astype(int)
    coincides = np.abs(given[order][nearest] - wanted) <= _SAME
    place = np.where(coincides, nearest, place)
    share = np.where(coincides | ((given.min() < wanted) & (given.max() > wanted)), place % 1, np.nan)
    return order[np.floor(place).astype(int)], order[np.ceil(place).astype(int)], share.astype(np.float32)
