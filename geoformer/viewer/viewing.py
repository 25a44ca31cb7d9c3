"""The `view` verb."""

import html
import os
import socket
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import uvicorn

from data_pipelines.atomic import StrPath, atomic_output, check_output
from data_pipelines.errors import InputError
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.places.options import TableOptions, unshifted_crs
from geoformer.viewer.layers import Layer
from geoformer.viewer.opening import open_layers
from geoformer.viewer.pages import export_page
from geoformer.viewer.server import make_app

_FRAME = '<iframe {} title="Map" style="width: 100%; height: 640px; border: 0"></iframe>'


class Viewer:
    """A server on loopback, which runs in the background until it is closed."""

    def __init__(self, layers: Sequence[Layer], port: int, scratch: tempfile.TemporaryDirectory[str]) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {port} ({error}); choose another with --port") from None
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self._scratch = scratch
        self._server = uvicorn.Server(
            uvicorn.Config(make_app(layers), log_config=None, access_log=False, timeout_graceful_shutdown=1)
        )
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        for layer in layers:
            if layer.kind == "index":
                threading.Thread(target=_warm_up, args=(layer,), daemon=True).start()

    def wait(self) -> None:
        """Until Ctrl-C."""
        with self, suppress(KeyboardInterrupt):
            self._thread.join()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(1.5)
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def summary(self) -> dict[str, Any]:
        return {"url": self.url}

    def __str__(self) -> str:
        return f"The map is at {self.url} until Ctrl-C."

    def _repr_html_(self) -> str:
        return _FRAME.format(f'src="{self.url}"')


@dataclass(frozen=True)
class Page:
    """An exported page."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return f"{self.path}: open it in a browser"

    def _repr_html_(self) -> str:
        return _FRAME.format(f'srcdoc="{html.escape(self.path.read_text(encoding="utf-8"))}"')


def view(
    paths: StrPath | Sequence[StrPath],
    *,
    export: StrPath | None = None,
    queries: str | Sequence[str] = (),
    port: int = 0,
    bands: str | Sequence[int | str] | None = None,
    sensor: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    encoding: str | None = None,
    date_order: Any = None,
    overwrite: bool = False,
) -> Viewer | Page:
    """A map of indexes, imagery, road networks, forecasts, class maps and vector layers. See docs/viewer.md.

    Args:
        export: write one page that needs no server, instead of serving.
        queries: the searches whose answers that page holds.
        port: by default any free one.
    """
    sources = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    queries = [queries] if isinstance(queries, str) else queries
    if export:
        check_output(export, overwrite, (".html",))
    elif queries:
        raise InputError("--query is for --export; a served page takes any sentence")
    if not sources:
        raise InputError("there is nothing to view")
    reading = ReadOptions.of(bands, sensor, unshifted_crs(crs), None)
    tables = TableOptions.of(columns, crs=crs, encoding=encoding, date_order=date_order)
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    layers = open_layers(sources, Path(scratch.name), reading, tables)
    if not export:
        return Viewer(layers, port, scratch)
    if queries and not any(layer.kind == "index" for layer in layers):
        raise InputError("--query needs an index among the paths")
    with scratch, atomic_output(export, overwrite) as draft:
        draft.write_text(export_page(layers, queries), encoding="utf-8", newline="")
    return Page(Path(export))


def _warm_up(index: Any) -> None:
    """So that the first sentence does not wait for the model. The search itself reports any failure."""
    from geoformer.viewer.indexes import Question

    with suppress(InputError):
        index.search(Question("a place"))
