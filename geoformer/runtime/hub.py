"""Files of pretrained models."""

import hashlib
import os
import re
from pathlib import Path

from data_pipelines.errors import InputError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def download(repository: str, alternatives: tuple[str, ...], option: str = "--model") -> Path:
    """The first of the files that exists. A cached one is used without asking the hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    failures = []
    for file in alternatives:
        if isinstance(cached := try_to_load_from_cache(repository, file), str):
            return Path(cached)
    for file in alternatives:
        try:
            return Path(hf_hub_download(repository, file))
        except Exception as error:  # the hub passes on whatever its HTTP client raises
            failures.append(error)
    raise download_failed(repository, failures[0], option)


def download_failed(source: str, error: Exception, option: str = "--model") -> InputError:
    cause = str(error.__cause__ or error).strip().partition("\n")[0][:160]
    return InputError(
        f"{source}: the model download failed ({cause}); check the network, or pass {option} a local copy"
    )


def checksum(file: Path) -> str:
    """Half of its SHA-256. The hub's cache names each large file by that, which saves reading it."""
    if not re.fullmatch(r"[0-9a-f]{64}", digits := file.resolve().name):
        with file.open("rb") as opened:
            digits = hashlib.file_digest(opened, "sha256").hexdigest()
    return digits[:32]
