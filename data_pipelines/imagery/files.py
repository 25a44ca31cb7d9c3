"""Finding the files behind paths, folders, globs, archives and URLs. Paths here are strings that GDAL opens."""

import glob
import hashlib
import io
import os
import re
import tarfile
import time
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.error import HTTPError
from urllib.parse import urlsplit

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError

RETRIES, BUSY_STATUSES = 2, (429, 500, 502, 503, 504)  # the statuses are those that GDAL retries

# What a folder or archive is searched for. A file named directly may be anything that GDAL opens.
_IMAGE_SUFFIXES = (
    *(".tif", ".tiff", ".gtiff", ".jp2", ".j2k", ".img", ".vrt", ".png", ".jpg", ".jpeg", ".webp"),
    *(".ntf", ".nitf", ".bil", ".bip", ".bsq", ".pix", ".ers", ".sid", ".ecw"),
)
_METADATA = re.compile(r"(MTL\.txt|MTD_MSIL\w+\.xml)$", re.IGNORECASE)
_ARCHIVES = {".zip": "/vsizip/", ".tar": "/vsitar/", ".tar.gz": "/vsitar/", ".tgz": "/vsitar/"}
_MEMBER = re.compile(r"/vsi(zip|tar)/(.+?\.(?:zip|tar|tar\.gz|tgz))/(.+)", re.IGNORECASE)


def list_files(source: str) -> tuple[list[str], list[InputError]]:
    """The images and product metadata that `source` names, and the archives among them that are damaged."""
    path = Path(source).expanduser()
    if "://" in source or source.startswith("/vsi") or (re.match(r"[A-Za-z]\w+:", source) and not path.exists()):
        return [source], []
    if path.is_file() and is_metadata(source):
        path = path.parent
    matches, files, failures = matching_paths(path, source), [], []
    for file in (file for match in matches for file in _walk(_absolute(match))):
        if prefix := _archive_prefix(file):
            try:
                files += [f"{prefix}{file.as_posix()}/{name}" for name in _members(file) if _is_wanted(name)]
            except (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError) as error:
                failures.append(InputError(f"{file}: the archive is truncated or damaged ({error})"))
        elif path.is_file() or _is_wanted(file.name):
            files.append(file.as_posix())
    if not failures and all(map(is_metadata, files)):
        raise InputError(f"{source}: holds no imagery")
    return files, failures


def matching_paths(path: Path, name: str) -> list[Path]:
    """The path itself if it exists, and else what it matches as a glob. `name` is as the user wrote it."""
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"{name}: no such file or folder")
    return matches


def is_image(path: StrPath) -> bool:
    """Whether `path` is named as a raster is."""
    return public_name(os.fspath(path)).lower().endswith(_IMAGE_SUFFIXES)


def is_stac(source: object) -> bool:
    """Whether `source` is named as a STAC file is, or as a search, an item or a collection of a STAC API."""
    text = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    api = r"https?://[^?]*/(search|collections/[^/?]+(/items(/[^/?]+)?)?)/?([?#].*)?"
    return bool(re.fullmatch(rf"(?i)[^?]*\.json([?#].*)?|{api}", text)) and not is_image(text)


def is_metadata(path: str) -> bool:
    """Whether `path` is a Landsat or Sentinel-2 product's metadata."""
    return bool(_METADATA.search(path))


def metadata_in(folder: str) -> list[str]:
    """The product metadata in a local folder, for bands that were named one by one."""
    return [file.as_posix() for file in Path(folder).glob("*MT[LD]*") if is_metadata(file.name)]


def file_of(path: str) -> Path:
    """The archive that `path` is a member of, or else `path` itself."""
    return Path(match[2] if (match := _MEMBER.fullmatch(path)) else path)


@contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """A local file or an archive's member."""
    if not (match := _MEMBER.fullmatch(path)):
        with Path(path).open("rb") as file:
            yield file
    elif match[1] == "zip":
        with zipfile.ZipFile(match[2]) as archive, archive.open(match[3]) as member:
            yield member
    else:
        with tarfile.open(match[2]) as tar:
            entry = next(each for each in tar if PurePosixPath(each.name) == PurePosixPath(match[3]))
            yield tar.extractfile(entry) or io.BytesIO()


def read_text(path: str) -> str:
    with open_bytes(path) as file:
        return file.read().decode(errors="replace")


def public_name(path: str) -> str:
    """`path` without the password or signature that a URL may carry, to be stored and shown."""
    if "://" not in path:
        return path
    address, _, query = re.sub(r"(?<=://)[^/@]*@", "", path).partition("?")
    if query and not address.lower().endswith(_IMAGE_SUFFIXES):
        # Here the query may be what tells one image from another.
        return f"{address}#{hashlib.sha256(query.encode()).hexdigest()[:8]}"
    return address


def version_of(path: str) -> str:
    """Text that changes when the file does: its size and time, or what its web server says of them."""
    if path.startswith(("http://", "https://")) and not urlsplit(path).username:
        return _served_version(path)
    file = file_of(path)
    return f"{file.stat().st_size} {file.stat().st_mtime_ns}" if file.exists() else ""


def _served_version(url: str, retries: int = RETRIES) -> str:
    """Signed addresses allow GET only, so this asks for one byte instead of the head."""
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers={"Range": "bytes=0-0"}), timeout=30) as reply:
            return str([reply.headers[name] for name in ("ETag", "Last-Modified", "Content-Range")])
    except OSError as error:
        if not retries or (isinstance(error, HTTPError) and error.code not in BUSY_STATUSES):
            raise
    time.sleep(RETRIES - retries)
    return _served_version(url, retries - 1)


def _absolute(path: Path) -> Path:
    """One spelling for each file. A linked file keeps its own name, which may say its band and find its sidecars."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names))


def _archive_prefix(file: Path) -> str | None:
    return next((prefix for suffix, prefix in _ARCHIVES.items() if file.name.lower().endswith(suffix)), None)


def _members(archive: Path) -> list[str]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as file:
            return sorted(file.namelist())
    with tarfile.open(archive) as tar:
        return sorted(str(PurePosixPath(name)) for name in tar.getnames())


def _is_wanted(path: str) -> bool:
    hidden = PurePosixPath(path).name.startswith(".")
    return not hidden and (path.lower().endswith(_IMAGE_SUFFIXES) or is_metadata(path))
