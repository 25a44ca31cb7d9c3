"""What kind of weather file a path is. CDS names some zips `.nc`, so the first bytes decide."""

import re
from pathlib import Path

_SIGNATURES = {b"CDF": "netcdf", b"\x89HDF": "netcdf", b"PK\x03\x04": "zip"}


def kind_of(path: Path) -> str | None:
    """netcdf, grib, zarr, zip, folder or None."""
    if path.is_dir():
        return "zarr" if any((path / name).exists() for name in (".zgroup", "zarr.json")) else "folder"
    with path.open("rb") as file:
        start = file.read(16_384)
    kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)
    # A bulletin's heading may come before a GRIB message, which states its edition in its eighth byte.
    return kind or ("grib" if re.search(rb"GRIB...[\x01\x02]", start, re.DOTALL) else None)
