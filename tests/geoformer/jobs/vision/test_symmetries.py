import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geoformer.jobs.vision.grounding.expressions import expressions
from geoformer.jobs.vision.symmetries import turn_boxes, turn_pixels, turn_words


@given(st.integers(0, 7), st.integers(0, 14), st.integers(0, 8), st.integers(1, 5), st.integers(1, 3))
def test_boxes_follow_their_pixels(symmetry, left, top, width, height):
    pixels = torch.zeros(12, 20)
    pixels[top : top + height, left : left + width] = 1
    turned, box = (
        turn_pixels(pixels, symmetry),
        torch.tensor([left - 10.0, top - 6, left + width - 10, top + height - 6]),
    )
    places = turned.nonzero().flip(1) - torch.tensor(turned.shape[::-1]) / 2
    assert turn_boxes(box, symmetry).tolist() == [*places.amin(0).tolist(), *(places.amax(0) + 1).tolist()]


def layout(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(-50, 35, (6, 2))
    return torch.tensor(np.c_[corners, corners + random.uniform(3, 15, (6, 2))]), ["ship"] * 3 + ["tank"] * 2 + ["pier"]


def said(boxes, labels):
    return {(at, sentence) for at, _, sentence in expressions(boxes.numpy() + 50, labels, (100, 100))}


@given(st.integers(0, 10_000), st.integers(0, 7))
def test_turned_sentences_are_true_of_the_turned_boxes(seed, symmetry):
    boxes, labels = layout(seed)
    turned = {(at, turn_words(sentence, symmetry)) for at, sentence in said(boxes, labels)}
    assert turned <= (truths := said(turn_boxes(boxes, symmetry), labels)) and len(turned) > 0.8 * len(truths)


@given(st.integers(0, 10_000))
def test_each_generated_sentence_has_one_answer(seed):
    boxes, labels = layout(seed)
    answers = {sentence: at for at, sentence in said(boxes, labels)}
    assert len(answers) == len(said(boxes, labels))
    if "the topmost ship" in answers:
        assert answers["the topmost ship"] == (boxes[:3, 1] + boxes[:3, 3]).argmin()


@pytest.mark.parametrize(
    ("sentence", "symmetry", "turned"),
    [
        ("The ship on the upper-left of the harbor", 1, "The ship on the upper right of the harbor"),
        ("the court left of the field", 4, "the court above the field"),
        ("a dam on the right of the north-east bridge", 6, "a dam on the top of the northwest bridge"),
        ("the car right next to a bright building", 1, "the car right next to a bright building"),
    ],
)
def test_direction_words(sentence, symmetry, turned):
    assert turn_words(sentence, symmetry) == turned
