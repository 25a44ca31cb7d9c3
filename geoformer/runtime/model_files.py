"""Model folders: weights as safetensors and a card as JSON, so that opening one runs no code."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from geoformer.runtime.configs import checked

FORMAT = 1
CARD, WEIGHTS, CURVES = "model.json", "weights.safetensors", "curves.png"
_BUNDLED = Path(__file__).parents[1] / "models"


@dataclass(frozen=True)
class Card:
    """What a model is, what it learnt from, its validation `scores`, and each epoch's losses in `history`."""

    task: str
    architecture: dict[str, Any]
    data: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    credit: str = ""
    format: int = FORMAT

    def digest(self) -> bytes:
        return hashlib.sha256(repr(self).encode()).digest()

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class ModelFolder:
    """Two are equal if they are the same folder with the same `version`, which changes when any of its files does."""

    path: Path
    card: Card = field(compare=False)
    version: str

    @classmethod
    def open(cls, model: StrPath) -> ModelFolder:
        """A folder, or else the name of a bundled model."""
        if not (path := find_model(model)):
            names = ", ".join(sorted(card.parent.name for card in _BUNDLED.glob(f"*/{CARD}")))
            raise InputError(f"{model}: neither a folder with a {CARD} nor a bundled model ({names})")
        try:
            fields = json.loads((path / CARD).read_bytes())
            is_newer = fields["format"] > FORMAT
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path / CARD}: not a GeoFormer model card") from error
        if is_newer:
            raise InputError(f"{model}: was made by a newer GeoFormer (model format {fields['format']}); upgrade")
        version = str([(file, file.stat().st_mtime_ns) for file in sorted(path.resolve().iterdir())])
        return cls(path, checked(Card, fields, str(path / CARD)), version)

    @classmethod
    def bundled(cls, name: str) -> ModelFolder:
        """Whatever the current folder holds under that name."""
        return cls.open(_BUNDLED / name)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine opens its own copy of a bundled model, and any other at the same path."""
        place = self.path.name if self.path.parent == _BUNDLED else self.path.resolve()
        return _opened_again, (place, self.card.digest())


def _opened_again(place: StrPath, card_digest: bytes) -> ModelFolder:
    folder = ModelFolder.open(_BUNDLED / place)
    if folder.card.digest() != card_digest:
        raise InputError(f"{place}: a worker finds another model there")
    return folder


def find_model(model: StrPath) -> Path | None:
    return next((path for path in (Path(model), _BUNDLED / model) if (path / CARD).is_file()), None)


def check_model_output(path: Path, overwrite: bool) -> None:
    """Only a model and nothing else is ever replaced."""
    if path.is_file() or (path.is_dir() and {file.name for file in path.iterdir()} - {CARD, WEIGHTS, CURVES}):
        raise InputError(f"{path}: exists and holds something other than a model; choose another name")
    if path.is_dir() and any(path.iterdir()) and not overwrite:
        raise InputError(f"{path}: already exists; pass --overwrite to replace it")
