"""Geotagged photos."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from data_pipelines.errors import InputError
from data_pipelines.places.drops import Drops
from data_pipelines.places.records import Sources, each_source, name_of

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff")
_SIDE = 448
_FAILURES = (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError)


def read_photos(sources: Sources) -> pd.DataFrame:
    """`file, lon, lat, heading, time` from EXIF. The time is on the camera's clock."""
    drops = Drops(name_of(sources))
    rows = [_tags(Path(str(file)).resolve()) for file in each_source(sources, SUFFIXES)]
    photos = pd.DataFrame(rows, columns=["file", "lon", "lat", "heading", "time"])
    photos = drops.without(photos, photos["file"].isna(), "unreadable photos")
    lon, lat = photos["lon"].abs(), photos["lat"].abs()
    photos = drops.without(photos, ~((lon <= 180) & (lat <= 90) & (lon + lat > 0)), "photos with no position")
    times = pd.to_datetime(photos["time"], format="%Y:%m:%d %H:%M:%S", errors="coerce")
    return drops.finish(photos.assign(time=times).reset_index(drop=True))


def photo_pixels(file: str) -> NDArray[np.uint8]:
    """The upright middle square, [3, side, side]."""
    try:
        with Image.open(file) as photo:
            photo.draft("RGB", (_SIDE, _SIDE))
            square = ImageOps.fit(ImageOps.exif_transpose(photo).convert("RGB"), (_SIDE, _SIDE))
    except _FAILURES as error:
        raise InputError(f"{file}: not a readable photo ({error})") from None
    return np.array(square).transpose(2, 0, 1)


def _tags(file: Path) -> dict[str, Any]:
    try:
        with Image.open(file) as photo:
            exif = photo.getexif()
            gps, details = exif.get_ifd(ExifTags.IFD.GPSInfo), exif.get_ifd(ExifTags.IFD.Exif)

        def degrees(tag: int, side: int) -> float:
            size = np.array(gps.get(tag, [np.nan] * 3), float) @ [1, 1 / 60, 1 / 3600]
            return -size if str(gps.get(side)).upper().startswith(("S", "W")) else size

        return {
            "file": str(file),
            "lon": degrees(ExifTags.GPS.GPSLongitude, ExifTags.GPS.GPSLongitudeRef),
            "lat": degrees(ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLatitudeRef),
            "heading": float(gps.get(ExifTags.GPS.GPSImgDirection, np.nan)),
            "time": details.get(ExifTags.Base.DateTimeOriginal, exif.get(ExifTags.Base.DateTime)),
        }
    except _FAILURES:
        return {}
