"""From a model folder to a network, and from that to its fastest form."""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import pairwise

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from data_pipelines.errors import InputError
from geoformer.runtime.allowance import Allowance
from geoformer.runtime.configs import checked
from geoformer.runtime.model_files import CARD, WEIGHTS, ModelFolder

_MOST_GROWTH = 64  # a backbone is built whole, though as little as one of its blocks may be kept


def load_network[Config, Network: nn.Module](
    folder: ModelFolder, config: type[Config], build: Callable[[Config], Network]
) -> Network:
    """In float32 on the CPU, ready to evaluate."""
    architecture = checked(config, folder.card.architecture, str(folder.path / CARD))
    weights = folder.path / WEIGHTS
    try:
        # An alignment model has the sizes of the CLIP that it tunes, and its card gives none.
        with nullcontext() if folder.card.task == "alignment" else Allowance(weights, _MOST_GROWTH):
            network = build(architecture)
        network.load_state_dict(load_file(weights))
    except (ValueError, RuntimeError, ArithmeticError, TypeError, SafetensorError) as error:
        raise InputError(f"{folder.path}: a damaged model ({str(error)[:200]})") from error
    return network.eval()


def speed_up[Network: nn.Module](network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """For inference only. Each batch norm that is declared right after a convolution is folded into it."""
    for module in list(network.modules()):
        for (first, convolution), (second, norm) in pairwise(list(module.named_children())):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(module, first, fuse_conv_bn_eval(convolution, norm))
                setattr(module, second, nn.Identity())
    return channels_last(network).requires_grad_(False).to(device, dtype)


def channels_last[Network: nn.Module](network: Network) -> Network:
    """With the weights of its convolutions in the order that is fast on both CPUs and GPUs."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)
    return network
