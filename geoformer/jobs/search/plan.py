"""What has to be embedded to bring an index up to date with one mosaic.

A tile's key stands for all that decides its pixels, and a block's key for its tiles. So a rerun skips the blocks that
are stored, and a block that has changed reuses the tiles that have not.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
from numpy.typing import NDArray

from data_pipelines.area import Area
from data_pipelines.grid import Box
from data_pipelines.imagery.files import public_name
from data_pipelines.imagery.gdal import UnreadableError
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import MosaicReader, colour_of
from data_pipelines.imagery.scene import ReadOptions, Scene
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.imagery.tiling import plan_blocks
from data_pipelines.index_store import IndexStore, SceneRecord, State, among, digest, touching
from geoformer.jobs.search.tile_sizes import Tiling


@dataclass(frozen=True)
class PlannedBlock:
    """Tiles as pixel `boxes` [N, 4], with each one's key and the positions of the scenes under it."""

    key: int
    window: Box
    boxes: NDArray[np.int64]
    tile_keys: NDArray[np.int64]
    under: list[list[int]]


@dataclass
class MosaicPlan:
    """Call `start` before `blocks`."""

    source: Mosaic
    tiling: Tiling
    options: ReadOptions
    area: Area | None
    earlier: list[SceneRecord]
    stretch: Stretch | None = None
    stored_tiles: set[int] = field(default_factory=set)
    stored_blocks: set[int] = field(default_factory=set)
    current_blocks: set[int] = field(default_factory=set)
    has_data: bool = False
    failure: UnreadableError | None = None

    def __post_init__(self) -> None:
        self.mosaic, self.sizes = self.tiling.fit(self.source)
        self.names = [scene.name for scene in self.source.scenes]
        self.contents = [_content(scene) for scene in self.source.scenes]
        self.recipes = [digest(content, sorted(self.tiling.sizes), self.tiling.overlap) for content in self.contents]
        recipes = set(self.recipes)
        self.unchanged = [record for record in self.earlier if record.recipe in recipes]

    @property
    def is_up_to_date(self) -> bool:
        """All its scenes were finished as they are now, together."""
        complete = [record for record in self.unchanged if record.state == "complete"]
        return len(complete) == len(self.names) and len({record.mosaic for record in complete}) == 1

    def count_tiles(self) -> int:
        """How many tiles `blocks` goes through, with or without data."""
        return sum(
            int(self._in_area(block.boxes).sum()) for block in plan_blocks(self.mosaic, self.sizes, self.tiling.overlap)
        )

    def start(self, store: IndexStore) -> None:
        """Fix the stretch and look up what is stored."""
        self.stretch = MosaicReader(self.mosaic).measure_stretch()
        # A new neighbour shifts the stretch a little, which is no reason to embed the others again.
        for record in self.unchanged:
            if self.stretch and (earlier := stretch_of(record)) and earlier.resembles(self.stretch):
                self.stretch = earlier
                break
        if self.earlier:
            stored = store.tiles(["key", "block"], touching(self.names))
            self.stored_tiles, self.stored_blocks = set(stored["key"].to_pylist()), set(stored["block"].to_pylist())

    def blocks(self) -> Iterator[PlannedBlock]:
        """Each block's tiles that lie in the area or are stored from a run over another area."""
        grid = self.mosaic.grid
        lattice = digest(self.stretch, round(grid.pixel_size / self.source.grid.pixel_size))
        for block in plan_blocks(self.mosaic, self.sizes, self.tiling.overlap):
            under = self.mosaic.scenes_under(block.boxes)
            places = (block.boxes + np.tile(grid.anchor, 2)).tolist()
            keys = [
                digest(lattice, place, [self.contents[at] for at in ats])
                for place, ats in zip(places, under, strict=True)
            ]
            wanted = self._in_area(block.boxes) | [key in self.stored_tiles for key in keys]
            if len(kept := np.flatnonzero(wanted & [bool(ats) for ats in under])):
                tile_keys = np.array(keys)[kept]
                self.current_blocks.add(key := digest(tile_keys.tolist()))
                yield PlannedBlock(key, block.window, block.boxes[kept], tile_keys, [under[at] for at in kept])

    def outdated(self) -> str | None:
        """Once `blocks` has run through: a filter for the stored tiles that it has replaced."""
        blocks = self.stored_blocks - self.current_blocks
        return f"{among('block', blocks)} AND {touching(self.names)}" if blocks else None

    def records(self, state: State) -> list[SceneRecord]:
        layout = self.source.grid.to_json()
        stretch, mosaic = asdict(self.stretch) if self.stretch else None, digest(self.recipes)
        return [
            SceneRecord(
                scene.name,
                state,
                recipe,
                mosaic,
                list(map(public_name, scene.files)),
                asdict(self.options),
                stretch,
                layout,
            )
            for scene, recipe in zip(self.source.scenes, self.recipes, strict=True)
        ]

    def _in_area(self, boxes: NDArray[np.int64]) -> NDArray[np.bool_]:
        if self.area is None:
            return np.ones(len(boxes), bool)
        return self.area.intersects(self.mosaic.grid.footprints(boxes))


def stretch_of(record: SceneRecord) -> Stretch | None:
    """The stretch that a stored scene was seen through."""
    return Stretch(tuple(record.stretch["lows"]), record.stretch["span"]) if record.stretch else None


def _content(scene: Scene) -> int:
    colour = colour_of(scene)
    bands = [(band.label, band.index, band.scale, band.offset, band.nodata) for band in colour.bands]
    return digest(scene.name, scene.version, scene.grid.crs, tuple(scene.grid.transform), scene.date, bands, colour.mix)
