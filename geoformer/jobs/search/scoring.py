"""How well a tile matches a query. docs/search.md explains the method and where its constants come from."""

from dataclasses import dataclass
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from data_pipelines.index_store import EXTRA_DIMENSIONS, VectorColumn

Vectors = NDArray[np.float32]

MATCH = 0.5
"""Scores from here up are matches."""

_BACKDROP_SHARPNESS = 50
# Log-odds for each unit of cosine, and the cosine at which a match is as likely as not.
_TEXT_GAIN, _TEXT_THRESHOLD = 100, -0.067
_EXAMPLE_GAIN, _EXAMPLE_THRESHOLD = 35, 0.91
# Coarse pixels look a little like everything, so each tenfold step past a metre lowers the threshold.
_COARSE_ALLOWANCE = 0.02
# An unwanted term starts to cost a tile this far, in log-odds, below a match.
_UNWANTED_ONSET, _UNWANTED_COST = 3.0, 0.75


def backdrop_phrases() -> list[str]:
    """Everyday things that a query has to explain a tile better than."""
    lines = (resources.files(__package__) / "backdrop.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def search_vectors(embeddings: Vectors, boxes: NDArray[np.int64], backdrop: Vectors, pixel_size: float) -> Vectors:
    """What sentences are matched against: [N, D + extra] for the tiles of one block, at pixel `boxes` [N, 4].

    A tile's score is linear in this vector, so the database can rank by it.
    """
    vectors = np.zeros((len(embeddings), embeddings.shape[1] + EXTRA_DIMENSIONS), np.float32)
    vectors[:, :-EXTRA_DIMENSIONS] = embeddings
    sharpened = _BACKDROP_SHARPNESS * _product(embeddings, backdrop.T)
    vectors[:, -EXTRA_DIMENSIONS] = np.logaddexp.reduce(sharpened, axis=1) / _BACKDROP_SHARPNESS
    vectors[:, 1 - EXTRA_DIMENSIONS] = np.log10(max(pixel_size, 1)) / 10

    # One view of a place can be a fluke. Overlapping views vote, each by its intersection over union.
    lows, highs = boxes[:, :2].astype(np.float32), boxes[:, 2:].astype(np.float32)
    across, down = (
        (np.minimum.outer(highs[:, axis], highs[:, axis]) - np.maximum.outer(lows[:, axis], lows[:, axis])).clip(0)
        for axis in (0, 1)
    )
    shared = across * down
    votes = shared / (np.add.outer(shared.diagonal(), shared.diagonal()) - shared)
    return _product(votes / votes.sum(axis=1, keepdims=True), vectors)


def _product(left: Vectors, right: Vectors) -> Vectors:
    """On torch's threads. NumPy's own would go on spinning beside them and slow the image tower."""
    import torch

    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


@dataclass(frozen=True)
class Term:
    """One sentence or example. Its log-odds for a tile are `tile[column] @ weights + bias`."""

    column: VectorColumn
    weights: Vectors
    bias: float

    @classmethod
    def sentence(cls, embedding: Vectors) -> Term:
        extra = np.zeros(EXTRA_DIMENSIONS, np.float32)
        extra[:2] = -1, 10 * _COARSE_ALLOWANCE
        return cls("vector", _TEXT_GAIN * np.r_[embedding, extra], -_TEXT_GAIN * _TEXT_THRESHOLD)

    @classmethod
    def example(cls, embedding: Vectors) -> Term:
        return cls("embedding", _EXAMPLE_GAIN * embedding, -_EXAMPLE_GAIN * _EXAMPLE_THRESHOLD)

    def log_odds(self, tiles: dict[VectorColumn, Vectors]) -> Vectors:
        return np.einsum("nd,d->n", tiles[self.column], self.weights) + self.bias


@dataclass(frozen=True)
class Query:
    """The mean of the wanted terms, less a cost for each unwanted one. That cost never raises a score."""

    wanted: tuple[Term, ...]
    unwanted: tuple[Term, ...] = ()

    @property
    def columns(self) -> set[VectorColumn]:
        return {term.column for term in self.wanted + self.unwanted}

    def scores(self, tiles: dict[VectorColumn, Vectors]) -> NDArray[np.float64]:
        """From 0 to 1, for tiles given as their `columns`."""
        log_odds = np.mean([term.log_odds(tiles) for term in self.wanted], axis=0, dtype=float)
        for term in self.unwanted:
            log_odds -= _UNWANTED_COST * (term.log_odds(tiles) + _UNWANTED_ONSET).clip(0)
        return np.exp(-np.logaddexp(0, -log_odds))

    def directions(self) -> list[tuple[VectorColumn, Vectors]]:
        """Where the best tiles lie: along the wanted terms, or along those less the unwanted."""
        column: VectorColumn = "vector" if "vector" in self.columns else "embedding"
        width = max(len(term.weights) for term in self.wanted + self.unwanted)
        wanted, unwanted = (
            sum((np.pad(term.weights, (0, width - len(term.weights))) for term in terms), np.zeros(width, np.float32))
            for terms in (self.wanted, self.unwanted)
        )
        steers = [wanted, wanted - _UNWANTED_COST * len(self.wanted) * unwanted] if self.unwanted else [wanted]
        return [(column, steer / max(float(np.linalg.norm(steer)), 1e-6)) for steer in steers]
