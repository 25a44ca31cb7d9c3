"""The `stability` verb: which findings survive another choice of units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from data_pipelines import figures, vectors
from data_pipelines.atomic import StrPath
from data_pipelines.display import Shown
from data_pipelines.errors import InputError
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Source, Sources
from data_pipelines.places.units import Cells
from data_pipelines.workspace import workspace
from geoformer.jobs.places.maps import draw_clusters, draw_layer
from geoformer.jobs.places.outputs import check_outputs
from geoformer.jobs.places.regions.analysing import Method
from geoformer.jobs.places.regions.embedding import RegionSettings
from geoformer.jobs.places.regions.sources import Inputs
from geoformer.runtime.configs import Overrides

STABLE = 0.8
_MOST_RUNS = 100


@dataclass(frozen=True)
class Stability(Shown):
    """`table` has small squares with their usual `cluster` and the `agreement` on it, and `runs` a row for each run."""

    table: gpd.GeoDataFrame
    runs: pd.DataFrame

    def summary(self) -> dict[str, Any]:
        return {"stable_share": float((self.table["agreement"] >= STABLE).mean()), "runs": self.runs.to_dict("records")}

    def __str__(self) -> str:
        verdict = (
            f"{self.summary()['stable_share']:.0%} of the ground keeps its cluster in {STABLE:.0%} of the runs or more"
        )
        return f"{self.runs.round(3).to_string(index=False)}\n{verdict}"


def stability(
    units: str,
    output: StrPath | None = None,
    *,
    offsets: int = 3,
    pois: Sources | None = None,
    tracks: Sources | None = None,
    index: StrPath | None = None,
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
) -> Stability:
    """`regions` for each size in `units`, as in `grid:500,1000` or `h3:8,9`, at each of `offsets` shifts."""
    check_outputs(output, plot, overwrite)
    kind, _, sizes = str(units).partition(":")
    if not all(plain := [Cells.parse(f"{kind}:{size.strip()}") for size in sizes.split(",")]):
        raise InputError(f"{units}: the units must be cells of some sizes, as in grid:500,1000 or h3:8,9")
    if not 2 <= len(plain) * offsets <= _MOST_RUNS:
        raise InputError(f"sizes times --offsets must be from 2 to {_MOST_RUNS}")
    if regress and labels is None:
        raise InputError("cells have no columns of their own, so --regress needs --labels")
    layouts = [replace(each, offset=(at / offsets,) * 2) for each in plain if each for at in range(offsets)]
    options = TableOptions.of(columns, crs=crs, encoding=encoding, date_order=date_order, timezone=timezone)
    settings, inputs = RegionSettings.of(overrides), Inputs.read(pois, tracks, index, [], [], text_model, options)
    method = Method(inputs, settings, clusters, regress, labels, device, progress)
    squares = Cells("grid", round(min(each.metres for each in layouts) / 2)).over(*inputs.places.T)

    runs, votes, predictions = [], [], []
    with workspace(output, repr(settings)) as folder:
        for layout in layouts:
            result, _ = method.run(cells := layout.over(*inputs.places.T), folder)
            under = result.table.reindex(cells.locate(*squares.middles.T))
            votes.append(under["cluster"].fillna(-1).to_numpy(int))
            predictions += [under["prediction"].to_numpy()] if regress else []
            scores = (
                {"r2": result.scores["embeddings"]["r2"], "r2 of counts": result.scores["counts alone"]["r2"]}
                if regress
                else {}
            )
            runs.append({"units": str(layout), "offset": layout.offset[0], "count": len(cells), **scores})
        usual, agreement = _consensus(np.array(votes), clusters)
        table = squares.layer.assign(cluster=usual, agreement=agreement.round(3))
        if regress:
            spread = pd.DataFrame(predictions, columns=table.index)
            table = table.assign(prediction=spread.mean(), spread=spread.std())
        table = table[table["agreement"] > 0].reset_index()
        if output:
            vectors.write_features(table, output, overwrite)
    if plot:
        with figures.saved_figure(plot, (7 * (2 + bool(regress)), 7), overwrite) as figure:
            first, second, *others = figure.subplots(1, 2 + bool(regress))
            draw_clusters(first, table, linewidth=0)
            draw_layer(second, table, column="agreement", vmin=0, vmax=1, legend=True, linewidth=0)
            first.set_title("The usual cluster")
            second.set_title(f"The share of {len(layouts)} runs that agree on it")
            for axes in others:
                draw_layer(axes, table, column="spread", cmap="magma_r", legend=True, linewidth=0)
                axes.set_title(f"The spread of the predicted {regress}")
    likeness = [adjusted_rand_score(usual[each >= 0], each[each >= 0]) for each in votes]
    return Stability(table, pd.DataFrame(runs).assign(rand_index=likeness))


def _consensus(votes: NDArray[np.intp], count: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each square's most usual cluster and its share, from `votes` [runs, squares] in which -1 abstains.

    Clusters' numbers are arbitrary, so each run is first renumbered to fit those before it best.
    """
    tally = np.zeros((votes.shape[1], count))
    for run in votes:
        ballots = run[:, None] == np.arange(count)
        tally += ballots[:, linear_sum_assignment(tally.T @ ballots, maximize=True)[1]]
    return tally.argmax(axis=1), tally.max(axis=1) / tally.sum(axis=1).clip(1)
