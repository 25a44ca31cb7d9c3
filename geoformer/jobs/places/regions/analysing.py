"""The `regions` verb."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from data_pipelines import figures
from data_pipelines.atomic import StrPath
from data_pipelines.display import Shown
from data_pipelines.errors import InputError
from data_pipelines.geodesy import Floats
from data_pipelines.index_store import digest
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Source, Sources, each_source
from data_pipelines.places.units import Cells, Units
from data_pipelines.workspace import workspace
from geoformer.jobs.places.embeddings import write_embeddings
from geoformer.jobs.places.maps import draw_clusters, draw_layer
from geoformer.jobs.places.outputs import check_outputs
from geoformer.jobs.places.regions.embedding import Embedded, RegionSettings, embed_units
from geoformer.jobs.places.regions.regression import labels_of, regress
from geoformer.jobs.places.regions.sources import Inputs
from geoformer.runtime.configs import Overrides
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.tasks import Scores


@dataclass(frozen=True)
class RegionAnalysis(Shown):
    """`table` has each unit's id, columns, `cluster` and `embedding`. A regression adds `prediction` and `scores`."""

    table: gpd.GeoDataFrame
    sources: tuple[str, ...]
    scores: Scores
    loss: float

    def summary(self) -> dict[str, Any]:
        sizes = np.bincount(self.table["cluster"]).tolist()
        return {
            "units": len(self.table),
            "sources": self.sources,
            "loss": self.loss,
            "clusters": sizes,
            "scores": self.scores,
        }

    def __str__(self) -> str:
        sizes = ", ".join(f"{size:,}" for size in np.bincount(self.table["cluster"]))
        lines = [f"{len(self.table):,} units from {', '.join(self.sources)}", f"clusters of {sizes}"]
        return "\n".join(lines + ([pd.DataFrame(self.scores).T.round(3).to_string()] if self.scores else []))


@dataclass(frozen=True)
class Method:
    """All of an analysis but its units."""

    inputs: Inputs
    settings: RegionSettings
    clusters: int
    column: str | None
    labels: Source | None
    device: str | None
    progress: bool

    def __post_init__(self) -> None:
        if self.clusters < 1:
            raise InputError(f"--clusters must be 1 or more, not {self.clusters}")
        if self.labels is not None and not self.column:
            raise InputError("--labels needs --regress, to name its column")

    def embed(self, units: Units, folder: Path) -> Embedded:
        """The checkpoint in `folder` is named by all that it depends on."""
        contents = self.inputs.within(units)
        checkpoint = folder / f"{digest(self.settings, units.middles.tobytes(), [each.key for each in contents])}.ckpt"
        return embed_units(units, contents, self.settings, checkpoint, choose_device(self.device), self.progress)

    def cluster(self, embedded: Embedded) -> NDArray[np.intp]:
        """Numbered from the largest."""
        count = min(self.clusters, len(embedded.characters))
        groups = KMeans(count, n_init=10, random_state=0).fit_predict(embedded.characters)
        return np.argsort(-np.bincount(groups), kind="stable").argsort()[groups]

    def run(self, units: Units, folder: Path) -> tuple[RegionAnalysis, Floats | None]:
        """And the labels."""
        labels = labels_of(units, self.column, self.labels, self.inputs.options) if self.column else None
        embedded = self.embed(units, folder)
        found = pd.DataFrame({"cluster": self.cluster(embedded)}, units.ids)
        scores: Scores = {}
        if labels is not None:
            found["prediction"], scores = regress(embedded, labels)
            found = found if self.labels is None else found.assign(**{str(self.column): labels})
        table = units.layer.join(found.assign(embedding=list(embedded.vectors)), suffixes=("_input", "")).reset_index()
        return RegionAnalysis(table, embedded.sources, scores, embedded.loss), labels


def regions(
    units: Source,
    output: StrPath | None = None,
    *,
    pois: Sources | None = None,
    tracks: Sources | None = None,
    index: StrPath | None = None,
    counts: Sources | None = None,
    trips: Sources | None = None,
    clusters: int = 6,
    regress: str | None = None,
    labels: Source | None = None,
    overrides: Overrides = (),
    columns: Mapping[str, str] | Sequence[str] | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    date_order: Any = None,
    timezone: str | None = None,
    text_model: StrPath | None = None,
    device: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> RegionAnalysis:
    """Embed and cluster areas by what is in them, with no labels. After a kill, the same call goes on.

    Args:
        units: polygons, `h3:RESOLUTION` or `grid:METRES`. Cells are those that hold anything.
        pois, tracks, index: sources to count into the units. The index gives imagery.
        counts, trips: tables by the units' ids, of amounts and of trips between them.
        regress: a column of the units, or of `labels`, to predict from the embeddings.
        overrides: of `model` and `training`, as `train` takes them.
    """
    check_outputs(output, plot, overwrite)
    options = TableOptions.of(columns, crs=crs, encoding=encoding, date_order=date_order, timezone=timezone)
    settings, cells = RegionSettings.of(overrides), Cells.parse(units)
    amounts, flows = ([] if each is None else each_source(each) for each in (counts, trips))
    inputs = Inputs.read(pois, tracks, index, amounts, flows, text_model, options)
    method = Method(inputs, settings, clusters, regress, labels, device, progress)
    chosen = cells.over(*inputs.places.T) if cells else Units.read(units, options)
    with workspace(output, repr(settings)) as folder:
        result, truth = method.run(chosen, folder)
        if output:
            write_embeddings(result.table, output, overwrite)
    if plot:
        with figures.saved_figure(plot, (16, 7) if regress else (10, 9), overwrite) as figure:
            _draw(figure, result, truth, regress)
    return result


def _draw(figure: Any, result: RegionAnalysis, truth: Floats | None, column: str | None) -> None:
    first, *others = figure.subplots(1, 1 if truth is None else 3, sharex=True, sharey=True, squeeze=False)[0]
    draw_clusters(first, result.table)
    if truth is not None:
        style = {"vmin": np.nanmin(truth), "vmax": np.nanquantile(truth, 0.98), "legend": True}
        draw_layer(others[0], result.table, column=truth, **style)
        draw_layer(others[1], result.table, column="prediction", **style)
        others[0].set_title(column)
        others[1].set_title(f"predicted, R2 {result.scores['embeddings']['r2']:.2f}")
