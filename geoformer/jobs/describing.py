"""The `info` verb."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from data_pipelines import figures
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.display import Shown
from data_pipelines.errors import InputError
from data_pipelines.imagery import preview
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.opening import Sources, open_scenes
from data_pipelines.imagery.scene import Band, ReadOptions, Scene
from data_pipelines.index_layers import read_layers
from data_pipelines.index_store import FORMAT, IndexStore, is_index
from data_pipelines.places.options import TableOptions
from data_pipelines.places.summary import describe_places, is_places, open_places, plot_places
from data_pipelines.weather.kinds import is_weather
from geoformer.runtime.model_files import ModelFolder, find_model


@dataclass(frozen=True)
class Info(Shown):
    """Plain facts about each mosaic, series, table, index or model, and a line for each unreadable input."""

    items: tuple[dict[str, Any], ...]
    failures: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n\n".join(
            "\n".join([item["name"], *(f"  {key:<16}{_text(value)}" for key, value in item.items() if key != "name")])
            for item in self.items
        )


def info(
    source: Sources,
    *,
    bands: str | Sequence[int | str] | None = None,
    sensor: str | None = None,
    crs: str | None = None,
    date: str | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    encoding: str | None = None,
    date_order: Any = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
) -> Info:
    """What is understood of an index, a model, weather, places, or imagery given as `index` takes it.

    `plot` draws the data. NetCDF is taken for imagery if `bands`, `sensor` or `crs` is given.
    """
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    only = source[0] if isinstance(source, list) and len(source) == 1 else source
    if isinstance(only, str | PathLike) and (is_index(only) or find_model(only)):
        if plot:
            raise InputError(f"{only}: --plot draws imagery, weather or places, and this is an index or a model")
        if is_index(only):
            return Info((_describe_index(IndexStore.open(only).warn_if_unfinished()),))
        return Info((_describe_model(only),))
    given: Any = source if isinstance(source, list | tuple) else [source]
    if given and all(map(is_places, given)):
        options = TableOptions.of(columns, crs=crs, encoding=encoding, date_order=date_order)
        facts, tables = zip(
            *(describe_places(open_places(Path(each), options), options) for each in given), strict=True
        )
        if plot:
            plot_places(list(tables), plot, overwrite)
        return Info(facts)
    if not (bands or sensor or crs) and all(map(is_weather, given)):
        return _weather_info(source, plot, overwrite)
    scenes, failures = open_scenes(source, ReadOptions.of(bands, sensor, crs, date))
    if not scenes:
        raise InputError.last_of(failures)
    mosaics = group_mosaics(scenes)
    if plot:
        preview.plot_mosaics([mosaic for mosaic in mosaics if mosaic.scenes[0].colour] or mosaics, plot, overwrite)
    InputError.log(failures)
    return Info(tuple(map(_describe_mosaic, mosaics)), tuple(map(str, failures)))


def _weather_info(source: Any, plot: StrPath | None, overwrite: bool) -> Info:
    from data_pipelines.weather import fields, summary  # slow to import

    with fields.open_weather(source) as weather:
        if plot:
            summary.plot_weather(weather, plot, overwrite)
        return Info((summary.describe_weather(weather),))


def _describe_mosaic(mosaic: Mosaic) -> dict[str, Any]:
    grid, first = mosaic.grid, mosaic.scenes[0]
    lon, lat = grid.lonlat(grid.width / 2, grid.height / 2)
    stretched = "reflectance, stretched" if first.is_reflectance else "stretched"
    return {
        "name": first.name,
        "scenes": len(mosaic.scenes),
        "crs": grid.crs_name,
        "pixels": [grid.width, grid.height],
        "resolution (m)": [round(metres, 3) for metres in grid.resolution],
        "centre": {"lon": round(float(lon), 6), "lat": round(float(lat), 6)},
        "date": first.date and first.date.isoformat(),
        "dtype": first.bands[0].dtype,
        "bands": [_describe_band(band) for band in first.bands],
        "band names": first.naming,
        "colour": first.colour.description if first.colour else "unknown; pass --bands or --sensor",
        "values": "as they are" if first.is_picture else stretched,
        "masked by": _masks(first),
    }


def _describe_band(band: Band) -> str:
    scaling = f" x {band.scale:g}" if band.scale != 1 else ""
    return band.title + scaling + (f" {band.offset:+g}" if band.offset else "")


def _masks(scene: Scene) -> list[str]:
    band = (scene.colour.bands if scene.colour else scene.bands)[0]
    declared = (
        band.nodata is not None and f"nodata {band.nodata:g}",
        band.has_mask and "the file's mask",
        scene.mask and ("alpha" if scene.mask.kind == "alpha" else f"clouds in {scene.mask.kind.upper()}"),
    )
    return [*(text for text in declared if text), "black or white margins"]


def _describe_index(store: IndexStore) -> dict[str, Any]:
    layers = [{each.kind: len(each.rows), "from": each.source} for each in read_layers(store.path)]
    tiles = store.tiles(["lon", "lat", "size", "date"])
    lon, lat, dates = (list(pc.min_max(tiles[name]).as_py().values()) for name in ("lon", "lat", "date"))
    edges = np.round(lon + lat, 6).tolist() if len(tiles) else []
    return {
        "name": str(store.path),
        "format": FORMAT,
        "model": store.header.model,
        "fingerprint": store.header.fingerprint,
        "tiles": len(tiles),
        "tile metres": np.unique(tiles["size"].to_numpy().round()).astype(int).tolist(),
        "scenes": dict(Counter(record.state for record in store.scenes().values())),
        "centres": dict(zip(("west", "east", "south", "north"), edges, strict=True)) if len(tiles) else None,
        "dates": [date.isoformat() for date in dates if date] or None,
    } | ({"layers": layers} if layers else {})


def _describe_model(model: StrPath) -> dict[str, Any]:
    card = ModelFolder.open(model).card
    architecture = {key: value for key, value in card.architecture.items() if key not in ("domain", "imagery")}
    architecture |= {key: len(architecture[key]) for key in ("places", "sensors", "shapes") if key in architecture}
    architecture |= {key: architecture[key]["mixer"] for key in ("block", "time_block") if architecture.get(key)}
    if "blocks" in architecture:
        architecture["blocks"] = " + ".join(block["mixer"] for block in architecture["blocks"])
    return {
        "name": str(model),
        "format": card.format,
        "task": card.task,
        "architecture": architecture,
        **({"imagery": card.architecture["imagery"]} if "imagery" in card.architecture else {}),
        "data": card.data,
        "training": card.training,
        "scores": {name: round(value, 4) for name, value in card.scores.items()},
        "credit": card.credit or None,
    }


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    return str(round(value, 6) if isinstance(value, float) else value)


def _text(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"\n{'':<18}".join(map(_text, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {_brief(each)}" for key, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else "none" if value is None else str(value)
