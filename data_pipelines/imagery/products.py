"""Products that keep each band in its own file, as Landsat and Sentinel-2 do."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from posixpath import basename, dirname

from data_pipelines.dates import find_date
from data_pipelines.errors import InputError
from data_pipelines.imagery import sensors
from data_pipelines.imagery.files import is_metadata, metadata_in, public_name, read_text

MASK_LABELS = ("scl", "qa_pixel", "bqa", "pixel_qa", "fmask")
_BAND_IN_NAME = re.compile(
    r"(?P<before>.*[-_. ]|)(?P<label>b(?:and)?[-_ ]?\d{1,2}a?|red|green|blue|nir|" + "|".join(MASK_LABELS) + ")"
    r"(?:_vcid_\d)?(?:_\d\dm)?(?P<after>[-_. ].*|)\.\w+",
    re.IGNORECASE,
)


@dataclass
class Product:
    """Files whose names differ only in their band."""

    name: str
    bands: list[tuple[str, str]] = field(default_factory=list)  # label and path
    metadata: str | None = None
    extras: list[str] = field(default_factory=list)  # previews, angles and the like


@dataclass(frozen=True)
class Metadata:
    """`reflectance` holds each band code's scale and offset."""

    sensor: str | None = None
    date: datetime.date | None = None
    reflectance: dict[str, tuple[float, float]] = field(default_factory=dict)


def group_files(files: Iterable[str]) -> tuple[list[Product], list[str]]:
    """Sort files by name into products, and images that stand alone."""
    folders: defaultdict[str, list[str]] = defaultdict(list)
    metadata: defaultdict[str, list[str]] = defaultdict(list)
    for path in files:
        (metadata if is_metadata(path) else folders)[_product_folder(path)].append(path)

    products, singles = list[Product](), list[str]()
    for folder, paths in folders.items():
        candidates: dict[str, Product] = {}
        for path in paths:
            if (match := _BAND_IN_NAME.fullmatch(basename(public_name(path)))) and "/QI_DATA/" not in path:
                before = re.sub(r"(?i)(?<=_)(sr|st|toa)_$", "", match["before"])
                stem = (before[:-1] + match["after"]).strip("-_. ")
                name = folder if _is_safe(folder) or not stem else f"{folder}/{stem}"
                candidates.setdefault(stem, Product(name)).bands.append((match["label"], path))
        found = {stem: product for stem, product in candidates.items() if len(product.bands) > 1}
        left = sorted(set(paths) - {path for product in found.values() for _, path in product.bands})
        beside = metadata[folder] or (metadata_in(folder) if found else [])
        for stem, product in found.items():
            own = (path for path in beside if _describes(path, stem) or len(found) == len(beside) == 1)
            product.metadata = next(own, None)
            if _is_safe(folder) or sensors.sensor_in(stem):
                product.extras = [path for path in left if _is_safe(folder) or basename(path).startswith(stem)]
                left = [path for path in left if path not in product.extras]
        products += found.values()
        singles += left
    return products, singles


def read_metadata(product: Product) -> Metadata:
    """From the product's metadata file, or else from what its names give away."""
    folder, stem = basename(dirname(product.name)), basename(product.name)
    sensor = sensors.sensor_in(stem) or sensors.sensor_in(folder)
    date = find_date(stem) or find_date(folder)
    if product.metadata is None:
        if any(label.lower() in ("b8a", "scl") for label, _ in product.bands):
            sensor = "sentinel2"
        return Metadata(sensor, date)
    text = read_text(product.metadata)
    try:
        metadata = _sentinel2(text) if product.metadata.lower().endswith(".xml") else _landsat(text)
    except KeyError, IndexError, ValueError:
        raise InputError(f"{product.metadata}: the metadata is truncated or damaged") from None
    return Metadata(metadata.sensor or sensor, metadata.date or date, metadata.reflectance)


def _landsat(text: str) -> Metadata:
    # A Level-2 file repeats these keys further down for the Level-1 data it came from, so the first one counts.
    values = dict(reversed(re.findall(r'(\w+)\s*=\s*"?([^"\r\n]*)', text)))
    reflectance = {
        f"b{key.rpartition('_')[2]}": (float(scale), float(values[key.replace("MULT", "ADD")]))
        for key, scale in values.items()
        if key.startswith("REFLECTANCE_MULT_BAND_")
    }
    # The older scanner on Landsat 4 and 5 numbers its bands another way.
    sensor = None if values.get("SENSOR_ID") == "MSS" else sensors.sensor_in(values.get("SPACECRAFT_ID", ""))
    return Metadata(sensor, find_date(values.get("DATE_ACQUIRED", "")), reflectance)


def _sentinel2(text: str) -> Metadata:
    full_scale = float(re.findall(r"<(?:L2A_)?(?:BOA_)?QUANTIFICATION_VALUE[^>]*>([^<]+)<", text)[0])
    offsets = dict(re.findall(r"<(?:BOA|RADIO)_ADD_OFFSET band_id=.(\d+).>([^<]+)<", text))
    reflectance = {
        code: (1 / full_scale, float(offsets.get(str(number), 0)) / full_scale)
        for number, code in enumerate(sensors.SENSORS["sentinel2"].names)
    }
    return Metadata("sentinel2", find_date(" ".join(re.findall(r"<PRODUCT_START_TIME>([^<]+)", text))), reflectance)


def _product_folder(path: str) -> str:
    """A SAFE product spreads its bands over subfolders."""
    return re.sub(r"(?<=\.SAFE)/.*|/GRANULE/.*|/R\d\dm$", "", dirname(public_name(path)))


def _is_safe(folder: str) -> bool:
    return folder.endswith(".SAFE")


def _describes(metadata: str, stem: str) -> bool:
    return metadata.lower().endswith(".xml") or basename(metadata).lower() == f"{stem}_mtl.txt".lower()
