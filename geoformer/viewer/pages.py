"""The one HTML page, whether it is served or exported."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np

from data_pipelines.weather.maps import coastlines
from geoformer.viewer.layers import Layer

_SCRIPTS = (
    "leaflet/leaflet",
    "page",
    "api",
    "legend",
    "shapes",
    "routes",
    "search",
    "roads",
    "features",
    "chart",
    "weather",
    "main",
)
_BASE_MAP = "https://tile.openstreetmap.org"


def render_page(snapshot: dict[str, Any] | None = None) -> str:
    """Its policy lets it run its own script only, and reach no host but its server and the base map's."""
    folder = resources.files(__package__) / "page"

    def text(name: str) -> str:
        return (folder / name).read_text(encoding="utf-8")

    script = "\n".join(text(f"{name}.js") for name in _SCRIPTS).replace("//# sourceMappingURL=leaflet.js.map", "")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {
        "policy": f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        f"img-src 'self' data: {_BASE_MAP}; connect-src 'self'; base-uri 'none'; form-action 'none'",
        "style": text("leaflet/leaflet.css") + text("style.css"),
        "script": script,
        "snapshot": json.dumps(snapshot, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return text("index.html").format_map(parts)


def export_page(layers: Sequence[Layer], queries: Sequence[str]) -> str:
    snapshot: dict[str, Any] = {"layers": [layer.describe() for layer in layers], "coastlines": coast_paths()}
    for number, layer in enumerate(layers):
        snapshot |= {f"layers/{number}/{address}": answer for address, answer in layer.snapshot(queries).items()}
    return render_page(snapshot)


def coast_paths() -> list[list[list[float]]]:
    """Lines of latitudes and longitudes."""
    points = coastlines()[:, ::-1]
    lines = np.split(points, np.flatnonzero(np.isnan(points[:, 0])))
    return [line[np.isfinite(line[:, 0])].tolist() for line in lines if len(line) > 1]
