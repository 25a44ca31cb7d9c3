"""The public verbs. Each is one command of the same name."""

from data_pipelines.errors import InputError
from geoformer.jobs.describing import Info, info
from geoformer.jobs.search.demo import demo
from geoformer.jobs.search.exporting import export
from geoformer.jobs.search.indexing import IndexReport, index
from geoformer.jobs.search.searching import search

__all__ = ["IndexReport", "Info", "InputError", "demo", "export", "index", "info", "search"]
