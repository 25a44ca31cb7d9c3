"""The things in an OpenStreetMap extract that someone might look for."""

import warnings
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_pipelines.vectors import read_features

SUFFIXES = (".pbf", ".osm")
# In order of precedence. A value such as "books" means little without its key.
_KEYS = {
    **dict.fromkeys(("amenity", "leisure", "tourism", "historic", "healthcare", "aeroway", "waterway"), ""),
    **{"shop": " shop", "office": " office", "craft": " workshop", "natural": "", "landuse": "", "man_made": ""},
}
_STOPS = {"railway": ("station", "halt", "tram_stop", "subway_entrance"), "highway": ("bus_stop",)}
_CLUTTER = ("yes", "no", "tree", "tree_row", "waste_basket", "surveillance", "utility_pole", "flagpole", "manhole")


def read_osm(path: Path) -> gpd.GeoDataFrame:
    """The `name` and `category` of nodes, areas and waterways."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of areas that the extract's edge cuts
        layers = [read_features(path, layer, on_invalid="ignore") for layer in ("points", "multipolygons")]
        layers.append(read_features(path, "lines", where="waterway IS NOT NULL"))
    return pd.concat(map(_categorised, layers), ignore_index=True)


def _categorised(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    others = pa.array(features["other_tags"].astype(str), pa.large_string())

    def tag(key: str) -> pd.Series:
        if key in features:
            return features[key].astype(str)
        found = pc.struct_field(pc.extract_regex(others, f'"{key}"=>"(?P<value>[^"]*)"'), "value")
        return pd.Series(found, features.index, str)

    category = pd.Series(None, features.index, str)
    for key, noun in _KEYS.items():
        category = category.fillna(tag(key).mask(lambda values: values.isin(_CLUTTER)) + noun)
    for key, stops in _STOPS.items():
        category = category.fillna(tag(key).where(lambda values, stops=stops: values.isin(stops)))
    return features[["name", "geometry"]].assign(category=category).dropna(subset="category")
