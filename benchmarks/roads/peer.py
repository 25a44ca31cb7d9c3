"""The usual pipeline: a ResNet-34 U-Net in its fastest format over sliding windows, skeletonisation and sknw.

python -m benchmarks.roads.peer IMAGE PROBABILITIES

No trained U-Net can be fetched, so an untrained one does the same work, and the graph is made from the stored
probabilities of a trained one.
"""

import sys
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import segmentation_models_pytorch as smp
import sknw
import torch
from skimage.morphology import skeletonize

from geoformer.runtime.hardware import DTYPES, float_precision
from geoformer.runtime.loading import speed_up

_MARGIN = 32
_DTYPE = DTYPES[float_precision(torch.device("cpu"))]


@cache
def unet() -> torch.nn.Module:
    """With its batch norms folded and channels last, as GeoFormer's is."""
    return speed_up(smp.Unet("resnet34", encoder_weights=None).eval(), torch.device("cpu"), _DTYPE)


@torch.inference_mode()
def graph(image: Path, probabilities: np.ndarray, window: int) -> object:
    """Windows are evened out to at most `window` pixels, so that none is wasted."""
    with rasterio.open(image) as scene:
        pixels = torch.from_numpy(scene.read())
    found = torch.empty(pixels.shape[1:])
    cuts = (np.array_split(np.arange(side), -(-side // window)) for side in found.shape)
    for rows, columns in product(*cuts):
        top, left = max(rows[0] - _MARGIN, 0), max(columns[0] - _MARGIN, 0)
        part = pixels[None, :, top : rows[-1] + _MARGIN, left : columns[-1] + _MARGIN].to(_DTYPE) / 255
        part = torch.nn.functional.pad(part, (0, -part.shape[3] % 32, 0, -part.shape[2] % 32))
        chances = unet()(part.contiguous(memory_format=torch.channels_last))[0, 0].sigmoid()
        inner = chances[rows[0] - top :, columns[0] - left :][: len(rows), : len(columns)]
        found[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] = inner
    return sknw.build_sknw(skeletonize(probabilities > 127), multi=True)


if __name__ == "__main__":
    with rasterio.open(sys.argv[2]) as stored:
        graph(Path(sys.argv[1]), stored.read(1), 768)
