"""What the columns of a line layer say about traffic and levels."""

import geopandas as gpd
import numpy as np
import pandas as pd

from data_pipelines.errors import InputError
from data_pipelines.networks.graph import Indices

_NO = ("", "no", "n", "false", "0", "none", "nan")
_DIRECTIONS = {
    **dict.fromkeys((*_NO, "b", "both", "reversible", "alternating"), 0),
    **dict.fromkeys(("yes", "y", "true", "1", "ft", "forward"), 1),
    **dict.fromkeys(("-1", "reverse", "tf", "backward"), -1),
}


def directions(features: gpd.GeoDataFrame, name: object) -> Indices:
    """1 where traffic only follows the line, -1 where it only goes against it, and 0 where it goes both ways."""
    oneway = _words(features, "oneway", "one_way")
    if oneway is None:
        other = _words(features, "direction")  # which may as well be a compass point
        oneway = other if other is not None and other.isin(_DIRECTIONS).all() else pd.Series("", features.index)
    # F and T are "from" and "to" in Geofabrik's extracts, which also have B, and elsewhere false and true.
    known = _DIRECTIONS | ({"f": 1, "t": -1} if (oneway == "b").any() else {})
    if len(unknown := oneway[~oneway.isin(known)]):
        raise InputError(f"{name}: cannot tell what oneway = {unknown.iloc[0]!r} means; use yes, no or -1")
    junction = _words(features, "junction")
    is_roundabout = False if junction is None else (junction == "roundabout") & (oneway == "")
    return np.where(is_roundabout, 1, oneway.map(known)).astype(np.int64)


def levels(features: gpd.GeoDataFrame) -> Indices:
    """0 on the ground, above it on a bridge and below it in a tunnel."""
    found = np.zeros(len(features), np.int64)
    for column, level in (("tunnel", -1), ("bridge", 1)):
        if (words := _words(features, column)) is not None:
            found[~words.isin((*_NO, "f"))] = level
    if (words := _words(features, "layer")) is not None:
        layers = pd.to_numeric(words, errors="coerce").fillna(0).to_numpy()
        found = np.where((layers != 0) & (np.abs(layers) <= 5), layers, found).astype(np.int64)
    return found


def _words(features: gpd.GeoDataFrame, *names: str) -> pd.Series | None:
    """The column of one of these names in any letter case, as lower-case text."""
    column = next((column for column in features if str(column).lower() in names), None)
    if column is None:
        return None
    return features[column].astype(str).fillna("").str.strip().str.lower().str.removesuffix(".0")
