"""The public verbs and their results. Each verb is one command of the same name.

They are imported on first use, so that no job waits for another's libraries and model code loads without GDAL.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from data_pipelines.errors import InputError

if TYPE_CHECKING:
    from data_pipelines.networks.tables import RoadNetwork
    from geoformer.jobs.describing import Info, info
    from geoformer.jobs.roads.extracting import roads
    from geoformer.jobs.roads.scoring import RoadScores
    from geoformer.jobs.search.demo import demo
    from geoformer.jobs.search.exporting import export
    from geoformer.jobs.search.indexing import IndexReport, index
    from geoformer.jobs.search.searching import search

__all__ = ["IndexReport", "Info", "InputError", "RoadNetwork", "RoadScores"]
__all__ += ["demo", "export", "index", "info", "roads", "score", "search"]

_HOMES = {
    "IndexReport": "geoformer.jobs.search.indexing",
    "Info": "geoformer.jobs.describing",
    "RoadNetwork": "data_pipelines.networks.tables",
    "RoadScores": "geoformer.jobs.roads.scoring",
    "demo": "geoformer.jobs.search.demo",
    "export": "geoformer.jobs.search.exporting",
    "index": "geoformer.jobs.search.indexing",
    "info": "geoformer.jobs.describing",
    "roads": "geoformer.jobs.roads.extracting",
    "search": "geoformer.jobs.search.searching",
}


def score(kind: str, truth: Any, candidate: Any, **options: Any) -> "RoadScores":
    """Score a candidate against the truth. `kind` is "roads"; docs/roads.md gives the inputs and options."""
    if kind != "roads":
        raise InputError(f"cannot score {kind!r}; choose roads")
    from geoformer.jobs.roads.scoring import score_roads

    return score_roads(truth, candidate, **options)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"geoformer has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
