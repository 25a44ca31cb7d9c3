"""The `demo` verb."""

from importlib import resources
from pathlib import Path

import geopandas as gpd

from data_pipelines.atomic import StrPath
from geoformer.jobs.search.indexing import index
from geoformer.jobs.search.searching import search

_QUERIES = {"ship": "a ship at a quay", "tanks": "storage tanks", "roundabout": "a roundabout", "glacier": "a glacier"}


def demo(output: StrPath = "geoformer-demo", *, overwrite: bool = False) -> dict[str, gpd.GeoDataFrame]:
    """Index the bundled scenes and search them. The folder `output` gets the index and a picture for each query.

    Returns each query's hits, with the picture's path in `attrs["plot"]`.
    """
    stored = Path(output, "samples.index")
    # A folder that the demo made before is its own to refresh.
    overwrite = overwrite or stored.exists()
    index(str(resources.files("geoformer") / "samples"), stored)
    results = {}
    for name, query in _QUERIES.items():
        plot = Path(output, f"{name}.png")
        results[query] = search(stored, query, k=5, plot=plot, overwrite=overwrite)
        results[query].attrs["plot"] = str(plot)
    return results
