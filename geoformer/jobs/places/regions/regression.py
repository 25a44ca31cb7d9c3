"""How much of a user's variable the embeddings explain."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from data_pipelines.errors import InputError
from data_pipelines.geodesy import Floats
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source
from data_pipelines.places.units import Units
from data_pipelines.tables import GAPS
from geoformer.jobs.places.regions.embedding import Embedded
from geoformer.runtime.tasks import Scores

_FOLDS = 10


def labels_of(units: Units, column: str, source: Source | None, options: TableOptions) -> Floats:
    """A column of the units; or the mean of `source`'s points in each, or of its polygons by area. NaN if none."""
    if source is None:
        values = Records.of("the units", units.layer, options).table.numbers(column, gaps=GAPS).to_numpy()
    else:
        records = Records.open(source, ("lon", "lat", "geometry"), options.unshifted)
        given = records.table.numbers(column, gaps=GAPS).to_numpy()
        if records.find("geometry") and (shapely.area(records.shapes()) > 0).any():
            shapes = shapely.make_valid(shapely.transform(records.shapes(), records.to_wgs84, interleaved=False))
            label, unit = units.layer.sindex.query(shapes, "intersects")
            weights = shapely.area(shapely.intersection(shapes[label], units.layer.geometry.to_numpy()[unit]))
        else:
            unit = units.locate(*records.places(), records.table.name)
            label, weights = np.arange(len(unit)), (unit >= 0).astype(float)
        rows = pd.DataFrame({"sum": given[label] * weights, "weight": weights}, unit).dropna()
        sums = rows.groupby(level=0).sum().reindex(range(len(units)))
        values = (sums["sum"] / sums["weight"]).to_numpy()
    if (count := np.isfinite(values).sum()) < _FOLDS:
        raise InputError(f"{column}: only {count} units have a value, and regression needs {_FOLDS}")
    return values


def regress(embedded: Embedded, labels: Floats) -> tuple[Floats, Scores]:
    """Each unit's prediction by a ridge that did not see its label, and the scores of that and of two baselines."""
    ways: dict[str, NDArray] = {
        "embeddings": embedded.vectors,
        "counts alone": embedded.counts,
        "mean": np.zeros((len(labels), 1)),
    }
    found, is_known = {name: _predicted(features, labels) for name, features in ways.items()}, np.isfinite(labels)
    measures = {"r2": r2_score, "mae": mean_absolute_error, "rmse": root_mean_squared_error}
    return found["embeddings"], {
        name: {key: float(measure(labels[is_known], values[is_known])) for key, measure in measures.items()}
        for name, values in found.items()
    }


def _predicted(features: NDArray, labels: Floats) -> Floats:
    """Folds are not shuffled: neighbours in a file tend to be so on the ground, and would give each other away."""
    known, features = np.isfinite(labels), features.astype(float)
    found = Ridge().fit(features[known], labels[known]).predict(features)
    found[known] = cross_val_predict(Ridge(), features[known], labels[known], cv=KFold(_FOLDS))
    return found if (labels[known] < 0).any() else found.clip(0)
