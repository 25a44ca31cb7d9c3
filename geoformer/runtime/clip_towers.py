"""Loading each OpenCLIP tower in its fastest form."""

import functools
import logging
import pickle
from collections.abc import Callable
from typing import Any

import open_clip
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from data_pipelines.errors import InputError
from geoformer.nn.context import Context
from geoformer.runtime.allowance import Allowance
from geoformer.runtime.calibration import calibration_tiles
from geoformer.runtime.clip_files import ClipFiles
from geoformer.runtime.hardware import DTYPES, Precision, float_precision
from geoformer.runtime.int8_vit import Int8Vit, is_plain_vit
from geoformer.tokenizers.clip import ImageTokenizer, Normalised, TextTokenizer, resize

_CPU = torch.device("cpu")
_LEAST_INT8_COSINE = 0.99
_log = logging.getLogger(__name__)


def load_text_tower(files: ClipFiles) -> TextTokenizer:
    """On the CPU, where a few sentences take less time than starting a GPU would."""
    clip = load_clip(files)
    del clip.visual
    try:
        vocabulary = open_clip.get_tokenizer(files.architecture)
    except ImportError as error:
        raise _needs_transformers(files) from error
    except OSError as error:
        raise InputError(f"{files.name}: its vocabulary could not be downloaded ({str(error)[:160]})") from error
    return TextTokenizer(clip.to(DTYPES[float_precision(_CPU)]), vocabulary)


def load_image_tower(files: ClipFiles, device: torch.device, precision: Precision) -> ImageTokenizer:
    """A model that int8 does not suit runs in the fastest floating-point format instead."""
    visual = load_clip(files).visual.float()
    settings = visual.preprocess_cfg | files.preprocess
    mean, std = (255 * torch.tensor(settings[key]).view(3, 1, 1) for key in ("mean", "std"))
    size = (visual.image_size,) * 2 if isinstance(visual.image_size, int) else tuple(visual.image_size)
    tower = Normalised(visual, mean, std)
    if precision == "int8":
        if is_plain_vit(visual) and (fast := _quantised(tower, size)):
            return ImageTokenizer(fast, size)
        precision = float_precision(device)
        _log.info("%s does not suit int8 and runs in %s", files.name, precision)
    return ImageTokenizer(tower.to(device, DTYPES[precision]), size)


def load_context(files: ClipFiles) -> Context:
    """For a model with a `context`."""
    weights = {
        name.removeprefix("context."): each
        for name, each in load_file(files.tunings[-1]).items()
        if name.startswith("context.")
    }
    context = Context(files.context, len(next(iter(weights.values()))))
    context.load_state_dict(weights)
    return context.requires_grad_(False)


def is_plain_clip(clip: Any) -> bool:
    """Whether both towers can be run a block at a time."""
    return is_plain_vit(clip.visual) and isinstance(getattr(clip, "text_projection", None), Tensor)


def _quantised(tower: Normalised, size: tuple[int, int]) -> nn.Module | None:
    samples = resize(calibration_tiles().contiguous().unbind(), size)
    fast = Int8Vit(tower.visual, tower.mean, tower.std, samples, DTYPES[float_precision(_CPU)])
    unseen = samples[:2].flip(-1)
    return fast if torch.cosine_similarity(fast(unseen), tower(unseen)).mean() >= _LEAST_INT8_COSINE else None


class _SkipInitialisation(TorchFunctionMode):
    """Random weights take longer to draw than the real ones take to load."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("uniform_", "normal_", "kaiming_uniform_", "trunc_normal_"):
            tensor: Tensor = args[0] if args else kwargs["tensor"]
            return tensor
        return func(*args, **(kwargs or {}))


def load_clip(files: ClipFiles) -> Any:
    """The whole model, with its weights mapped from the file and so read only when used."""
    logging.getLogger("open_clip").setLevel(logging.ERROR)  # it warns that it has loaded no weights
    try:
        with Allowance(files.weights, 8), _SkipInitialisation(), torch.random.fork_rng(devices=[]):
            clip = open_clip.create_model(files.architecture, load_weights=False, pretrained_text=False)
        clip.load_state_dict = functools.partial(clip.load_state_dict, assign=True)
        open_clip.load_checkpoint(clip, str(files.weights), weights_only=True)
        for tuning in files.tunings:
            clip.load_state_dict(load_file(tuning), strict=False)
        del clip.load_state_dict
    except pickle.UnpicklingError:
        raise InputError(f"{files.weights}: is damaged or holds more than weights, and code is never loaded") from None
    except ImportError as error:
        raise _needs_transformers(files) from error
    except (RuntimeError, SafetensorError, EOFError, OSError, AssertionError) as error:
        raise InputError(
            f"{files.weights}: is damaged, or not a checkpoint of {files.architecture}; "
            f"name its architecture as --model ARCHITECTURE:FILE ({str(error)[:120]})"
        ) from error
    return clip.eval().requires_grad_(False)


def _needs_transformers(files: ClipFiles) -> InputError:
    return InputError(f"{files.name}: its text tower needs another package: pip install transformers")
