"""Sentences that single out one box by its class, size, position or relation to another."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from geoformer.jobs.vision.symmetries import turn_words

# Each is said of the left, or the upper left; the symmetries give the other directions.
_EXTREMES = ("the leftmost {}", "the {} on the far left", "the westernmost {}")
_CORNERS = ("the {} in the upper left", "the {} in the northwest")
_RELATIONS = ("the {} left of the {}", "the {} to the left of the {}", "the {} west of the {}")
_NEAREST = ("the {} closest to the {}", "the {} nearest to the {}")
_SIDES = {0: (-1, 0), 1: (1, 0), 4: (0, -1), 6: (0, 1)}
_QUARTERS = {0: (-1, -1), 1: (1, -1), 2: (-1, 1), 3: (1, 1)}
_CLEAR_SIZE, _CLEAR_DISTANCE, _CLEAR_OF_THE_MIDDLE = 1.4, 1.25, 0.05


def expressions(boxes: NDArray, labels: Sequence[str], size: tuple[int, int]) -> Iterator[tuple[int, str, str]]:
    """Each true sentence that has one clear answer: that box's number, the kind of sentence, and the sentence."""
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    anchors = [at for at, label in enumerate(labels) if labels.count(label) == 1]
    for at, label in enumerate(labels):
        others = [each for each, name in enumerate(labels) if name == label and each != at]
        if others:
            yield from (
                (at, "size", text.format(label)) for text in _by_size(sides[at].prod(), sides[others].prod(axis=1))
            )
            said = _by_position(centres[at], sides[at], centres[others], np.array(size))
            yield from ((at, "position", text.format(label)) for text in said)
        else:
            yield from (
                (at, "class", f"{article} {label}") for article in ("the", "an" if label[0] in "aeiou" else "a")
            )
        for anchor in (each for each in anchors if each != at):
            said = _by_relation(centres[at] - centres[anchor], centres[others] - centres[anchor])
            yield from ((at, "relation", text.format(label, labels[anchor])) for text in said)


def _by_size(area: float, others: NDArray) -> Iterator[str]:
    if area > _CLEAR_SIZE * others.max():
        yield from ("the largest {}", "the biggest {}")
    if area * _CLEAR_SIZE < others.min():
        yield "the smallest {}"


def _by_position(centre: NDArray, sides: NDArray, others: NDArray, size: NDArray) -> Iterator[str]:
    for symmetry, direction in _SIDES.items():
        if ((centre - others) @ direction).min() > abs(sides @ direction) / 2:
            yield from (turn_words(text, symmetry) for text in _EXTREMES)
    for symmetry, quarter in _QUARTERS.items():
        depths = ((np.vstack([centre, others]) / size - 0.5) * quarter).min(axis=1)
        if depths[0] > _CLEAR_OF_THE_MIDDLE and depths[1:].max() < -_CLEAR_OF_THE_MIDDLE:
            yield from (turn_words(text, symmetry) for text in _CORNERS)


def _by_relation(offset: NDArray, others: NDArray) -> Iterator[str]:
    for symmetry, direction in _SIDES.items():
        if offset @ direction > np.abs(offset).max() / 2 and (others @ direction < 0).all():
            yield from (turn_words(text, symmetry) for text in _RELATIONS)
    if len(others) and _CLEAR_DISTANCE * np.hypot(*offset) < np.hypot(*others.T).min():
        yield from _NEAREST
