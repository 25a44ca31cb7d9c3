"""The work on a block of tiles: reading its pixels, and turning them into rows of the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.tiling import cut_tile
from data_pipelines.index_store import IndexStore, among, digest, matrix
from geoformer.jobs.search.plan import MosaicPlan, PlannedBlock
from geoformer.jobs.search.scoring import Vectors, search_vectors

type Situate = Callable[[Vectors, NDArray[np.float64]], Vectors]
"""Adds to embeddings what their longitude, latitude, side in metres and day say."""


@dataclass(frozen=True)
class ReadBlock:
    """By position in the block: the `pictures` [3, H, W] to embed, and the embeddings that were `stored` already."""

    plan: MosaicPlan
    block: PlannedBlock
    pictures: dict[int, NDArray[np.uint8]]
    stored: dict[int, Vectors]


def read_block(plan: MosaicPlan, block: PlannedBlock, reader: MosaicReader, store: IndexStore) -> ReadBlock:
    """Tiles with too little data are left out."""
    positions = {key: at for at, key in enumerate(block.tile_keys.tolist())}
    stored = {}
    if known := plan.stored_tiles.intersection(positions):
        rows = store.tiles(["key", "embedding"], among("key", known))
        stored = {
            positions[key]: row for key, row in zip(rows["key"].to_pylist(), matrix(rows["embedding"]), strict=True)
        }
    picture, valid = reader.picture(block.window, plan.stretch)
    tiles = (
        (at, cut_tile(picture, valid, block.window, box))
        for at, box in enumerate(block.boxes.tolist())
        if at not in stored
    )
    return ReadBlock(plan, block, {at: tile for at, tile in tiles if tile is not None}, stored)


def block_rows(
    read: ReadBlock, fresh: Sequence[Vectors] | Vectors, situate: Situate, backdrop: Vectors
) -> dict[str, Any]:
    """The block's columns for the index, given the embeddings of its `pictures`."""
    block, mosaic = read.block, read.plan.mosaic
    by_position = read.stored | dict(zip(read.pictures, fresh, strict=True))
    kept = sorted(by_position)
    boxes = block.boxes[kept]
    shown = boxes.clip(0, np.tile([mosaic.grid.width, mosaic.grid.height], 2))
    centres = (shown[:, :2] + shown[:, 2:]) / 2
    lon, lat = mosaic.grid.lonlat(*centres.T)
    at_centre = mosaic.scenes_under(np.c_[centres, centres + 1])
    owners = [mosaic.scenes[(ats or block.under[at])[0]] for at, ats in zip(kept, at_centre, strict=True)]
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)) * mosaic.grid.pixel_size
    places = np.c_[lon, lat, sizes, [scene.date.toordinal() if scene.date else np.nan for scene in owners]]
    embeddings, is_fresh = np.array([by_position[at] for at in kept], np.float32), np.isin(kept, list(read.pictures))
    embeddings[is_fresh] = situate(embeddings[is_fresh], places[is_fresh])
    # Rounded as they are stored, so that reused and new embeddings give the same vectors.
    embeddings = embeddings.astype(np.float16).astype(np.float32)
    return {
        "key": block.tile_keys[kept],
        "block": [block.key] * len(kept),
        "sources": [[digest(mosaic.scenes[scene].name) for scene in block.under[at]] for at in kept],
        "scene": [scene.name for scene in owners],
        "date": [scene.date for scene in owners],
        "lon": lon,
        "lat": lat,
        "size": sizes,
        "geometry": shapely.to_wkb(mosaic.grid.footprints(shown)),
        "embedding": embeddings,
        "vector": search_vectors(embeddings, boxes, backdrop, mosaic.grid.pixel_size),
    }
