"""Opening rasters, with GDAL's failures put in the user's terms."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
import rasterio.cache
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from data_pipelines.errors import InputError
from data_pipelines.imagery.files import RETRIES, public_name

_SETTINGS = {
    "GDAL_CACHEMAX": 512 << 20,
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,  # bytes a second; without it, a reply that stalls is waited for without end
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_MAX_RETRY": RETRIES,  # covers a busy server, a timeout or a reset, but not a reply that is cut short
    "GDAL_HTTP_RETRY_DELAY": 1,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # this short cut reads a truncated PNG without complaint
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,  # or GDAL leaves a file beside the user's archive
}
_PROPRIETARY = {".sid": "MrSID", ".ecw": "ECW"}

WARNING_FILTERS = threading.Lock()
"""Held around calls that swap Python's warning filters, which threads would restore out of turn."""


class UnreadableError(InputError):
    """GDAL could not open or read the file at `path`."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{public_name(path)}: {cause.replace(path, public_name(path))}")
        self.path = path


@contextmanager
def reading(path: str) -> Iterator[None]:
    """The context in which `path` is opened or read."""
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    except (RasterioError, CPLE_BaseError, OSError) as error:
        forget_replies(path)
        raise UnreadableError(path, _explain(path, error)) from None


def forget_replies(path: str) -> None:
    """GDAL keeps what a server sent for as long as the process lives, even if it was cut short or is out of date."""
    if "://" in path:
        rasterio.cache.invalidate(path)


def open_dataset(path: str, **options: str) -> DatasetReader:
    """`rasterio.open`, for callers that check the georeference themselves."""
    with WARNING_FILTERS, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, **options)


@contextmanager
def opened(path: str) -> Iterator[DatasetReader]:
    """An open raster whose failures become `UnreadableError`."""
    with reading(path), open_dataset(path) as dataset:
        yield dataset


def _explain(path: str, error: BaseException) -> str:
    if kind := _PROPRIETARY.get(Path(path).suffix.lower()):
        return (
            f"{kind} needs its maker's decoder; convert it with a GDAL that has one, such as QGIS's on Windows: "
            f"gdal_translate -of COG {Path(path).name} {Path(path).stem}.tif"
        )
    while error.__cause__:
        error = error.__cause__
    if "://" in path:
        query = path.partition("?")[2]
        return f"cannot be fetched or read ({str(error).replace(query, '...') if query else error})"
    if "not recognized as" in str(error):
        return "not a raster format that GDAL reads, or truncated"
    if "Permission denied" in str(error) or "No such file" in str(error):
        return f"cannot be opened ({error})"
    return f"the file is truncated or damaged ({error})"
