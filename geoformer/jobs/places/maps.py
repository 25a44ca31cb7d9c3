"""Drawing layers of regions, trips and sensors."""

from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np

from data_pipelines.figures import class_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_layer(axes: Axes, layer: gpd.GeoDataFrame, **style: Any) -> None:
    """`style` is that of `GeoDataFrame.plot`."""
    if len(layer):
        edges = {"edgecolor": "white", "linewidth": 0.3} if "Polygon" in layer.geom_type.iloc[0] else {}
        legend = {"legend_kwds": {"shrink": 0.5}} if style.get("legend") else {}
        layer.plot(ax=axes, **(edges | legend | style))
    axes.set(xlabel="", ylabel="")
    axes.locator_params(nbins=4)
    axes.ticklabel_format(useOffset=False)


def draw_clusters(axes: Axes, layer: gpd.GeoDataFrame, **style: Any) -> None:
    """By the column `cluster`, with a legend."""
    from matplotlib.patches import Patch

    colours = np.divide(class_colours(layer["cluster"].max() + 1), 255)
    draw_layer(axes, layer, color=colours[layer["cluster"]], **style)
    patches = [Patch(color=tuple(colours[at]), label=str(at)) for at in np.unique(layer["cluster"])[:20]]
    axes.legend(handles=patches, title="cluster", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
