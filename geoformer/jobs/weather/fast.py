"""The weather model in the fastest form for a device."""

import torch
from torch import nn

from data_pipelines.errors import InputError
from geoformer.jobs.weather.model import WeatherConfig, WeatherModel
from geoformer.nn.attention import WindowAttention
from geoformer.nn.block import Block
from geoformer.runtime.hardware import DTYPES, Precision, choose_device, choose_precision, float_precision
from geoformer.runtime.int8_blocks import quantise
from geoformer.runtime.loading import load_network, speed_up
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.workers import loaded_once

_NARROWEST_INT8 = 192  # below this width, coding the inputs takes what the products save


def load_model(folder: ModelFolder, device: str | None = None, precision: str | None = None) -> WeatherModel:
    """On the named device and in the named precision, or else the fastest."""
    if folder.card.task != "weather":
        raise InputError(f"{folder.path.name}: is a {folder.card.task} model, and not one for weather")
    return _loaded(folder, choose_device(device), precision)


@loaded_once
def _loaded(folder: ModelFolder, device: torch.device, precision: str | None) -> WeatherModel:
    model, chosen = (
        load_network(folder, WeatherConfig, WeatherModel),
        choose_precision(device, precision, bears_7_bits=True),
    )
    is_too_narrow = chosen == "int8" and not precision and max(model.config.widths) < _NARROWEST_INT8
    return sped_up(model, device, float_precision(device) if is_too_narrow else chosen)


def sped_up(model: WeatherModel, device: torch.device, precision: Precision) -> WeatherModel:
    """For inference only. States, statistics and coordinates stay in float32."""
    dtype = DTYPES[float_precision(device) if precision == "int8" else precision]
    speed_up(model.eval(), device, torch.float32)
    for module in list(model.modules()):
        if isinstance(module, WindowAttention):
            module.freeze()
        elif isinstance(module, Block) and precision == "int8":
            quantise(module, dtype)
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Conv2d | nn.LayerNorm):
            module.to(dtype)
    return model
