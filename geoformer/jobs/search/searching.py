"""The `search` verb."""

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pyarrow as pa
import shapely

from data_pipelines import cog, figures, vectors
from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.dates import Period
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.index_layers import read_layers
from data_pipelines.index_store import IndexStore
from geoformer.jobs.search.heatmap import write_heatmap
from geoformer.jobs.search.places import Search
from geoformer.jobs.search.plot import plot_hits
from geoformer.jobs.search.scoring import MATCH, Query
from geoformer.jobs.search.terms import Example, as_examples, make_terms, sentence

if TYPE_CHECKING:
    from geoformer.jobs.search.fusion import FusedSearch


def search(
    index: StrPath,
    text: str | None = None,
    *,
    k: int = 10,
    like: Example | Sequence[Example] | None = None,
    unlike: Example | Sequence[Example] | None = None,
    area: AreaLike | None = None,
    date: str | datetime.date | None = None,
    all: bool = False,
    model: StrPath | None = None,
    text_model: StrPath | None = None,
    output: StrPath | None = None,
    heatmap: StrPath | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """The `k` places in `index` that fit a sentence best, or with `all` every place that matches.

    Args:
        like, unlike: sentences, pictures or (lon, lat) places to add to the query or take from it.
        area: a vector file, a geometry, or west, south, east and north. Hits are centred in it.
        date: a year, month or day, or `START..END`.
        model, text_model: where the index's models are now, if they have moved. Other models are refused.
        output, heatmap, plot: files for the hits, for every tile's score, and for a picture.

    Returns:
        `rank, score, match, lon, lat, scene, date, size` and the footprint, in WGS 84. Some place always comes
        closest, so check `match`: if no row has it, the index holds nothing that fits. An index with POIs or photos
        adds `evidence`.
    """
    if k < 1:
        raise InputError(f"-k must be 1 or more, not {k}")
    wanted = as_examples(like) if like is not None and not text else [sentence(text or ""), *as_examples(like)]
    unwanted = as_examples(unlike)
    if not wanted:
        raise InputError("the query is empty; give a sentence or --like")
    region, period = None if area is None else Area.parse(area), Period.parse(date) if date else None
    for path, suffixes in ((output, vectors.SUFFIXES), (heatmap, cog.SUFFIXES), (plot, figures.SUFFIXES)):
        if path:
            check_output(path, overwrite, suffixes)
    store = IndexStore.open(index).warn_if_unfinished()

    run = prepare(store, wanted, unwanted, region, period, str(model) if model else None, text_model)
    places = run.matches() if all else run.best(k)
    if not len(places) and period and not store.count("date IS NOT NULL"):
        raise InputError(f"{store.path}: none of its scenes has a date; give them one with `geoformer index --date`")
    hits = as_hits(places)
    if heatmap:
        write_heatmap(run, heatmap, overwrite)
    if plot:
        plot_hits(store, hits, _title(wanted, unwanted), plot, overwrite)
    if output:
        vectors.write_features(hits, output, overwrite)
    return hits


def prepare(
    store: IndexStore,
    wanted: Sequence[Any],
    unwanted: Sequence[Any],
    area: Area | None,
    period: Period | None = None,
    model: str | None = None,
    text_model: StrPath | None = None,
) -> Search | FusedSearch:
    """The search that suits what the index holds, for examples from `as_examples`."""
    if not (layers := read_layers(store.path)):
        return Search(store, Query(make_terms(store, wanted, model), make_terms(store, unwanted, model)), area, period)
    from geoformer.jobs.search import fusion, witnesses  # slow to import

    points = witnesses.Witnesses(store, layers, model, text_model)
    return fusion.FusedSearch(store, fusion.make_wishes(points, wanted, unwanted), points, area, period)


def as_hits(places: pa.Table) -> gpd.GeoDataFrame:
    scores = places["score"].to_numpy()
    columns = {
        "rank": np.arange(1, len(places) + 1),
        "score": scores,
        "match": scores >= MATCH,
        "lon": places["lon"].to_numpy(),
        "lat": places["lat"].to_numpy(),
        "scene": places["scene"].to_pandas(),
        "date": places["date"].cast(pa.string()).to_pandas(),
        "size": places["size"].to_numpy().astype(float).round(1),
    }
    if "evidence" in places.column_names:
        columns["evidence"] = places["evidence"].to_pandas()
    return gpd.GeoDataFrame(columns, geometry=shapely.from_wkb(places["geometry"].to_numpy()), crs=WGS84)


def _title(wanted: Sequence[object], unwanted: Sequence[object]) -> str:
    def describe(example: object) -> str:
        if isinstance(example, shapely.Point):
            return f"the place at {example.x:.5f}, {example.y:.5f}"
        return f"“{example}”" if isinstance(example, str) else "a picture"

    return ", not ".join([" + ".join(map(describe, wanted)), *map(describe, unwanted)])
