"""Questions with their answers, from spoiled layouts and from real models' mistakes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import shapely
import torch
from affine import Affine
from numpy.typing import NDArray
from pydantic import Field
from scipy.ndimage import gaussian_filter

from data_pipelines.atomic import staged
from data_pipelines.errors import InputError
from data_pipelines.grid import LOCAL, Grid
from data_pipelines.imagery.maps import Maps, decode, encode
from data_pipelines.networks.draft import Draft
from data_pipelines.networks.graph import Network
from data_pipelines.networks.labelled import Labelled
from data_pipelines.networks.lines import network_of
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.evidence import Evidence, mask_maps
from geoformer.jobs.roads.finder.variation import recoloured
from geoformer.jobs.roads.models import FINDER, Models
from geoformer.jobs.roads.splits import RoadData
from geoformer.jobs.roads.topology.answers import answers, is_real
from geoformer.jobs.roads.topology.deciding import doubts, without
from geoformer.jobs.roads.topology.layouts import squares
from geoformer.jobs.roads.topology.model import TopologyConfig
from geoformer.jobs.roads.topology.occlusion import Random, occluded_map, with_gaps
from geoformer.jobs.roads.topology.questions import ask
from geoformer.jobs.roads.tracing import THRESHOLD, trace_lines
from geoformer.runtime.configs import Paths
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.tasks import Batch, Settings

_HELD_OUT, _MOST_PER_SHEET = 0.1, 250
_SPOILED_SHARE = 0.5  # of a batch, when there are also real mistakes to learn from
_LARGEST_SPOILED = 4000  # metres a side


@dataclass(frozen=True)
class TopologyData(RoadData):
    """`layouts` are masks or lines to spoil, less the ground in `exclude`. `finder` is run on the splits' images.

    Each layout is spoiled `layout_rounds` times, and each image is shown in `image_rounds` different lights.
    """

    layouts: Paths = field(default_factory=list)
    exclude: Paths = field(default_factory=list)
    finder: str = FINDER
    layout_rounds: Annotated[int, Field(gt=0)] = 2
    image_rounds: Annotated[int, Field(gt=0)] = 3


@dataclass(frozen=True)
class _Case:
    """A faulty network with its evidence and truth. Nothing is asked outside `known`."""

    draft: Draft
    evidence: Evidence
    truth: Network
    known: shapely.Geometry | None = None


class TopologyExamples:
    def __init__(self, settings: Settings[TopologyConfig, TopologyData], folder: Path, progress: bool) -> None:
        self.data, self.folder, self.progress = settings.data, folder, progress
        sources = {"spoiled": self._spoiled_cases, "real": self._train_cases, "val": self._val_cases}
        tables = {}
        for number, (name, cases) in enumerate(sources.items()):
            random = np.random.default_rng([settings.training.seed, number])
            tables[name] = _cached_table((row for case in cases(random) for row in _rows(case, random)), folder / name)
        self.val = tables.pop("val")
        self.train = [table for table in tables.values() if len(table)]
        if not self.train:
            raise InputError(
                "the config needs data.layouts, or data.train with labels and images or masks, that show roads"
            )
        if not len(self.val):
            self.val, self.train[-1] = np.split(self.train[-1], [math.ceil(_HELD_OUT * len(self.train[-1]))])
        counts = {f"{name} questions": len(table) for name, table in tables.items()}
        self.facts: dict[str, Any] = counts | {"val questions": len(self.val)}

    def batch(self, size: int, random: Random, device: torch.device, done: float) -> Batch:
        first = round(_SPOILED_SHARE * size) if len(self.train) > 1 else size
        counts = zip(self.train, (first, size - first), strict=False)
        rows = np.concatenate([table[random.integers(len(table), size=count)] for table, count in counts])
        return _as_batch(rows, device)

    def validation(self) -> Iterator[Batch]:
        return map(_as_batch, np.array_split(self.val, math.ceil(len(self.val) / 256)))

    def _spoiled_cases(self, random: Random) -> Iterator[_Case]:
        layouts = list(squares(self.data.layouts, self.data.exclude, self.data.options))
        with progress_bar("Spoiling layouts", len(layouts), self.progress) as advance:
            for truth, extent in layouts:
                for _ in range(self.data.layout_rounds):
                    mask = self._spoiled_mask(truth, extent, random)
                    yield _traced(Evidence(mask.grid, [mask]), truth, random)
                yield _Case(with_gaps(truth, random), Evidence(mask.grid), truth)
                advance(1)

    def _train_cases(self, random: Random) -> Iterator[_Case]:
        yield from self._mask_cases("train", random)
        for scene, truth, maps in self._found("train", self.data.image_rounds, random):
            frame, extent = maps.grid, np.multiply(maps.grid.resolution, (maps.grid.width, maps.grid.height))
            yield _traced(Evidence(frame, [maps], [maps]), truth, random, scene.known)
            yield _traced(Evidence(frame, [self._softened(maps, random)]), truth, random, scene.known)
            if random.random() < 0.5:
                yield _Case(with_gaps(truth, random), Evidence(frame, [], [maps]), truth, scene.known)
            elif extent.max() < _LARGEST_SPOILED:
                mask = self._spoiled_mask(truth, extent, random, frame)
                yield _traced(Evidence(mask.grid, [mask], [maps]), truth, random, scene.known)

    def _val_cases(self, random: Random) -> Iterator[_Case]:
        yield from self._mask_cases("val", random)
        for scene, truth, maps in self._found("val", 1, random):
            yield _traced(Evidence(maps.grid, [maps], [maps]), truth, random, scene.known)

    def _mask_cases(self, split: str, random: Random) -> Iterator[_Case]:
        for scene in self.data.masks(split) if self.data.split(split).masks else ():
            mask = mask_maps(scene.mosaic, self._scratch("mask"))
            yield _traced(Evidence(mask.grid, [mask]), network_of(scene.lines), random, scene.known)

    def _found(self, split: str, rounds: int, random: Random) -> Iterator[tuple[Labelled, Network, Maps]]:
        """The finder's maps of each image: first as it is, and then recoloured, which brings out more mistakes."""
        if not self.data.split(split).images:
            return
        finder = Models.open([self.data.finder]).finder
        scenes = [scene for scene in self.data.images(split, finder.resolution) if len(scene.lines)]
        with progress_bar("Finding roads", len(scenes), self.progress) as advance:
            for scene in scenes:
                truth = network_of(scene.lines)
                for number, seed in enumerate(random.integers(2**32, size=rounds)):

                    def vary(picture: torch.Tensor, seed: int | np.integer = seed) -> torch.Tensor:
                        return recoloured(picture[None], np.random.default_rng(seed))[0]

                    yield scene, truth, finder.map(scene.mosaic, self._scratch("found"), vary=vary if number else None)
                advance(1)

    def _spoiled_mask(self, truth: Network, extent: Any, random: Random, frame: Grid | None = None) -> Maps:
        pixel = float(random.choice([1.25, 2.0, 2.0]))
        width, height = (max(2, round(side / pixel)) for side in extent)
        frame = frame or Grid(LOCAL, Affine.scale(1, -1), 1, 1)
        grid = Grid(frame.crs, frame.transform @ Affine.scale(*np.divide(pixel, frame.resolution)), width, height)
        return self._stored(grid, encode(occluded_map(truth, (height, width), pixel, random), np.array(True)))

    def _softened(self, maps: Maps, random: Random) -> Maps:
        """The finder's roads as another segmenter would give them: less sure and more blurred, or cut at a half."""
        codes = maps.read(maps.grid.box)
        chances = decode(codes)
        if random.random() < 0.15:
            return self._stored(maps.grid, encode((chances > THRESHOLD).astype(np.float32), codes > 0))
        odds = (chances / (1.02 - chances)) ** random.uniform(0.5, 0.9) * random.uniform(0.6, 1.6)
        return self._stored(maps.grid, encode(gaussian_filter(odds / (1 + odds), random.uniform(0.2, 0.8)), codes > 0))

    def _stored(self, grid: Grid, codes: NDArray[np.uint8]) -> Maps:
        maps = Maps.create(self._scratch("mask"), grid, grid.even_windows(2048), layers=1)
        maps.write(grid.box, codes[None])
        return maps

    def _scratch(self, name: str) -> Path:
        for stale in self.folder.glob(f"{name}.*"):
            stale.unlink()
        return self.folder / f"{name}.maps"


