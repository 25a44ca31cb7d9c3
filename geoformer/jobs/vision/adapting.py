"""The life of a network with an encoder: from pretrained weights, through the user's bands, to its fastest form."""

import os
import pickle
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from timm.models import load_state_dict
from timm.models.vision_transformer import checkpoint_filter_fn

from data_pipelines.errors import InputError, some_of
from data_pipelines.imagery.sensors import CENTRES, SENSORS, common_name
from data_pipelines.imagery.stacks import RGB
from geoformer.jobs.vision.encoder import EncoderConfig, Network
from geoformer.nn.low_rank import merge_low_rank
from geoformer.runtime import int8_timm
from geoformer.runtime.hardware import DTYPES, choose_precision, float_precision
from geoformer.runtime.int8_blocks import record_ranges
from geoformer.runtime.loading import channels_last, load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.tokenizers.vit import create_vit

_SHAPE = ("backbone", "weights", "weights_bands", "depth", "patch", "width", "blocks", "imagery")


def build[Kind: Network](kind: type[Kind], config: EncoderConfig, pretrained: bool = False) -> Kind:
    """`pretrained` takes the backbone's published weights, or those in the file `config.weights`."""
    if not (config.backbone and pretrained):
        return _with_room(kind(config))
    vit, bands = _own_weights(config) if config.weights else (create_vit(config.backbone, True), RGB)
    imagery = replace(config.imagery, bands=bands, wavelengths=tuple(map(CENTRES.get, bands)))
    network = kind(replace(config, imagery=imagery, weights=config.weights and Path(config.weights).name), vit)
    network.encoder.adopt_projection(vit.patch_embed.proj.weight, vit.patch_embed.proj.bias, imagery.wavelengths)
    return _with_room(network)


def _with_room[Kind: Network](network: Kind) -> Kind:
    if network.config.backbone:
        int8_timm.make_room_for_ranges(network.encoder.tower.blocks)
    return network


def _own_weights(config: Any) -> tuple[Any, tuple[str, ...]]:
    path = Path(os.path.expandvars(config.weights)).expanduser()
    try:
        weights = load_state_dict(str(path), weights_only=True)
        count = weights["patch_embed.proj.weight"].shape[1]
        vit = create_vit(config.backbone, False, count)
        missing = vit.load_state_dict(checkpoint_filter_fn(weights, vit), strict=False).missing_keys
    except (OSError, KeyError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise InputError(f"{path}: not the weights of a {config.backbone} ({str(error)[:120]})") from error
    if missing:
        raise InputError(f"{path}: lacks {some_of(missing, 3)}")
    usual = RGB if count == 3 else SENSORS["sentinel2"].stack(count) if count > 11 else ()
    bands = tuple(common_name(band, "sentinel2") or "other" for band in config.weights_bands or usual or ())
    if len(bands) != count:
        raise InputError(f"{path}: is for {count} bands; name them in model.weights_bands")
    return vit, bands


def load[Kind: Network](kind: type[Kind], config: type[EncoderConfig], folder: ModelFolder) -> Kind:
    return load_network(folder, config, lambda each: build(kind, each))


def started[Kind: Network](kind: type[Kind], source: Network, config: EncoderConfig) -> Kind:
    """A network with the encoder of `source`, and its head too if it is of the same kind."""
    if isinstance(source, kind):
        config = replace(source.config, tuning=config.tuning, rank=config.rank, backbone_rate=config.backbone_rate)
    network = build(kind, replace(config, **{name: getattr(source.config, name) for name in _SHAPE}))
    network.encoder.adopt(source.encoder)
    if isinstance(source, kind):
        network.head.load_state_dict(source.head.state_dict())
    return network


def tailored[Kind: Network](network: Kind, imagery: Any, **facts: Any) -> Kind:
    """Ready to train on `imagery`. The head is new unless the `facts` and bands are those it was made for."""
    old = network.config
    is_alike = (old.imagery.bands, old.imagery.is_picture) == (imagery.bands, imagery.is_picture)
    if old.imagery.chip and is_alike and 0.1 < imagery.level / old.imagery.level < 10:
        imagery = replace(imagery, mean=old.imagery.mean, spread=old.imagery.spread)  # which its weights are used to
    new = build(type(network), replace(old, imagery=imagery, **facts))
    new.encoder.adopt(network.encoder)
    if old.imagery.bands == imagery.bands and all(getattr(old, name) == fact for name, fact in facts.items()):
        new.head.load_state_dict(network.head.state_dict())
    new.encoder.tune()
    return new


def finish[Sample](network: Network, run: Callable[[Sample], object], sample: Sample) -> None:
    """The ranges of 8-bit layers are stored, so that a result depends on its own pixels alone."""
    merge_low_rank(network)
    with record_ranges(network.cpu()):
        run(sample)


def sped_up[Kind: Network](network: Kind, device: torch.device, precision: str | None) -> Kind:
    """For inference only, in the named precision or else the fastest that changes next to no answer."""
    chosen = choose_precision(device, precision or (None if network.bears_int8 else float_precision(device)), True)
    dtype = DTYPES[float_precision(device) if chosen == "int8" else chosen]
    channels_last(network).eval().requires_grad_(False).to(device)
    blocks = network.encoder.tower.blocks
    if chosen == "int8" and network.config.backbone and all(map(int8_timm.suits_int8, blocks)):
        for block in blocks:
            int8_timm.quantise(block, dtype)
    elif dtype != torch.float32:
        blocks.forward = torch.autocast(device.type, dtype)(blocks.forward)  # type: ignore[method-assign]
    return network
