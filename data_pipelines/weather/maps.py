"""Drawing a field on a map with coastlines."""

from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.weather.grids import LatLonGrid, Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_field(
    axes: Axes, values: Values, grid: LatLonGrid, limits: tuple[float, float], isolines: bool = False
) -> Any:
    """`values` [H, W] on a `grid` in our order, with colours between `limits`. Returns what a colour bar needs."""
    from matplotlib.collections import LineCollection  # slow to import

    latitudes, longitudes = np.array(grid.latitudes), np.array(grid.longitudes)
    colours = "RdBu_r" if limits[0] == -limits[1] else "RdYlBu_r"
    mesh = axes.pcolormesh(longitudes, latitudes, values, cmap=colours, vmin=limits[0], vmax=limits[1], rasterized=True)
    if isolines and min(grid.shape) > 1 and limits[0] < limits[1]:
        axes.contour(longitudes, latitudes, values, np.linspace(*limits, 11), colors="0.3", linewidths=0.4)
    coasts = [coastlines() + np.array([lap, 0]) for lap in (0, 360)]
    axes.add_collection(LineCollection(coasts, colors="k", linewidths=0.7), autolim=False)
    axes.set(facecolor="0.85", aspect=1 / _squeeze(grid))
    axes.tick_params(labelsize=7)
    return mesh


def colour_limits(values: Values) -> tuple[float, float]:
    """They leave out the rarest values, and are even about zero for a field that has both signs alike."""
    low, high = np.nanpercentile(values, [0.5, 99.5]).tolist() if np.isfinite(values).any() else (0, 1)
    reach = max(-low, high)
    return (-reach, reach) if min(-low, high) > reach / 3 else (low, high)


def map_height(grid: LatLonGrid) -> float:
    """As a share of the map's width."""
    return float(np.clip(np.ptp(grid.latitudes) / max(np.ptp(grid.longitudes), 1e-6) / _squeeze(grid), 0.3, 1.3))


def _squeeze(grid: LatLonGrid) -> float:
    return max(float(np.cos(np.radians(np.mean(grid.latitudes)))), 0.3)


@cache
def coastlines() -> NDArray[np.float64]:
    """Natural Earth's at 1:110 million, in the public domain, with NaN between lines."""
    return np.loadtxt((resources.files(__package__) / "coastlines.txt").read_text().splitlines())
