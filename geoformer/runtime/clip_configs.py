"""A CLIP folder's configuration, which OpenCLIP hands on to timm and transformers unchecked."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_pipelines.errors import InputError

CONFIG = "open_clip_config.json"
_TOKENIZER_CONFIGS = ("tokenizer_config.json", "config.json")
_CODE_KEYS = ("trust_remote_code", "auto_map")
_FILE_KEYS = ("checkpoint_path", "bpe_path", "pretrained_cfg", "pretrained_cfg_overlay")


def read_clip_config(folder: Path) -> dict[str, Any]:
    """It may describe layers, but name no code, file or repository: what those hold cannot be checked here."""
    config = _read(path := folder / CONFIG)
    if not isinstance(model := config.get("model_cfg"), dict) or not isinstance(model.get("vision_cfg"), dict):
        raise InputError(f"{path}: not an OpenCLIP configuration with a model_cfg and its vision_cfg")
    beside = [_read(folder / name) for name in _TOKENIZER_CONFIGS if (folder / name).is_file()]
    if any(key in _CODE_KEYS for key, _ in _settings([config, *beside])):
        raise InputError(f"{folder}: asks to run its own code, which GeoFormer never does")
    for key, value in _settings(model):
        if key in _FILE_KEYS or (isinstance(value, str) and not _is_harmless(key, value)):
            raise InputError(f"{path}: {key} points to something outside the folder, which GeoFormer never follows")
    return config


def _read(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: not a JSON configuration ({error})") from error


def _settings(root: Any) -> Iterator[tuple[str, Any]]:
    """Each value at any depth, with the key that it stands under."""
    pending = [("", root)]
    while pending:
        key, value = pending.pop()
        yield key, value
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(key, each) for each in value]


def _is_harmless(key: str, text: str) -> bool:
    if key == "hf_model_name":  # transformers offers to run the code of whatever repository or folder this names
        return text in _known_text_towers()
    # The tokenizer is read from the folder, whatever it is called.
    return key == "hf_tokenizer_name" or bool(re.fullmatch(r"(\w[\w.-]*)?", text))


def _known_text_towers() -> set[str]:
    import open_clip

    configs = list(map(open_clip.get_model_config, open_clip.list_models()))
    return {value for key, value in _settings(configs) if key == "hf_model_name"}
