"""GeoFormer: Transformers on geo-positioned tokens. The verbs of `geoformer.api` are also found here."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoformer import api

if TYPE_CHECKING:
    from geoformer.api import *  # noqa: F403

__all__ = api.__all__

SAMPLES = Path(__file__).parent / "samples"
"""The bundled scenes, storm and POIs."""


def __getattr__(name: str) -> Any:
    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
