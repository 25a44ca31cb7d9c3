"""CLIP as a part of a model that is stored without it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from data_pipelines.errors import InputError
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.labels.chips import Chips
from geoformer.jobs.vision.sources import sample_of
from geoformer.runtime.clip_files import ClipFiles, find_clip


def clip_of(config: Any) -> ClipFiles:
    """The model that `config.clip` names, which must be the one that was trained with."""
    files = find_clip(config.clip)
    if config.fingerprint not in ("", files.fingerprint):
        raise InputError(f"{config.clip}: is no longer the CLIP model that this one was trained with")
    return files


def stretch_of(chips: Chips) -> Stretch | None:
    """One for all the chips, so that their colours stay comparable. None for pictures."""
    if chips.stack.is_picture:
        return None
    samples = sample_of(chips)
    samples = samples[:, np.isfinite(samples).all(axis=0)]
    return Stretch.fit(samples, is_reflectance=0 < np.median(samples) < 1)


def as_pictures(stretch: Stretch | None) -> Callable[[Tensor], list[Tensor]]:
    """What turns colour chips [B, 3, H, W] into the 8-bit pictures that CLIP takes."""

    def pictures(chips: Tensor) -> list[Tensor]:
        return [torch.from_numpy(stretch.apply(each.nan_to_num().numpy())) if stretch else each for each in chips.cpu()]

    return pictures


def words_of(name: str) -> str:
    """`annual crop` for AnnualCrop or annual_crop."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
