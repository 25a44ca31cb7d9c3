"""Scores and the picture of a confusion matrix, whose rows are the truth. Matrices add across chips and scenes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def confusion(truth: ArrayLike, found: ArrayLike, classes: int) -> NDArray[np.int64]:
    pairs = np.asarray(truth, np.int64) * classes + np.asarray(found)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def always(answer: int, matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    """The matrix of giving one answer to the same examples."""
    return matrix.sum(axis=1)[:, None] * (np.arange(len(matrix)) == answer)


def class_scores(matrix: NDArray[np.int64], names: Sequence[str], measure: str = "f1") -> dict[str, float]:
    """Accuracy, and `f1` or `iou` for each class that was there or was answered, with their mean."""
    right, both = matrix.diagonal(), matrix.sum(axis=0) + matrix.sum(axis=1)
    scores = {
        f"{measure} {name}": float(2 * hits / total if measure == "f1" else hits / (total - hits))
        for name, hits, total in zip(names, right, both, strict=True)
        if total
    }
    return {
        "accuracy": float(right.sum() / matrix.sum()),
        f"mean_{measure}": float(np.mean([*scores.values()])),
    } | scores


def draw_confusion(axes: Axes, matrix: NDArray[np.int64], names: Sequence[str]) -> None:
    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(matrix).tolist():
        colour = "white" if shares[row, column] > 0.5 else "black"
        size = min(10, 150 / len(names))
        axes.text(column, row, f"{matrix[row, column]:,}", ha="center", va="center", color=colour, size=size)
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="answer", ylabel="truth", title=f"accuracy {matrix.trace() / matrix.sum():.1%}")
