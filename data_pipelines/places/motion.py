"""Making tracks believable, and finding where they start, stop and end."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data_pipelines.geodesy import Floats, short_steps, wrap
from data_pipelines.places.drops import Drops
from data_pipelines.places.times import true_seconds

# A step is a jump if it is this long, and faster than both this and so many times its track's median.
_JUMP_METRES, _JUMP_SPEED, _JUMP_RATIO, _FASTEST = 200, 70, 5, 400
_LONGEST_DETOUR = 5  # points
_POINTS_AT_ONCE = 100_000
_TRIP_GAP = 1800
_STAY_METRES, _STAY_SECONDS = 100, 300


def cleaned(points: pd.DataFrame, drops: Drops) -> pd.DataFrame:
    """`track, time, lon, lat` in order, without what cannot be right, and with `speed` and `heading`."""
    points = drops.without(points, points["lon"].isna(), "points with no position")
    tracks, is_untimed = _numbers(points), points["time"].isna().to_numpy()
    if is_untimed.any():  # a track is ordered either by time or by its file
        lacks_times = (np.bincount(tracks, is_untimed) > np.bincount(tracks) / 2)[tracks]
        points = points.assign(time=points["time"].mask(lacks_times))
        points = drops.without(points, is_untimed & ~lacks_times, "points with no time")
    tracks, seconds = _numbers(points), true_seconds(points["time"])
    if (np.diff(tracks) < 0).any() or ((np.diff(seconds) < 0) & (np.diff(tracks) == 0)).any():
        order = np.lexsort([seconds, tracks])
        points, seconds = points.take(order), seconds[order]
    is_repeated = (np.diff(seconds, prepend=np.nan) == 0) & ~_is_first(points)
    points = drops.without(points, is_repeated, "points at a repeated time")
    points = drops.without(points, _is_detour(points), "GPS jumps")
    is_first = _is_first(points)
    points = drops.without(points, is_first & np.roll(is_first, -1), "one-point trips").reset_index(drop=True)
    speed, heading, is_jump = _steps(points)
    speed[is_jump], heading[is_jump] = np.nan, np.nan
    first = np.flatnonzero(_is_first(points))
    speed[first], heading[first] = speed[first + 1], heading[first + 1]
    return points.assign(track=points["track"].cat.remove_unused_categories(), speed=speed, heading=heading)


def trip_ends(points: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first and the last point of each trip. A track with a gap of over half an hour is several trips."""
    starts = np.flatnonzero(_is_first(points) | (np.diff(true_seconds(points["time"]), prepend=0) > _TRIP_GAP))
    ends = np.r_[starts[1:], len(points)] - 1
    return points.take(starts[ends > starts]), points.take(ends[ends > starts])


def find_stays(points: pd.DataFrame) -> pd.DataFrame:
    """Where tracks keep to one place for a while: `track, time, lon, lat`, and the `stay` in seconds."""
    points = points[points["time"].notna()]
    tracks = _numbers(points)
    clock = true_seconds(points["time"])
    here = np.arange(len(points))
    # One rising clock for all tracks, so that a single search finds each point's successor.
    running = np.where(_is_first(points), 2 * _STAY_SECONDS, np.diff(clock, prepend=0)).cumsum()
    later = np.searchsorted(running, running + _STAY_SECONDS).clip(max=len(points) - 1)
    lon, lat = points["lon"].to_numpy(), points["lat"].to_numpy()
    is_still = (tracks[later] == tracks) & (clock[later] - clock >= _STAY_SECONDS)
    for other in (later, (here + later) // 2):
        is_still &= short_steps(lon, lat, lon[other], lat[other])[0] <= _STAY_METRES
    goes_on = np.maximum.accumulate(np.where(is_still, later, 0)) > here
    first, last = (np.flatnonzero(np.diff(goes_on.astype(np.int8), prepend=0) == change) for change in (1, -1))
    stays = points[["track", "time"]].take(first).reset_index(drop=True)
    sums = np.pad(np.c_[np.unwrap(lon, period=360), lat].cumsum(axis=0), ((1, 0), (0, 0)))
    middles = (sums[last + 1] - sums[first]) / (last + 1 - first)[:, None]
    return stays.assign(lon=wrap(middles[:, 0]), lat=middles[:, 1], stay=clock[last] - clock[first])


def _numbers(points: pd.DataFrame) -> NDArray[np.integer]:
    return points["track"].cat.codes.to_numpy()


def _is_first(points: pd.DataFrame) -> NDArray[np.bool_]:
    return np.diff(_numbers(points), prepend=-1) != 0


def _steps(points: pd.DataFrame) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_]]:
    """The speed and heading with which each point is reached, and whether that is a jump."""
    lon, lat = points["lon"].to_numpy(), points["lat"].to_numpy()
    metres, heading = np.zeros((2, len(lon)), np.float32)
    for start in range(1, len(lon), _POINTS_AT_ONCE):
        end = min(start + _POINTS_AT_ONCE, len(lon))
        before, here = slice(start - 1, end - 1), slice(start, end)
        metres[here], heading[here] = short_steps(lon[before], lat[before], lon[here], lat[here])
    metres[_is_first(points)] = np.nan
    speed = metres / np.diff(true_seconds(points["time"]), prepend=np.nan).astype(np.float32)
    is_jump = (metres > _JUMP_METRES) & (speed > _JUMP_SPEED)
    if is_jump.any():  # aircraft are always fast
        usual: Floats = pd.Series(speed).groupby(_numbers(points)).transform("median").to_numpy()
        is_jump &= speed > np.minimum(_JUMP_RATIO * usual, _FASTEST)
    return speed, np.where(metres > 0, heading, np.nan), is_jump


def _is_detour(points: pd.DataFrame) -> NDArray[np.bool_]:
    """Jumps cut a track into pieces. Those of a few points are false, unless there is no longer one."""
    starts = np.flatnonzero(_steps(points)[2] | _is_first(points))
    sizes = pd.Series(np.diff(starts, append=len(points)))
    is_false = (sizes <= _LONGEST_DETOUR) & (sizes < sizes.groupby(_numbers(points)[starts]).transform("max"))
    return np.repeat(is_false.to_numpy(), sizes)
