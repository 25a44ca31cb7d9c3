"""Running the model over any extent in overlapping windows that fade into one another, so that no seam shows."""

import math
from collections.abc import Sequence
from itertools import batched, product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_pipelines.grid import Box, hull, slices
from geoformer.jobs.vision.segmentation.model import Segmenter

_OVERLAP = 1 / 8
_BATCH, _BATCH_ON_CPU = 64, 2


def blank(like: NDArray, shape: tuple[int, int]) -> NDArray:
    """No data, as `read_stack` gives it."""
    return np.full((*like.shape[:2], *shape), 0 if like.dtype == np.uint8 else np.nan, like.dtype)


def years_of(years: list[float] | None, dates: int, is_dated: bool) -> Tensor:
    """The time coordinate: real for a model that learnt from real dates, and else one step for each date."""
    return torch.tensor(years if is_dated else range(dates), dtype=torch.float32)


def window_groups(width: int, height: int, side: int, most: int) -> list[list[Box]]:
    """Windows that cover a grid, in groups of at most `most` by `most` neighbours."""
    step = side - round(side * _OVERLAP)
    lefts, tops = (
        batched(np.linspace(0, room, 1 + math.ceil(room / step)).round().astype(int).tolist(), most, strict=False)
        for room in (max(0, width - side), max(0, height - side))
    )
    return [[(left, top, left + side, top + side) for top, left in product(*each)] for each in product(tops, lefts)]


def weighted_chances(
    model: Segmenter, pixels: NDArray, valid: NDArray[np.bool_], years: Tensor, windows: Sequence[Box]
) -> Tensor:
    """The sum [classes, H, W] of the windows' faded probabilities, over their hull, which `pixels` show.

    Such sums add where groups overlap; divided by their total over the classes, they are probabilities.
    """
    whole, side, device = hull(windows), model.encoder.size, model.head.time.weight.device
    ramp = (torch.arange(side).minimum(torch.arange(side).flip(0)) + 1).div(side * _OVERLAP + 1).clamp(max=1)
    fade, source = (ramp[:, None] * ramp).to(device), torch.from_numpy(pixels).to(device)
    total = torch.zeros(len(model.config.names), *valid.shape, device=device)
    places = [place for box in windows if valid[place := slices(box, whole)].any()]
    for batch in batched(places, _BATCH_ON_CPU if device.type == "cpu" else _BATCH, strict=False):
        logits = model(torch.stack([source[..., *place] for place in batch]), years.to(device).expand(len(batch), -1))
        for place, chances in zip(batch, logits.softmax(dim=1), strict=True):
            total[:, *place].addcmul_(chances, fade)
    return total.cpu() * torch.from_numpy(valid)
