"""Finding, downloading and fingerprinting an OpenCLIP model."""

import hashlib
import logging
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from data_pipelines.errors import InputError
from geoformer.runtime.clip_configs import CONFIG, read_clip_config
from geoformer.runtime.hub import checksum, download, download_failed
from geoformer.runtime.model_files import WEIGHTS, ModelFolder, find_model
from geoformer.tokenizers.defaults import DEFAULT_ARCHITECTURE

TEMPLATES = ("a satellite photo of {}.", "an aerial photo of {}.", "{} seen from above.", "a google earth image of {}.")

_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClipFiles:
    """A model on this machine.

    Attributes:
        name: finds it again through `find_clip`.
        architecture: what `open_clip.create_model` takes.
        fingerprint: equal for equal weights and activation, wherever the file lies.
        preprocess: the mean and spread of pixels, if they are not the architecture's.
        tunings: the weights of alignment models that replace some of these, in order.
        context: what the last of those wants to know of each picture.
    """

    name: str
    architecture: str
    weights: Path
    fingerprint: str
    preprocess: dict[str, Any] = field(compare=False)
    tunings: tuple[Path, ...] = ()
    context: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine has its own cache of downloads."""
        return _found_again, (self.name, self.fingerprint)


@lru_cache(maxsize=2)
def _found_again(name: str, fingerprint: str) -> ClipFiles:
    if (files := find_clip(name)).fingerprint != fingerprint:
        raise InputError(f"{name}: a worker finds another model under that name")
    return files


def find_clip(name: str) -> ClipFiles:
    """From `ARCHITECTURE[:TAG]`, `[ARCHITECTURE:]CHECKPOINT`, a model's folder, or `[hf-hub:]OWNER/REPOSITORY`."""
    return _find(name, ())


def _find(name: str, tuned: tuple[str, ...]) -> ClipFiles:
    """`tuned` are the alignment models that led here, each naming the next as its base."""
    import open_clip

    path = Path(name.removeprefix("local-dir:")).expanduser()
    if find_model(path):
        return _from_alignment(path, tuned)
    if (path.parent / CONFIG).is_file() and path.is_file():
        return _from_folder(str(path.resolve()), path.parent, path)
    if path.is_dir():
        return _from_folder(str(path.resolve()), path)
    if path.is_file():
        named = [each for each in open_clip.list_models() if each.lower() in path.name.lower()]
        name = f"{max(named, key=len, default=DEFAULT_ARCHITECTURE)}:{path}"
        _log.warning("%s names no architecture of its own; taking it as --model %s", path, name)

    architecture, _, tag = name.partition(":")
    if architecture.replace("/", "-") in open_clip.list_models():
        return _from_architecture(architecture.replace("/", "-"), tag)
    if re.fullmatch(r"[\w-]+/[\w.-]+", repository := name.removeprefix("hf-hub:")) and not name.endswith(".pt"):
        config = download(repository, (CONFIG,))
        return _from_folder(f"hf-hub:{repository}", config.parent, download(repository, _WEIGHTS))
    raise InputError(f"{name}: not an OpenCLIP model name, a hub id, a checkpoint or a model folder")


def _from_alignment(path: Path, tuned: tuple[str, ...]) -> ClipFiles:
    folder = ModelFolder.open(path)
    architecture, name = folder.card.architecture, str(path.resolve() if path.is_dir() else path)
    if folder.card.task != "alignment":
        raise InputError(f"{path}: is a {folder.card.task} model, and only an alignment model stands for CLIP")
    if name in tuned:
        raise InputError(f"{path}: has replaced the model that it was tuned from")
    base, weights = _find(str(architecture.get("clip")), (*tuned, name)), folder.path / WEIGHTS
    if base.fingerprint != architecture.get("fingerprint"):
        raise InputError(f"{path}: was tuned from another model than {base.name} is now")
    fingerprint = hashlib.sha256((base.fingerprint + _fingerprint(weights, {})).encode()).hexdigest()[:32]
    tunings, context = (*base.tunings, weights), tuple(architecture.get("context", ()))
    return replace(base, name=name, fingerprint=fingerprint, tunings=tunings, context=context)


def _from_architecture(architecture: str, tag: str) -> ClipFiles:
    import open_clip

    tags = open_clip.list_pretrained_tags_by_model(architecture)
    tag = tag or ("openai" if "openai" in tags else next(iter(tags), ""))
    if source := open_clip.get_pretrained_cfg(architecture, tag):
        # Under the plain name these weights load without complaint and score worse.
        if source.get("quick_gelu") and f"{architecture}-quickgelu" in open_clip.list_models():
            architecture += "-quickgelu"
        repository, _, file = source.get("hf_hub", "").rpartition("/")
        weights = download(repository, (file,) if file else _WEIGHTS) if repository else _download_url(source["url"])
    elif (weights := Path(tag).expanduser().resolve()).is_file():
        tag = str(weights)
    else:
        raise InputError(f"{architecture}: {tag!r} is neither a checkpoint file nor one of {', '.join(tags)}")
    fingerprint = _fingerprint(weights, open_clip.get_model_config(architecture))
    return ClipFiles(f"{architecture}:{tag}", architecture, weights, fingerprint, source or {})


def _from_folder(name: str, folder: Path, weights: Path | None = None) -> ClipFiles:
    checkpoints = (
        file for suffix in ("safetensors", "bin", "pt", "pth") for file in sorted(folder.glob(f"*.{suffix}"))
    )
    if not (folder / CONFIG).is_file() or not (weights := weights or next(checkpoints, None)):
        raise InputError(f"{name}: a model folder needs {CONFIG} and a weights file")
    config = read_clip_config(folder)
    fingerprint = _fingerprint(weights, config["model_cfg"])
    return ClipFiles(name, f"local-dir:{folder}", weights, fingerprint, config.get("preprocess_cfg", {}))


def _download_url(url: str) -> Path:
    import open_clip

    try:
        return Path(open_clip.download_pretrained_from_url(url))
    except (OSError, RuntimeError) as error:
        raise download_failed(url, error) from error


def _fingerprint(weights: Path, config: dict[str, Any]) -> str:
    return checksum(weights) + ("-quickgelu" if config.get("quick_gelu") else "")
