"""The coordinator of an indexing run: it plans the jobs, and commits what the workers embed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.imagery.gdal import UnreadableError
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.strips import keeping_strips
from data_pipelines.index_store import IndexStore
from data_pipelines.memory import trim_heap
from geoformer.jobs.search.blocks import Cutting, DueBlock, Embed, Situate, block_rows, embed_cuttings
from geoformer.jobs.search.plan import MosaicPlan
from geoformer.jobs.search.scoring import Vectors

if TYPE_CHECKING:
    from geoformer.runtime.workers import Workers

# Small scenes are gathered until they fill the model's batches and are worth a commit.
_TILES_PER_COMMIT, _MOST_PIXELS_PER_COMMIT = 384, 8_000_000


@dataclass
class _Commit:
    blocks: list[DueBlock] = field(default_factory=list)
    finished: list[MosaicPlan] = field(default_factory=list)
    tiles_passed: int = 0
    pixels: int = 0


@dataclass
class IndexWriter:
    """`embed` runs on the `workers`. `replan` plans what is left of a mosaic that has lost a scene."""

    store: IndexStore
    workers: Workers
    embed: Embed
    situate: Situate
    replan: Callable[[Mosaic], Iterable[MosaicPlan]]
    embedded: int = 0
    indexed: list[str] = field(default_factory=list)
    failures: list[InputError] = field(default_factory=list)

    @keeping_strips()
    def run(self, plans: Sequence[MosaicPlan], advance: Callable[[int], None]) -> None:
        while plans:
            self._run_once(plans, advance)
            # What a failure cut short is planned afresh from what is stored, so only now that all of that is written.
            lost = [(plan.source.scenes, plan.failure) for plan in plans if plan.failure]
            self.failures += [error for _, error in lost]
            others = ([each for each in scenes if error.path not in each.files] for scenes, error in lost)
            plans = [plan for scenes in others for mosaic in group_mosaics(scenes) for plan in self.replan(mosaic)]

    def _run_once(self, plans: Iterable[MosaicPlan], advance: Callable[[int], None]) -> None:
        begun = deque[_Commit]()

        def jobs() -> Iterator[list[Cutting]]:
            for commit in self._commits(plans):
                begun.append(commit)
                yield [due.cutting for due in commit.blocks]

        for results in self.workers.map(partial(embed_cuttings, self.embed), jobs()):
            self._write(commit := begun.popleft(), results)
            advance(commit.tiles_passed)
            trim_heap()  # windows of many sizes leave holes in each thread's heap

    def _commits(self, plans: Iterable[MosaicPlan]) -> Iterator[_Commit]:
        commit = _Commit()
        for plan in plans:
            try:
                plan.start(self.store)
            except UnreadableError as error:
                plan.failure = error
            for block in plan.blocks():
                if plan.failure:
                    break
                commit.tiles_passed += len(block.boxes)
                if block.key in plan.stored_blocks:
                    continue
                commit.blocks.append(DueBlock.of(plan, block, self.store))
                commit.pixels += (block.window[2] - block.window[0]) * (block.window[3] - block.window[1])
                if commit.tiles_passed >= _TILES_PER_COMMIT or commit.pixels >= _MOST_PIXELS_PER_COMMIT:
                    yield commit
                    commit = _Commit()
            commit.finished.append(plan)
        yield commit

    def _write(self, commit: _Commit, results: Sequence[dict[int, Vectors] | UnreadableError]) -> None:
        rows, unrecorded = [], []
        for due, fresh in zip(commit.blocks, results, strict=True):
            if isinstance(fresh, UnreadableError):
                due.plan.failure = due.plan.failure or fresh
            elif (fresh or due.stored) and not due.plan.failure:
                rows.append(block_rows(due, fresh, self.situate, self.store.backdrop))
                unrecorded += [] if due.plan.has_data else due.plan.records("unfinished")
                due.plan.has_data = True
                self.embedded += len(fresh)

        # In this order, a kill at any point leaves no tile without its scene, and no scene falsely complete.
        self.store.put_scenes(unrecorded)
        if rows:
            self.store.add_tiles({name: _joined([each[name] for each in rows]) for name in rows[0]})
        records = []
        for plan in (each for each in commit.finished if not each.failure):
            if outdated := plan.outdated():
                self.store.delete_tiles(outdated)
            if plan.has_data or plan.stored_blocks & plan.current_blocks:
                records += plan.records("area" if plan.area else "complete")
            elif plan.current_blocks:
                cause = "is all nodata, cloud or blank margin, or too nearly so to fill a tile"
                self.failures.append(InputError(f"{plan.names[0]}: {cause}"))
        self.store.put_scenes(records)
        self.indexed += [record.name for record in records]


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else list(chain.from_iterable(parts))
