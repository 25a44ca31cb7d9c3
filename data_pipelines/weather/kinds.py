"""What kind of weather file a path is. CDS names some zips `.nc`, so the first bytes decide."""

import glob
import re
import zipfile
from os import PathLike
from pathlib import Path

from data_pipelines.imagery.files import is_image

_NAME = re.compile(r"\.(nc4?|cdf|gri?b[12]?|zarr)$", re.IGNORECASE)
_SIGNATURES = {b"CDF": "netcdf", b"\x89HDF": "netcdf", b"PK\x03\x04": "zip"}


def is_weather(source: object) -> bool:
    """Whether a path, glob or URL leads to weather files, as opposed to imagery."""
    if not isinstance(source, str | PathLike):
        return type(source).__module__.startswith("xarray")
    if "://" in (text := str(source)):
        return ".zarr" in text
    path = Path(text if Path(text).exists() else next(glob.iglob(text, recursive=True), text))  # noqa: PTH207
    if (kind := kind_of(path) if path.exists() else None) not in ("zip", "folder"):
        return kind is not None
    if kind == "zip" and not zipfile.is_zipfile(path):
        return path.suffix.lower() != ".zip"
    names = [each.name for each in (zipfile.Path(path) if kind == "zip" else path).iterdir()]
    return any(map(_NAME.search, names)) and not any(map(is_image, names))


def kind_of(path: Path) -> str | None:
    """netcdf, grib, zarr, zip, folder or None."""
    if path.is_dir():
        return "zarr" if any((path / name).exists() for name in (".zgroup", "zarr.json")) else "folder"
    with path.open("rb") as file:
        start = file.read(16_384)
    kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)
    # A bulletin's heading may come before a GRIB message, which states its edition in its eighth byte.
    return kind or ("grib" if re.search(rb"GRIB...[\x01\x02]", start, re.DOTALL) else None)
