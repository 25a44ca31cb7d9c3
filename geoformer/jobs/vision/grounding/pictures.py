"""The pictures that a config names, each with its boxes and the sentences about them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_pipelines.errors import InputError, attempt
from data_pipelines.imagery.series import Series
from data_pipelines.imagery.stacks import Stack
from data_pipelines.labels.boxes import Boxed, read_boxes
from data_pipelines.labels.chips import ChipReading, open_chips
from data_pipelines.labels.splits import SPLITS
from geoformer.jobs.vision.grounding.expressions import expressions
from geoformer.jobs.vision.sources import Metres
from geoformer.runtime.configs import OnePath
from geoformer.runtime.reading import Reading

_OVERHANG = 0.05  # of the picture, that a box may reach past its edge
_MOST_SIDE = 8192


@dataclass(frozen=True)
class BoxData(Reading):
    """`boxes` is a table, or a folder laid out as DIOR-RSVG is."""

    boxes: OnePath = ""
    block: Metres | None = None


@dataclass(frozen=True)
class Question:
    """The number of a box, and `sentences` of one `kind` that all refer to it. Given ones are of the kind `given`."""

    answer: int
    kind: str
    sentences: list[str]


@dataclass(frozen=True, eq=False)
class Picture:
    """`boxes` [N, 4] are measured from the centre, in shares of the width and height."""

    series: Series
    split: str
    boxes: Tensor
    questions: list[Question]

    def pixels(self) -> NDArray:
        return self.series.read(self.series.grid.box, with_margins=True)[0][0]


def read_pictures(data: BoxData, wanted: Collection[str], stack: Stack | None = None) -> tuple[list[Picture], Stack]:
    """One for each image and `wanted` split, or one error for all that is wrong."""
    if not data.boxes:
        raise InputError("the config needs data.boxes: a table of boxes, or a folder laid out as DIOR-RSVG is")
    listing, objects = read_boxes(data.boxes)
    reading = ChipReading(data.options, block=data.block, stack=stack)
    # Images whose objects have splits of their own are all opened, whichever split they would fall in.
    opened = open_chips(
        listing, reading, None, SPLITS if any(each.split for own in objects for each in own) else wanted
    )
    pictures = []
    for row, series, split in zip(opened.rows, opened.series, opened.splits, strict=True):
        for name in wanted:
            if own := [each for each in objects[row] if (each.split or split) == name]:
                pictures.append(attempt(listing.problems, _picture, series, name, own))
    InputError.raise_all(listing.problems)
    usable = [each for each in pictures if each and each.questions]
    if empty := [name for name in wanted if not any(each.split == name for each in usable)]:
        raise InputError(f"{data.boxes}: no box in the split {empty[0]} can be told from the others by a sentence")
    return usable, opened.stack


def _picture(series: Series, split: str, objects: list[Boxed]) -> Picture:
    size, boxes = series.grid.box[2:], np.array([each.box for each in objects])
    shares = boxes / np.tile(size, 2) - 0.5
    if np.abs(shares).max() > 0.5 + _OVERHANG or boxes.max() <= 1:
        raise InputError(f"{series.name}: a box lies outside the image, or is not in pixels")
    if max(size) > _MOST_SIDE:
        raise InputError(f"{series.name}: is past the limit of {_MOST_SIDE:,} pixels a side; cut it up")
    questions = [Question(at, "given", [each.sentence]) for at, each in enumerate(objects) if each.sentence]
    if not questions:
        alike = defaultdict(list)
        for at, kind, sentence in expressions(boxes, [each.label for each in objects], size):
            alike[at, kind].append(sentence)
        questions = [Question(*key, sentences) for key, sentences in alike.items()]
    return Picture(series, split, torch.from_numpy(shares.clip(-0.5, 0.5)).float(), questions)
