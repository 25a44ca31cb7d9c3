"""Images and their texts, each passed once through the frozen part of its tower."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_pipelines.errors import InputError, attempt
from data_pipelines.labels.chips import read_chips
from data_pipelines.labels.listing import LABEL_COLUMNS, Listing
from geoformer.jobs.vision.alignment.model import AlignerConfig
from geoformer.jobs.vision.clip import as_pictures, clip_of, stretch_of, words_of
from geoformer.jobs.vision.sources import ChipData, Columns, Draws, chip_facts
from geoformer.jobs.vision.walking import Walk
from geoformer.runtime.clip_files import TEMPLATES
from geoformer.runtime.clip_towers import load_image_tower, load_text_tower
from geoformer.runtime.hardware import float_precision
from geoformer.runtime.tasks import Batch, Settings
from geoformer.runtime.workers import Threads
from geoformer.tokenizers.clip import resize

_CAPTION_COLUMNS = ("captions", "caption", "text", "description")
_IMAGES_A_FILE, _MOST_VALIDATED = 24, 512


@dataclass(frozen=True)
class CaptionData(ChipData):
    """`target` is the column of captions. Each value of the columns `attributes` is made a further sentence."""

    attributes: Columns = field(default_factory=list)

    def sentences(self, listing: Listing) -> tuple[list[list[str]], list[list[str]]]:
        """Each file's captions and the sentences about its attributes. With neither, its label is an attribute."""
        none: list[list[Any]] = [[] for _ in listing.files]
        has_captions = bool(self.target or listing.table.find(*_CAPTION_COLUMNS))
        captions = listing.cells(*(self.target or _CAPTION_COLUMNS)) if has_captions else none
        columns = [[name] for name in self.attributes] or (
            [] if has_captions else [[*_CAPTION_COLUMNS[:1], *LABEL_COLUMNS]]
        )
        values = [list(chain(*each)) for each in zip(none, *(listing.cells(*names) for names in columns), strict=True)]
        listing.report(
            "no caption or attribute is given", (not (a or b) for a, b in zip(captions, values, strict=True))
        )
        about = [
            [template.format(words_of(str(value))) for value in each for template in TEMPLATES[:2]] for each in values
        ]
        return [list(map(str, each)) for each in captions], about


class Pairs:
    """The chips of some splits. `own` lists each one's texts by their position in `sentences`."""

    def __init__(self, data: CaptionData, splits: Collection[str], folder: Path, captions_only: bool = False) -> None:
        listing, self.folder = data.listing(), folder
        captions, about = attempt(listing.problems, data.sentences, listing) or ([], [])
        self.chips = read_chips(listing, data.reading(folder, as_colour=True), None, splits)
        texts = [captions[row] + ([] if captions_only and captions[row] else about[row]) for row in self.chips.rows]
        numbers, sentences = pd.factorize(pd.Series([text for each in texts for text in each]))
        self.own, self.sentences = np.split(numbers, np.cumsum(list(map(len, texts)))[:-1]), list(sentences)

    @torch.no_grad()
    def encode(self, config: AlignerConfig, device: torch.device, progress: bool) -> None:
        """A caption that is too long for CLIP is cut short."""
        files, pictures = clip_of(config), as_pictures(stretch_of(self.chips))
        tower, text = load_image_tower(files, device, float_precision(device)), load_text_tower(files)

        def images(which: tuple[int, ...]) -> NDArray:
            pixels = resize(pictures(torch.from_numpy(self.chips.pixels[list(which)])), tower.size)
            tokens = tower.tower.before(config.image_blocks, pixels)  # type: ignore[operator]
            return (tokens if config.image_blocks else tokens[:, :1]).half().cpu().numpy()

        jobs = list(batched(range(len(self.own)), _IMAGES_A_FILE, strict=False))
        self.files = Walk(self.folder, Threads(str(device)), progress, self.chips.pixels.data).run(
            "Embedding", images, jobs
        )
        self.words = []
        for part in batched(self.sentences, 64, strict=False):
            tokens, ends = text.before(config.text_blocks, part)
            self.words += [each[: end + 1].half() for each, end in zip(tokens, ends, strict=True)]

    def batch_of(self, which: NDArray[np.intp]) -> Batch:
        texts, columns = np.unique(np.concatenate([self.own[at] for at in which]), return_inverse=True)
        pairs = np.zeros((len(which), len(texts)), np.float32)
        np.add.at(pairs, (np.repeat(range(len(which)), [len(self.own[at]) for at in which]), columns), 1)
        images = [np.load(self.files[at // _IMAGES_A_FILE], mmap_mode="r")[at % _IMAGES_A_FILE].copy() for at in which]
        words = [self.words[at] for at in texts]
        return {
            "images": torch.from_numpy(np.stack(images)),
            "places": torch.from_numpy(self.chips.places[which]).float(),
            "texts": torch.nn.utils.rnn.pad_sequence(words, batch_first=True),
            "ends": torch.tensor([len(each) - 1 for each in words]),
            "pairs": torch.from_numpy(pairs),
        }


class PairExamples(Pairs):
    def __init__(self, settings: Settings[AlignerConfig, CaptionData], folder: Path, progress: bool) -> None:
        super().__init__(settings.data, ("train", "val"), folder)
        self.draws, self.val = Draws(self.chips.of("train"), settings.training), self.chips.of("val")
        self.hidden, self.progress = settings.model.hidden, progress
        self.facts = chip_facts(self.chips) | {"sentences": len(self.sentences)}
        known = dict(
            zip(("place", "resolution", "date"), np.isfinite(self.chips.places[:, 1:]).any(axis=0), strict=True)
        )
        if lacking := [clue for clue in settings.model.context if not known[clue]]:
            raise InputError(f"model.context: no chip has a {' or a '.join(lacking)}")

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        """Some patches are hidden, against overfitting; and half of the clues, so that none is needed."""
        batch = self.batch_of(np.unique(self.draws.take(size, done)))
        images: Tensor = batch["images"]
        order = 1 + random.random((len(images), images.shape[1] - 1)).argsort(axis=1)
        shown = np.pad(order[:, round(self.hidden * order.shape[1]) :], ((0, 0), (1, 0)))
        batch["images"] = images[torch.arange(len(images))[:, None], torch.from_numpy(shown)]
        batch["places"][torch.from_numpy(random.random((len(images), 3))[:, [0, 0, 1, 2]] < 0.5)] = torch.nan
        return {name: values.to(device) for name, values in batch.items()}

    def validation(self) -> Iterable[Batch]:
        mixed = np.random.default_rng(0).permutation(self.val)
        return map(self.batch_of, np.array_split(mixed, 1 + len(mixed) // _MOST_VALIDATED))
