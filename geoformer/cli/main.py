"""The `geoformer` command."""

import gc
import logging
import sys
import warnings
import webbrowser
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NoReturn

from data_pipelines.errors import InputError
from geoformer import api
from geoformer.cli import stopping
from geoformer.cli.parser import parse_arguments
from geoformer.cli.printing import as_json, as_text
from geoformer.jobs.search.head_start import embedding_ahead


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 1 if any input was bad, and 2 for bad arguments."""
    arguments = parse_arguments(argv)
    verb, show = arguments.pop("verb"), as_json if arguments.pop("json", False) else as_text
    try:
        with _head_start(verb, arguments):
            result = getattr(api, verb)(**arguments)
        with suppress(BrokenPipeError):  # as when `head` has read enough
            print(show(verb, result), flush=True)
        if verb == "view" and "export" not in arguments:
            if sys.stdout.isatty():
                webbrowser.open(result.url)
            result.wait()
    except (InputError, OSError) as error:
        if stopping.was_pressed():
            raise
        print(f"geoformer: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    return 1 if (result.attrs["failures"] if verb == "locate" else getattr(result, "failures", None)) else 0


def _head_start(verb: str, arguments: dict[str, Any]) -> AbstractContextManager[None]:
    """Only where it spares this process from loading torch."""
    needs_torch = "torch" in sys.modules or arguments.keys() & {"like", "unlike", "model"}
    if verb == "search" and arguments["text"] and not needs_torch:
        return embedding_ahead(arguments["index"], arguments["text"])
    return nullcontext()


def run() -> NoReturn:
    """`main` as a whole process."""
    logging.basicConfig(format="geoformer: %(message)s")
    for library in ("rasterio", "huggingface_hub"):  # their failures reach the user as our own one-line errors
        logging.getLogger(library).setLevel(logging.CRITICAL)
    dask = logging.getLogger("distributed")  # likewise, but importing it sets its level
    dask.propagate, dask.handlers = False, [logging.NullHandler()]
    # Where rasters are opened this is silenced too, but threads undo one another's filters.
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    sys.unraisablehook = lambda _: None  # a file that could not be written fails again as it is dropped
    gc.set_threshold(200_000, 100, 100)
    try:
        stopping.watch_for_ctrl_c()
        status = main()
        sys.stderr.flush()
    except BaseException:
        if not stopping.was_pressed():
            raise
        status = stopping.STATUS
    stopping.leave(status)
