"""The eight flips and quarter turns of a picture, for its pixels, its boxes and the words that describe it.

A symmetry is a number from 0 to 7: with 4 it swaps rows and columns, then with 1 mirrors left and right, and with 2
top and bottom.
"""

import re

from torch import Tensor

type Direction = tuple[int, int]
"""Right and down."""

_SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))
_CORNERS = ((-1, -1), (1, -1), (-1, 1), (1, 1))
# Each family names its directions in the order above; a word that comes later is only understood, never written.
_FAMILIES = (
    (_SIDES, ("left of", "right of", "above", "below|beneath|underneath|under")),
    (_SIDES, ("to the left of", "to the right of", "above", "below")),
    (_SIDES, ("the left of", "the right of", "the top of", "the bottom of")),
    (_SIDES, ("left|left-hand", "right|right-hand", "top|upper", "bottom|lower")),
    (_SIDES, ("leftmost", "rightmost", "topmost|uppermost", "bottommost|lowermost")),
    *((_SIDES, tuple(side + end for side in ("west", "east", "north", "south"))) for end in ("", "ern", "ernmost")),
    (_CORNERS, ("upper left|top left", "upper right|top right", "lower left|bottom left", "lower right|bottom right")),
    *(
        (
            _CORNERS,
            tuple(
                f"{row}{column}{end}|{row} {column}{end}" for row in ("north", "south") for column in ("west", "east")
            ),
        )
        for end in ("", "ern")
    ),
)
_MEANINGS = {
    word.replace("-", " "): (direction, dict(zip(directions, (each.split("|")[0] for each in words), strict=True)))
    for directions, words in reversed(_FAMILIES)
    for direction, spellings in zip(directions, words, strict=True)
    for word in spellings.split("|")
}
_DIRECTION_WORDS = re.compile(
    r"\b(?!right (?:next|beside|behind|by)\b|top(?<=\bon top))(?:"
    + "|".join(word.replace(" ", "[ -]") for word in sorted(_MEANINGS, key=len, reverse=True))
    + r")\b",
    re.IGNORECASE,
)


def turn_pixels(pixels: Tensor, symmetry: int) -> Tensor:
    """[..., H, W]."""
    axes = [axis for bit, axis in ((1, -1), (2, -2)) if symmetry & bit]
    return (pixels.mT if symmetry & 4 else pixels).flip(axes)


def turn_boxes(boxes: Tensor, symmetry: int) -> Tensor:
    """Left, top, right and bottom [..., 4], measured from the picture's centre."""
    corners = boxes.unflatten(-1, (2, 2))
    corners = (corners.flip(-1) if symmetry & 4 else corners) * boxes.new_tensor(_turned((1, 1), symmetry & 3))
    return corners.sort(dim=-2).values.flatten(-2)


def turn_words(sentence: str, symmetry: int) -> str:
    """What is true of the turned picture if `sentence` is true of the picture. English only."""

    def turned(match: re.Match[str]) -> str:
        direction, family = _MEANINGS[match[0].lower().replace("-", " ")]
        return match[0] if (new := _turned(direction, symmetry)) == direction else family[new]

    return _DIRECTION_WORDS.sub(turned, sentence)


def find_direction(sentence: str) -> tuple[str, Direction | None, str]:
    """What comes before the first direction word, where that points, and what comes after it."""
    if not (match := _DIRECTION_WORDS.search(sentence)):
        return sentence, None, ""
    return sentence[: match.start()], _MEANINGS[match[0].lower().replace("-", " ")][0], sentence[match.end() :]


def _turned(direction: Direction, symmetry: int) -> Direction:
    right, down = direction[::-1] if symmetry & 4 else direction
    return -right if symmetry & 1 else right, -down if symmetry & 2 else down
