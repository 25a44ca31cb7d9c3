"""From finished drafts to the tables that users get."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data_pipelines.networks.draft import SEEN, Draft
from data_pipelines.networks.tables import RoadNetwork
from geoformer.jobs.roads.completing import Roads

# Pixels do not tell a road's class, and this is the one that every router takes for a minor road.
_UNKNOWN_CLASS = "unclassified"


def as_tables(
    parts: Sequence[Roads], crs: str, given: pd.DataFrame | None = None, status: NDArray[np.object_] | None = None
) -> RoadNetwork:
    """The parts side by side in `crs`. `given` holds the attributes of the user's rows."""
    layers = [
        gpd.GeoSeries(part.frame.from_metres(part.draft.network.lines), crs=part.frame.crs or None) for part in parts
    ]
    lines = pd.concat([layer.to_crs(crs) if crs else layer for layer in layers], ignore_index=True)
    draft = Draft.concat([part.draft for part in parts])
    table = (pd.DataFrame() if given is None else given).reindex(draft.origins).reset_index(drop=True)
    ours = {
        "highway": _UNKNOWN_CLASS,
        "oneway": False,
        "confidence": draft.confidence,
        "inferred": draft.origins < SEEN,
    }
    for name, values in ours.items():
        table[name] = table[name].astype(object).where(table[name].notna(), values) if name in table else values
    table["inferred"] = table["inferred"].astype(str).isin(("True", "1"))  # GraphML holds it as text
    table["confidence"] = pd.to_numeric(table["confidence"], errors="coerce").fillna(1.0)
    table = table.astype({"oneway": bool}).infer_objects()
    if status is not None:
        table["status"] = pd.array(status, "str")
    crossings = np.concatenate([part.crossings() for part in parts])
    return RoadNetwork.of(gpd.GeoDataFrame(table, geometry=lines), draft.network.ends, crossings)
