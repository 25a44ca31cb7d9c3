"""STAC items, catalogues and searches as scenes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import pystac
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from urllib3 import Retry

from data_pipelines.errors import InputError
from data_pipelines.imagery import sensors
from data_pipelines.imagery.colour import choose_colour
from data_pipelines.imagery.files import BUSY_STATUSES, RETRIES, is_image, public_name
from data_pipelines.imagery.products import MASK_LABELS
from data_pipelines.imagery.raster_file import inspect_file
from data_pipelines.imagery.scene import Band, MaskBand, ReadOptions, Scene

MOST_ITEMS = 20_000
_NAMES = {"nir08": "nir2", "nir09": "vapour", "lwir": "thermal", "lwir11": "thermal", "lwir12": "thermal2"}
_PREVIEWS = {"thumbnail", "overview", "visual"}
_FAILURES = (APIError, pystac.STACError, pystac.STACTypeError, OSError, ValueError, KeyError, TypeError, AttributeError)


def read_items(source: str) -> list[tuple[str, pystac.Item]]:
    """Each item, and where to find it again. `source` may end in `#ID`, for one of a list."""
    address, _, wanted = source.partition("#") if not Path(source).exists() else (source, "", "")
    address = address if "://" in address else str(Path(address).expanduser().resolve())
    try:
        items = list(islice(_items(address), MOST_ITEMS + 1))
    except _FAILURES as error:
        status = getattr(error, "status_code", None)
        cause = f"the server answered {status}" if status else re.sub(r"\?\S+|(?<=://)[^/@]*@", "", str(error))[:150]
        raise InputError(f"{public_name(address)}: cannot be read as STAC ({cause})") from None
    if len(items) > MOST_ITEMS:
        raise InputError(f"{public_name(address)}: has over {MOST_ITEMS:,} items; search for fewer")
    if not (items := [item for item in items if wanted in ("", item.id)]):
        raise InputError(f"{public_name(address)}: has no items")
    for item in items:
        for asset in item.assets.values():
            asset.href = pystac.utils.make_absolute_href(asset.href, item.get_self_href() or address)
    # Pages overlap if the catalogue grows while they are read.
    return list({item.get_self_href() or f"{address}#{item.id}": item for item in items}.items())


def _items(address: str) -> Iterator[pystac.Item]:
    # A bare number of retries would cover only failures to connect.
    retry = Retry(RETRIES, status_forcelist=BUSY_STATUSES, backoff_factor=1, raise_on_status=False)
    client = StacApiIO(timeout=30, max_retries=retry)
    first = client.read_json(address)
    if first["type"] == "FeatureCollection":
        for page in _pages(client, first, address) if "://" in address else [first]:
            for fields in page["features"]:
                item = pystac.Item.from_dict(fields, migrate=False)
                if "://" not in (item.get_self_href() or ""):  # only an address on a server is sure to lead back to it
                    item.remove_links("self")
                yield item
    elif first["type"] == "Feature":
        yield pystac.Item.from_dict(first, href=address, migrate=False)
    elif any(link["rel"] in ("search", "items") for link in first["links"]):
        raise ValueError("it is an API; give a search, as in /search?collections=NAME&bbox=W,S,E,N&datetime=START/END")
    else:
        yield from _linked(client, first, address, {address})


def _pages(client: StacApiIO, page: dict[str, Any], address: str) -> Iterator[dict[str, Any]]:
    """Only a page with no next link is the last. The client's own `get_pages` also stops at one that is empty."""
    seen = set[str]()
    while True:
        yield page
        if not (link := next((link for link in page.get("links", ()) if link["rel"] == "next"), None)):
            return
        if str(link) in seen or len(seen) > MOST_ITEMS:
            raise ValueError("its pages never end")
        seen.add(str(link))
        address = urljoin(address, link["href"])
        page = client.read_json(pystac.Link.from_dict(link | {"href": address}))


def _linked(client: StacApiIO, fields: dict[str, Any], address: str, seen: set[str]) -> Iterator[pystac.Item]:
    """A static catalogue's items. Its links may go round in circles."""
    for link in fields["links"]:
        target = pystac.utils.make_absolute_href(link["href"], address)
        if link["rel"] in ("child", "item") and target not in seen:
            seen.add(target)
            if link["rel"] == "item":
                yield pystac.Item.from_dict(client.read_json(_allowed(target, address)), href=target, migrate=False)
            else:
                yield from _linked(client, client.read_json(_allowed(target, address)), target, seen)


