"""A zero-shot model with the CLIP tower that it needs."""

from collections.abc import Callable

import torch
from torch import Tensor

from data_pipelines.imagery.stretch import Stretch
from geoformer.jobs.vision.clip import as_pictures, clip_of
from geoformer.jobs.vision.sources import stored_side
from geoformer.jobs.vision.surfaces import Legend
from geoformer.jobs.vision.tiles import TileModel
from geoformer.jobs.vision.zero_shot.model import ZeroShot, ZeroShotConfig
from geoformer.runtime.clip_towers import load_image_tower
from geoformer.runtime.hardware import choose_precision
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder


def embedder(config: ZeroShotConfig, device: torch.device, precision: str | None = None) -> Callable[[Tensor], Tensor]:
    """From colour chips to unit vectors on the CPU."""
    tower = load_image_tower(clip_of(config), device, choose_precision(device, precision))
    pictures = as_pictures(config.stretch and Stretch(*config.stretch))
    return lambda chips: tower(pictures(chips)).features[0].cpu()


def load_tile_model(folder: ModelFolder, device: torch.device, precision: str | None) -> TileModel:
    model = load_network(folder, ZeroShotConfig, ZeroShot)
    imagery, embed = model.config.imagery, embedder(model.config, device, precision)
    return TileModel(
        imagery,
        Legend("class", model.config.names),
        stored_side(imagery),
        lambda chips: model(embed(chips)).softmax(dim=1),
        device,
    )
