"""The search part of `demo`."""

from importlib import resources
from pathlib import Path

import geopandas as gpd

from geoformer.jobs.search.indexing import index
from geoformer.jobs.search.searching import search

INDEX = "samples.index"
_QUERIES = {"ship": "a ship at a quay", "tanks": "storage tanks", "roundabout": "a roundabout", "glacier": "a glacier"}


def search_samples(folder: Path, overwrite: bool) -> dict[str, gpd.GeoDataFrame]:
    """Each query's hits in the bundled scenes. The folder gets the index and a picture for each query."""
    stored = folder / INDEX
    index(str(resources.files("geoformer") / "samples"), stored)
    results = {}
    for name, query in _QUERIES.items():
        plot = folder / f"{name}.png"
        results[query] = search(stored, query, k=5, plot=plot, overwrite=overwrite)
        results[query].attrs["plot"] = str(plot)
    return results
