"""The finder in the fastest form for a device."""

import torch

from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder
from geoformer.runtime.calibration import calibration_tiles
from geoformer.runtime.hardware import DTYPES, Precision, float_precision
from geoformer.runtime.int8_resnet import Int8ResNet, is_basic_resnet
from geoformer.runtime.loading import load_network, speed_up
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.workers import loaded_once


@loaded_once
def load_finder(folder: ModelFolder, device: torch.device, precision: Precision) -> RoadFinder:
    """In int8 only the backbone is, and only if it is a ResNet."""
    model = speed_up(load_network(folder, FinderConfig, RoadFinder), device, torch.float32)
    dtype = DTYPES[float_precision(device) if precision == "int8" else precision]
    if precision == "int8" and is_basic_resnet(model.tokenizer.backbone):
        tiles = calibration_tiles()[..., ::2, ::2]
        samples = model.normalised(tiles, torch.ones_like(tiles[:, 0]))
        model.tokenizer.backbone = Int8ResNet(model.tokenizer.backbone, samples, dtype)
    return model.to(dtype)
