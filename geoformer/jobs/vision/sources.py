"""The chips that a config names, and what a model must remember of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field
from torch import Tensor

from data_pipelines.errors import InputError
from data_pipelines.grid import Grid
from data_pipelines.imagery.sensors import CENTRES
from data_pipelines.imagery.stacks import Stack, level_of
from data_pipelines.labels.chips import ChipReading, Chips, cut_chips, read_chips
from data_pipelines.labels.listing import Listing
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.symmetries import turn_pixels
from geoformer.runtime.batches import map_batches
from geoformer.runtime.configs import OnePath, Paths
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.reading import Reading
from geoformer.runtime.tasks import Schedule

Columns = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Metres = Annotated[float, Field(gt=0)]
_MOST_SIDE, _SAMPLED_CHIPS, _BATCH = 256, 256, 24


@dataclass(frozen=True)
class ChipData(Reading):
    """`chips` is a table or a folder of class folders, and `target` the table's columns to learn."""

    chips: OnePath = ""
    target: Columns = field(default_factory=list)
    block: Metres | None = None

    def listing(self) -> Listing:
        if not self.chips:
            raise InputError("the config needs data.chips: a table of labels, or a folder of class folders")
        return Listing.read(self.chips)

    def reading(
        self, folder: Path, model: Imagery | None = None, size: int | None = None, as_colour: bool = False
    ) -> ChipReading:
        """For a new model of `size` pixels, or to match a trained `model`."""
        known = (Stack(model.bands, model.is_picture), model.level) if model else (None, 0.0)
        return ChipReading(self.options, folder, max(size or 0, _MOST_SIDE), as_colour, self.block, *known)


@dataclass(frozen=True)
class UnlabelledData(ChipData):
    """Learns from `images`, cut into at most `tiles` tiles of `tile` pixels; or else from the training chips."""

    images: Paths = field(default_factory=list)
    tile: Annotated[int, Field(ge=8, le=4096)] = 64
    tiles: Annotated[int, Field(gt=1, le=1_000_000)] = 3000

    def unlabelled(self, reading: ChipReading, splits: tuple[str, ...]) -> Chips:
        if self.images:
            return cut_chips(self.images, reading, self.tile, self.tiles, splits)
        if not self.chips:
            raise InputError("the config needs data.images, or data.chips")
        listing = self.listing()
        return read_chips(listing, reading, listing.class_amounts(self.target), splits)


def stored_side(model: Imagery, size: int | None = None) -> int:
    """The pixels a side that a model's chips were read in."""
    return min(model.chip, max(size or 0, _MOST_SIDE))


def imagery_of(stack: Stack, samples: NDArray, resolution: float | None, chip: int) -> Imagery:
    """From physical values [bands, N]."""
    known = np.ma.masked_invalid(samples.astype(np.float64))
    mean, spread = known.mean(axis=1).filled(0), known.std(axis=1).filled(0)
    wavelengths = tuple(map(CENTRES.get, stack.bands))
    statistics = tuple(mean.tolist()), tuple(np.where(spread > 0, spread, 1).tolist()), level_of(samples) or 1.0
    return Imagery(stack.bands, wavelengths, stack.is_picture, *statistics, resolution, chip)


def usual_resolution(grids: Iterable[Grid], given: float | None) -> float | None:
    """The median metres a pixel. Without a `given` resolution, those of a picture with no CRS are not known."""
    sizes = [grid.pixel_size for grid in grids if grid.crs or given]
    return float(np.median(sizes)) if sizes else None


def sample_of(chips: Chips) -> NDArray:
    """[bands, N] from the training chips."""
    train = chips.of("train")
    pixels = chips.pixels[train[:: 1 + len(train) // _SAMPLED_CHIPS]]
    return np.moveaxis(pixels, 1, 0).reshape(pixels.shape[1], -1)[:, ::3]


def chip_imagery(chips: Chips) -> Imagery:
    metres = chips.places[:, 2]
    resolution = float(np.nanmedian(metres)) / chips.side if np.isfinite(metres).any() else None
    return imagery_of(chips.stack, sample_of(chips), resolution, chips.side)


def chip_facts(chips: Chips) -> dict[str, Any]:
    """For the model's card."""
    return {f"{split}_chips": int((chips.splits == split).sum()) for split in ("train", "val")}


def over_chips(
    work: Callable[[Tensor], Tensor],
    chips: Chips,
    which: NDArray[np.intp],
    device: torch.device,
    progress: bool = False,
) -> Tensor:
    """`work` on the pixels of some chips, joined on the CPU."""

    def run(batch: Sequence[int]) -> Tensor:
        return work(torch.from_numpy(chips.pixels[list(batch)]).to(device)).cpu()

    results = []
    with progress_bar("Embedding", len(which), progress) as advance:
        for group in batched(which.tolist(), 16 * _BATCH, strict=False):
            results += map_batches(run, group, device, _BATCH if device.type == "cpu" else 8 * _BATCH)
            advance(len(group))
    return torch.cat(results)


def turned_at_random(pixels: NDArray, random: np.random.Generator) -> Tensor:
    return torch.stack([turn_pixels(chip, int(random.integers(8))) for chip in torch.from_numpy(pixels)])


def calibration_chips(chips: Chips) -> Tensor:
    train = chips.of("train")
    return torch.from_numpy(chips.pixels[train[:: 1 + len(train) // 64]])


class Draws:
    """Training examples in shuffled passes, so that each is seen equally often. A draw depends on its step alone."""

    def __init__(self, examples: NDArray[np.intp], schedule: Schedule) -> None:
        self.examples = examples
        self.seed = schedule.seed
        self.steps = schedule.epochs * schedule.steps

    def take(self, size: int, done: float) -> NDArray[np.intp]:
        passes, places = np.divmod(round(done * self.steps) * size + np.arange(size), len(self.examples))
        orders = {
            each: np.random.default_rng([self.seed, each]).permutation(self.examples) for each in {*passes.tolist()}
        }
        return np.array([orders[each][place] for each, place in zip(passes.tolist(), places, strict=True)])
