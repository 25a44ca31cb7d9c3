"""The coordinator of an indexing run: one thread reads ahead while this one embeds and commits."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.imagery.gdal import UnreadableError
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.index_store import IndexStore
from geoformer.jobs.search.blocks import ReadBlock, Situate, block_rows, read_block
from geoformer.jobs.search.plan import MosaicPlan
from geoformer.jobs.search.scoring import Vectors

# Small scenes are gathered until they fill the model's batches and are worth a commit.
_TILES_PER_COMMIT, _MOST_PIXELS_PER_COMMIT = 384, 8_000_000


@dataclass
class _Commit:
    blocks: list[ReadBlock] = field(default_factory=list)
    finished: list[MosaicPlan] = field(default_factory=list)
    tiles_passed: int = 0
    pixels: int = 0


@dataclass
class IndexWriter:
    """`embed` maps pictures to embeddings. `replan` plans what is left of a mosaic that has lost a scene."""

    store: IndexStore
    embed: Callable[[list[Any]], Vectors]
    situate: Situate
    replan: Callable[[Mosaic], Iterable[MosaicPlan]]
    embedded: int = 0
    indexed: list[str] = field(default_factory=list)
    failures: list[InputError] = field(default_factory=list)

    def run(self, plans: Iterable[MosaicPlan], advance: Callable[[int], None]) -> None:
        for commit in _read_ahead(self._read(deque(plans))):
            self._write(commit)
            advance(commit.tiles_passed)

    def _read(self, plans: deque[MosaicPlan]) -> Iterator[_Commit]:
        commit = _Commit()
        while plans:
            plan = plans.popleft()
            try:
                with MosaicReader(plan.mosaic) as reader:
                    plan.start(self.store, reader)
                    for block in plan.blocks():
                        commit.tiles_passed += len(block.boxes)
                        if block.key in plan.stored_blocks:
                            continue
                        if (read := read_block(plan, block, reader, self.store)).pictures or read.stored:
                            plan.has_data = True
                            commit.blocks.append(read)
                            commit.pixels += (block.window[2] - block.window[0]) * (block.window[3] - block.window[1])
                        if commit.tiles_passed >= _TILES_PER_COMMIT or commit.pixels >= _MOST_PIXELS_PER_COMMIT:
                            yield commit
                            commit = _Commit()
                commit.finished.append(plan)
            except UnreadableError as error:
                self.failures.append(error)
                # The others are planned afresh from what is stored, so that must be written first.
                yield commit
                yield _Commit()
                commit = _Commit()
                others = [scene for scene in plan.source.scenes if error.path not in scene.files]
                plans.extendleft(each for mosaic in group_mosaics(others) for each in self.replan(mosaic))
        yield commit

    def _write(self, commit: _Commit) -> None:
        pictures = [picture for read in commit.blocks for picture in read.pictures.values()]
        embeddings = iter(self.embed(pictures) if pictures else ())
        rows = [
            block_rows(read, [next(embeddings) for _ in read.pictures], self.situate, self.store.backdrop)
            for read in commit.blocks
        ]

        # In this order, a kill at any point leaves no tile without its scene, and no scene falsely complete.
        fresh = {id(read.plan): read.plan for read in commit.blocks if not read.plan.is_recorded}
        self.store.put_scenes([record for plan in fresh.values() for record in plan.records("unfinished")])
        for plan in fresh.values():
            plan.is_recorded = True
        if rows:
            self.store.add_tiles({name: _joined([each[name] for each in rows]) for name in rows[0]})
        self.embedded += len(pictures)
        records = []
        for plan in commit.finished:
            if outdated := plan.outdated():
                self.store.delete_tiles(outdated)
            if plan.has_data or plan.stored_blocks & plan.current_blocks:
                records += plan.records("area" if plan.area else "complete")
            elif plan.current_blocks:
                self.failures.append(
                    InputError(
                        f"{plan.names[0]}: is all nodata, cloud or blank margin, or too nearly so to fill a tile"
                    )
                )
        self.store.put_scenes(records)
        self.indexed += [record.name for record in records]


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else list(chain.from_iterable(parts))


def _read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The same items, with the next one being made while this one is used."""
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = thread.submit(next, items, None)
            yield item
