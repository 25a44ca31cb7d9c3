"""The pictures that 8-bit layers are fitted on. Never the user's, so that no result depends on its company."""

from importlib import resources

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def calibration_tiles() -> Tensor:
    """uint8 [12, 3, 224, 224] of overhead imagery."""
    strip = np.array(Image.open(str(resources.files(__package__) / "calibration.jpg")))
    return torch.from_numpy(strip).unflatten(0, (-1, strip.shape[1])).permute(0, 3, 1, 2)
