"""Putting POIs and photos into an index."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipelines.area import Area
from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError, attempt
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.index_layers import Layer, LayerKind, read_layers, vector_column
from data_pipelines.index_store import IndexStore
from data_pipelines.places.options import TableOptions
from data_pipelines.places.photos import photo_pixels, read_photos
from data_pipelines.places.pois import read_pois
from data_pipelines.places.records import Sources, each_source, name_of
from geoformer.jobs.search.scoring import Vectors
from geoformer.runtime.progress import progress_bar

PLACE_METRES = 300.0
MOST_POIS = 20_000_000
_SWAP_SAMPLE = 5000
_PHOTOS_AT_ONCE, _PHOTOS_PER_COMMIT = 96, 4800


@dataclass(frozen=True)
class Points:
    """Read, and not yet embedded. `source` tells the layer that they replace."""

    kind: LayerKind
    source: str
    rows: pd.DataFrame


def read_points(pois: Sources | None, photos: Sources | None, area: Area | None, options: TableOptions) -> list[Points]:
    """A layer for each file of POIs, and for each folder that holds photos."""
    found = []
    for source in [] if pois is None else each_source(pois):
        if len(rows := read_pois(source, options)) > MOST_POIS:
            raise InputError(f"{name_of(source)}: has over {MOST_POIS:,} POIs; split it")
        is_frame = isinstance(source, pd.DataFrame)
        name = f"table {pd.util.hash_pandas_object(rows).sum():x}" if is_frame else str(Path(name_of(source)).resolve())
        found.append(Points("pois", name, rows))
    if photos is not None:
        rows = read_photos(photos)
        folders = rows["file"].map(os.path.dirname)
        found += [Points("photos", str(folder), part) for folder, part in rows.groupby(folders)]
    if area and found:
        inside = (
            replace(each, rows=each.rows[area.contains(*each.rows[["lon", "lat"]].to_numpy().T)]) for each in found
        )
        if not (found := [each for each in inside if len(each.rows)]):
            raise InputError("no POI or photo lies in the area")
    return found


def check_not_swapped(points: Sequence[Points], mosaics: Sequence[Mosaic]) -> None:
    """POIs that miss every scene, but would not with their coordinates the other way round, are refused."""

    def any_inside(lon: pd.Series, lat: pd.Series) -> bool:
        step = len(lon) // _SWAP_SAMPLE + 1
        places = ((mosaic.grid, *mosaic.grid.pixels(lon[::step], lat[::step])) for mosaic in mosaics)
        return any(((x >= 0) & (x < grid.width) & (y >= 0) & (y < grid.height)).any() for grid, x, y in places)

    for each in points:
        lon, lat = each.rows["lon"], each.rows["lat"]
        if each.kind == "pois" and not any_inside(lon, lat) and any_inside(lat, lon):
            raise InputError(f"{each.source}: lies outside the scenes, as {TableOptions().swap_advice}")


def add_pois(store: IndexStore, points: Points, size: float, area: Area | None, text_model: StrPath | None) -> None:
    """Names are embedded now, in 8 bits. Categories are few, and are embedded with each query.

    The layer's earlier POIs outside `area` stay, as tiles do.
    """
    from geoformer.runtime.words import load_words

    earlier = [layer for layer in read_layers(store.path) if layer.kind == "pois"]
    words = load_words(text_model or (earlier[0].model if earlier else None))
    pois = points.rows
    for layer in earlier:
        if area and layer.source == points.source:
            outside = layer.rows.filter(~area.contains(layer.column("lon"), layer.column("lat")))
            pois = pd.concat([pois, outside.select(list(pois)).to_pandas().astype({"category": str})])
    rows, vectors = words.embed(pois["name"])
    table = pa.Table.from_pandas(pois.astype({"category": "category"}), preserve_index=False)
    table = table.append_column("embedding", vector_column(vectors.mul_(127).round_().char().numpy()[rows]))
    Layer("pois", points.source, words.name, words.fingerprint, size, table).write(store.path)


def add_photos(
    store: IndexStore, points: Points, size: float, embed: Callable[[list[np.ndarray]], Vectors], progress: bool
) -> list[Any]:
    """Photos that the layer has already are kept as they are unless they changed. Gives the failures."""
    photos = points.rows.assign(modified=[Path(file).stat().st_mtime_ns for file in points.rows["file"]])
    done = pd.DataFrame(columns=[*photos, "embedding"])
    for layer in read_layers(store.path):
        if (layer.kind, layer.source) == ("photos", points.source):
            done = layer.rows.to_pandas()
            done = done[[_modified(file) == time for file, time in zip(done["file"], done["modified"], strict=True)]]
    parts, failures = [done] if len(done) else [], list[Any]()

    def commit() -> None:
        rows = pd.concat(parts)
        table = pa.Table.from_pandas(rows.drop(columns="embedding"), preserve_index=False)
        table = table.append_column("embedding", vector_column(np.stack(rows["embedding"]).astype(np.float16)))
        Layer("photos", points.source, store.header.model, store.header.fingerprint, size, table).write(store.path)

    pending = photos[~photos["file"].isin(done["file"])]
    with progress_bar("Photos", len(pending), progress) as advance:
        for number, lines in enumerate(batched(pending.index, _PHOTOS_AT_ONCE, strict=False), start=1):
            pictures = {line: attempt(failures, photo_pixels, pending.at[line, "file"]) for line in lines}
            if read := {line: picture for line, picture in pictures.items() if picture is not None}:
                parts.append(pending.loc[list(read)].assign(embedding=list(embed(list(read.values())))))
            if parts and not number * _PHOTOS_AT_ONCE % _PHOTOS_PER_COMMIT:
                commit()
            advance(len(lines))
    if parts:
        commit()
    return failures


def _modified(file: str) -> int | None:
    return Path(file).stat().st_mtime_ns if Path(file).is_file() else None