def open_item(address: str, item: pystac.Item, options: ReadOptions) -> Scene:
    """From the assets that are bands with common names, or else from the one that is a picture."""
    name = public_name(address.partition("#")[0]) + (f"#{item.id}" if "#" in address else "")
    # Earth Search lists each band again as KEY-jp2, in a bucket that charges its readers.
    copies = {f"{key}-jp2" for key in item.assets}
    assets = {key: asset for key, asset in item.assets.items() if _is_raster(asset) and key not in copies}
    # It also states an offset that it has already taken out of the pixels.
    corrections = {"offset": 0} if item.properties.get("earthsearch:boa_offset_applied") else {}
    bands, mask, versions = dict[str, Band](), None, []
    for key, asset in assets.items():
        described = _band_fields(asset)
        # Keys such as rededge2 are more exact than the common names that they share.
        names = [
            _common_name(key * (len(described) == 1)) or _common_name(each.get("common_name") or "")
            for each in described
        ]
        is_mask = key.lower() in MASK_LABELS and not mask
        if not is_mask and (_PREVIEWS & {key, *(asset.roles or ())} or not set(names) - {None, *bands}):
            continue
        file = inspect_file(_allowed(asset.href, address), options)
        versions.append(file.version)
        kind: Any = key.lower()
        mask = MaskBand(file.bands[0], kind) if is_mask else mask or file.mask
        for band, fields, common in () if is_mask else zip(file.bands, described, names, strict=False):
            if common:
                bands.setdefault(common, _described(band, fields | corrections, common, key))
    if "nir2" in bands and "nir" not in bands:  # Landsat's only one is nir08
        bands["nir2"] = replace(bands["nir2"], name="nir")
    if not bands:
        pictures = sorted(
            (key for key in assets if key.lower() not in MASK_LABELS),
            key=lambda key: (key != "visual", key in _PREVIEWS),
        )
        if not pictures:
            raise InputError(f"{name}: has no asset that is a raster")
        file = inspect_file(_allowed(assets[pictures[0]].href, address), options)
        bands = {band.label: band for band in file.bands}
        mask = mask or file.mask
        versions = [file.version]
    named, colour = choose_colour(name, list(bands.values()), options.bands)
    shown = colour.bands if colour else named
    taken = item.datetime or item.common_metadata.start_datetime
    return Scene(
        name,
        (address,),
        min((band.grid for band in shown), key=lambda grid: grid.pixel_size),
        named,
        colour,
        mask,
        naming="STAC",
        is_picture=all((band.dtype, band.scale, band.offset) == ("uint8", 1, 0) for band in shown),
        is_reflectance=all(band.scale < 1e-2 for band in shown),
        date=taken and taken.date(),
        version=str([versions, [(band.scale, band.offset, band.nodata) for band in named]]),
    )


def _is_raster(asset: pystac.Asset) -> bool:
    return is_image(asset.href) or str(asset.media_type).startswith("image/")


def _band_fields(asset: pystac.Asset) -> list[dict[str, Any]]:
    """STAC 1.0 has a list for each extension, and 1.1 one list whose shared fields are on the asset."""
    lists = [asset.extra_fields.get(key) or [] for key in ("eo:bands", "raster:bands", "bands")]
    merged = (
        asset.extra_fields
        | {key: value for each in lists for fields in each[at : at + 1] for key, value in fields.items()}
        for at in range(max(1, *map(len, lists)))
    )
    return [{re.sub("^(eo|raster):", "", key): value for key, value in fields.items()} for fields in merged]


def _common_name(label: str) -> str | None:
    return _NAMES.get(label.lower()) or (sensors.common_name(label) if len(label) > 1 and label.isalnum() else None)


def _described(band: Band, fields: dict[str, Any], common: str, key: str) -> Band:
    """What the catalogue says goes before what the file does."""
    try:
        numbers = {name: float(fields[name]) for name in ("scale", "offset", "nodata") if fields.get(name) is not None}
    except (TypeError, ValueError) as error:
        raise InputError(f"{public_name(band.path)}: its STAC scale, offset or nodata is no number ({error})") from None
    return replace(band, name=common, label=str(fields.get("name", key)), **numbers)  # type: ignore[arg-type]


def _allowed(href: str, address: str) -> str:
    """A catalogue on a server may not point at this machine's files."""
    if "://" in address and urlsplit(href).scheme not in ("http", "https", "s3", "gs", "az"):
        raise InputError(f"{public_name(address)}: is on a server, but names a local file")
    return href
