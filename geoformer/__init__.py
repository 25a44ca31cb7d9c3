"""GeoFormer: Transformers on geo-positioned tokens. The verbs of `geoformer.api` are also found here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geoformer.api import IndexReport, Info, InputError, demo, export, index, info, search

__all__ = ["IndexReport", "Info", "InputError", "demo", "export", "index", "info", "search"]


def __getattr__(name: str) -> Any:
    """Import the verbs on first use, so that `--help` is quick and model code loads without GDAL."""
    if name not in __all__:
        raise AttributeError(f"module 'geoformer' has no attribute {name!r}")
    return getattr(import_module("geoformer.api"), name)


def __dir__() -> list[str]:
    return __all__