def _traced(evidence: Evidence, truth: Network, random: Random, known: shapely.Geometry | None = None) -> _Case:
    """Half the time roughly pruned, as a network is when its gaps are bridged."""
    mask = evidence.masks[0]
    draft = trace_lines(mask, mask.windows, THRESHOLD)[0]
    if random.random() < 0.5 and (count := len(draft.origins)):
        spots = Spots.spread(draft.network, np.full(count, 5), margin=0.5)
        is_false = is_real(spots, truth).reshape(count, 5).mean(axis=1) < 0.5
        draft = without(draft, random.random(count) < np.where(is_false, 0.75, 0.06), unit=1)
    return _Case(draft, evidence, truth, known)


def _rows(case: _Case, random: Random) -> Iterator[NDArray]:
    """Arrays with a record for each question."""
    if not len(case.draft.origins) or not len(case.truth.lines):
        return
    tips, middles = doubts(case.draft)
    share = _MOST_PER_SHEET * max(1, case.truth.lengths.sum() / 40_000) / max(1, int(tips.sum() + middles.sum()))
    tips, middles = (flags & (random.random(len(flags)) < share) for flags in (tips, middles))
    for questions in ask(case.draft, case.evidence, 1.0, tips, middles):
        fields = questions.batch | answers(questions, case.truth)
        rows = np.empty(len(questions.members), [(name, each.dtype, each.shape[1:]) for name, each in fields.items()])
        for name, values in fields.items():
            rows[name] = values
        askers = questions.vertices.spots[questions.members[:, 0]]
        has_data = rows["views"][:, :, 0].any(axis=1).mean(axis=(1, 2))
        # Roads that run off the data are many, and all alike.
        is_kept = (has_data == 0) | (has_data > 0.6) | (random.random(len(rows)) < 0.2)
        yield rows[is_kept & (case.known is None or shapely.intersects(case.known, askers.points))]


def _cached_table(parts: Iterable[NDArray], path: Path) -> NDArray:
    """The records in one file, which is mapped and not loaded."""
    sample = path.with_suffix(".npy")
    if not path.exists():
        with staged(path) as draft, draft.open("wb") as file:
            for rows in parts:
                file.write(rows.tobytes())
                np.save(sample, rows[:0])
    return np.memmap(path, np.load(sample).dtype, "r") if path.stat().st_size else np.zeros(0)


def _as_batch(rows: NDArray, device: torch.device | str = "cpu") -> Batch:
    return {name: torch.from_numpy(rows[name].copy()).to(device) for name in rows.dtype.names or ()}
