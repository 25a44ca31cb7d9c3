"""The work on a block of tiles: reading its pixels, and turning them into rows of the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from data_pipelines.grid import Box
from data_pipelines.imagery.gdal import UnreadableError
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.imagery.tiling import cut_tile
from data_pipelines.index_store import IndexStore, among, digest, matrix
from geoformer.jobs.search.plan import MosaicPlan, PlannedBlock
from geoformer.jobs.search.scoring import Vectors, search_vectors

type Embed = Callable[[Sequence[NDArray[np.uint8]]], Vectors]
type Situate = Callable[[Vectors, NDArray[np.float64]], Vectors]
"""Adds to embeddings what their longitude, latitude, side in metres and day say."""


@dataclass(frozen=True)
class Cutting:
    """The tiles to embed in one window, as pixel `boxes` by their position in its block."""

    mosaic: Mosaic
    stretch: Stretch | None
    window: Box
    boxes: dict[int, Box]

    def pictures(self) -> dict[int, NDArray[np.uint8]]:
        """Tiles with too little data are left out."""
        picture, valid = MosaicReader(self.mosaic).picture(self.window, self.stretch)
        tiles = {at: cut_tile(picture, valid, self.window, box) for at, box in self.boxes.items()}
        return {at: tile for at, tile in tiles.items() if tile is not None}


@dataclass(frozen=True)
class DueBlock:
    """A block that the index lacks, and by position the embeddings of its tiles that are `stored` already."""

    plan: MosaicPlan
    block: PlannedBlock
    stored: dict[int, Vectors]

    @classmethod
    def of(cls, plan: MosaicPlan, block: PlannedBlock, store: IndexStore) -> DueBlock:
        positions = {key: at for at, key in enumerate(block.tile_keys.tolist())}
        if not (known := plan.stored_tiles.intersection(positions)):
            return cls(plan, block, {})
        rows = store.tiles(["key", "embedding"], among("key", known))
        pairs = zip(rows["key"].to_pylist(), matrix(rows["embedding"]), strict=True)
        return cls(plan, block, {positions[key]: row for key, row in pairs})

    @property
    def cutting(self) -> Cutting:
        boxes = {at: box for at, box in enumerate(self.block.boxes.tolist()) if at not in self.stored}
        return Cutting(self.plan.mosaic.near(self.block.window), self.plan.stretch, self.block.window, boxes)


def embed_cuttings(embed: Embed, cuttings: Sequence[Cutting]) -> list[dict[int, Vectors] | UnreadableError]:
    """One job: for each cutting, its tiles' embeddings by position, or why it cannot be read."""
    cut: list[dict[int, NDArray[np.uint8]] | UnreadableError] = []
    for cutting in cuttings:
        try:
            cut.append(cutting.pictures())
        except UnreadableError as error:
            cut.append(error)
    pictures = [picture for each in cut if isinstance(each, dict) for picture in each.values()]
    embeddings = iter(embed(pictures) if pictures else ())
    return [{at: next(embeddings) for at in each} if isinstance(each, dict) else each for each in cut]


def block_rows(due: DueBlock, fresh: dict[int, Vectors], situate: Situate, backdrop: Vectors) -> dict[str, Any]:
    """The block's columns for the index, given the embeddings of its cutting."""
    block, mosaic, by_position = due.block, due.plan.mosaic, due.stored | fresh
    kept = sorted(by_position)
    boxes = block.boxes[kept]
    shown = boxes.clip(0, np.tile([mosaic.grid.width, mosaic.grid.height], 2))
    centres = (shown[:, :2] + shown[:, 2:]) / 2
    lon, lat = mosaic.grid.lonlat(*centres.T)
    at_centre = mosaic.scenes_under(np.c_[centres, centres + 1])
    owners = [mosaic.scenes[(ats or block.under[at])[0]] for at, ats in zip(kept, at_centre, strict=True)]
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)) * mosaic.grid.pixel_size
    places = np.c_[lon, lat, sizes, [scene.date.toordinal() if scene.date else np.nan for scene in owners]]
    embeddings, is_fresh = np.array([by_position[at] for at in kept], np.float32), np.isin(kept, list(fresh))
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
