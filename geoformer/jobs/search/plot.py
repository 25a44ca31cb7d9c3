"""Hits as a picture: where they lie, and what is there."""

import logging
import math
import textwrap
from collections import defaultdict
from typing import TYPE_CHECKING

import geopandas as gpd
import shapely

from data_pipelines.atomic import StrPath
from data_pipelines.figures import saved_figure
from data_pipelines.grid import hull
from data_pipelines.imagery.preview import draw_window, title_of
from data_pipelines.index_layers import read_layers
from data_pipelines.index_store import IndexStore, SceneRecord, digest
from geoformer.jobs.search.plan import stretch_of
from geoformer.jobs.search.reopening import reopen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MAPS, _MOST_THUMBNAILS, _ROW = 3, 10, 5
_MOST_SCENES_IN_MAP = 64
_COLOURS = {True: "#ffd400", False: "#ffffff"}
_log = logging.getLogger(__name__)


def plot_hits(store: IndexStore, hits: gpd.GeoDataFrame, title: str, path: StrPath, overwrite: bool) -> None:
    """Maps of the mosaics with the best hits, above thumbnails."""
    records = store.scenes()
    if not hits["scene"].isin(records).all():
        return _plot_points(store, hits, title, path, overwrite)
    by_id = {digest(name): record for name, record in records.items()}
    in_mosaic = defaultdict(list)
    for at, name in enumerate(hits["scene"]):
        in_mosaic[records[name].mosaic].append(at)
    mapped = list(in_mosaic.items())[:_MOST_MAPS]
    shown = hits.head(_MOST_THUMBNAILS)
    under = [[by_id[source] for source in store.sources_at(hit.lon, hit.lat, hit.scene)] for hit in shown.itertuples()]
    rows = math.ceil(len(shown) / _ROW)
    map_height = 7.5 / max(1, len(mapped)) ** 0.55

    with saved_figure(path, (12, map_height + 2.6 * rows + 0.6), overwrite) as figure:
        figure.suptitle(_with_verdict(title, hits), fontsize=15)
        if hits.empty:
            return
        maps, thumbnails = figure.subfigures(2, squeeze=False, height_ratios=[map_height, 2.6 * rows]).flat
        for number, (key, positions) in enumerate(mapped, start=1):
            members = [record for record in records.values() if record.mosaic == key]
            if len(members) > _MOST_SCENES_IN_MAP:
                members = [records[name] for name in hits["scene"].iloc[positions].unique()[:_MOST_SCENES_IN_MAP]]
            _draw_map(maps.add_subplot(1, len(mapped), number), members, hits.iloc[positions])
        for at, (hit, members) in enumerate(zip(shown.itertuples(), under, strict=True)):
            axes = thumbnails.add_subplot(rows, _ROW, at + 1, xticks=[], yticks=[])
            label = f"{hit.rank}. score {hit.score:.2f}, {hit.size:,.0f} m" + ("" if hit.match else ", no match")
            axes.set_title(label, fontsize=9, color="black" if hit.match else "0.45")
            if "evidence" in hits:
                axes.set_xlabel(textwrap.fill(hit.evidence, 42, max_lines=4), fontsize=7)
            if mosaic := reopen(members):
                box = hull([shapely.bounds(mosaic.grid.to_pixels(hit.geometry)).round()])
                draw_window(axes, mosaic, box, 448, stretch_of(members[0]))


def _with_verdict(title: str, hits: gpd.GeoDataFrame) -> str:
    verdict = "" if hits["match"].any() else ": no match" + (", these come closest" if len(hits) else "")
    return textwrap.fill(title + verdict, 100)


def _plot_points(store: IndexStore, hits: gpd.GeoDataFrame, title: str, path: StrPath, overwrite: bool) -> None:
    """For hits with no imagery: the POIs and photos around them, and the evidence."""
    with saved_figure(path, (13, 8), overwrite) as figure:
        figure.suptitle(_with_verdict(title, hits), fontsize=15)
        axes, notes = figure.subplots(1, 2, width_ratios=[3, 2])
        hits.boundary.plot(ax=axes, color=["crimson" if match else "0.4" for match in hits["match"]])
        axes.margins(0.25)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), xlabel="", ylabel="")
        axes.ticklabel_format(useOffset=False)
        for layer in read_layers(store.path):
            lon, lat = layer.column("lon"), layer.column("lat")
            axes.plot(lon, lat, ".", color="0.6", markersize=2, zorder=0, scalex=False, scaley=False)
        lines = []
        for hit in hits.head(_MOST_THUMBNAILS).itertuples():
            axes.annotate(str(hit.rank), (hit.lon, hit.lat), ha="center", va="center", color="crimson", weight="bold")
            lines.append(textwrap.fill(f"{hit.rank}. ({hit.score:.2f}) {hit.evidence}", 70, max_lines=3))
        notes.text(0, 1, "\n\n".join(lines), va="top", fontsize=9)
        notes.set_axis_off()


def _draw_map(axes: Axes, members: list[SceneRecord], hits: gpd.GeoDataFrame) -> None:
    if not (mosaic := reopen(members)):
        _log.warning("%s can no longer be read, so the picture lacks it", members[0].name)
        axes.set(xticks=[], yticks=[], title="imagery not found")
        return
    draw_window(axes, mosaic, mosaic.grid.box, 1600, stretch_of(members[0]))
    axes.set_title(title_of(mosaic), fontsize=10)
    for hit, footprint in zip(hits.itertuples(), mosaic.grid.to_pixels(hits.geometry.to_numpy()), strict=True):
        x, y = shapely.get_coordinates(footprint.convex_hull).T
        axes.plot(x, y, color=_COLOURS[hit.match], linewidth=2 if hit.match else 1)
        if hit.rank <= 50:
            tag = {"facecolor": _COLOURS[hit.match], "linewidth": 0, "pad": 1.5}
            axes.annotate(
                str(hit.rank),
                (x.min(), y.min()),
                (2, -2),
                textcoords="offset points",
                va="top",
                fontsize=9,
                bbox=tag,
                annotation_clip=False,
            )
