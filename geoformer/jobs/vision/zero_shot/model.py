"""Class scores from CLIP embeddings, corrected by what unlabelled tiles and the expected class shares say."""

from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor, nn

from geoformer.jobs.vision.encoder import Imagery
from geoformer.tokenizers.defaults import DEFAULT_MODEL

_CLIP_GAIN = 100
_ROUNDS, _SHARPNESS, _RIDGE, _NAMES_WEIGHT = 30, 5.0, 0.003, 0.3
_LEAST_TILES_A_CLASS = 30


@dataclass(frozen=True)
class ZeroShotConfig:
    """`classes` are names, or a phrase for each name. The rest from `fingerprint` on comes from `clip` and the data."""

    classes: dict[str, str] | list[str]
    shares: dict[str, float] | Literal["equal"] | None = None
    refine: bool = True
    clip: str = DEFAULT_MODEL
    fingerprint: str = ""
    width: int = 0
    imagery: Imagery = field(default_factory=Imagery)
    stretch: tuple[tuple[float, ...], float] | None = None

    @property
    def names(self) -> list[str]:
        return list(self.classes)


class ZeroShot(nn.Module):
    """Logits are `embeddings @ weights.T + bias`. `texts` alone give the raw ones, and with `offsets` the corrected."""

    texts: Tensor
    offsets: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self, config: ZeroShotConfig) -> None:
        super().__init__()
        names, shares = config.names, config.shares
        if len({*names}) < max(len(names), 2):
            raise ValueError("classes must be two or more different names")
        if isinstance(shares, dict) and ({*shares} != {*names} or min(shares.values()) <= 0):
            raise ValueError(f"shares needs a number above 0 for each of {', '.join(names)}")
        self.config = config
        for name, shape in (("texts", [config.width]), ("offsets", []), ("weights", [config.width]), ("bias", [])):
            self.register_buffer(name, torch.zeros(len(names), *shape))

    def forward(self, embeddings: Tensor) -> Tensor:
        return embeddings @ self.weights.T + self.bias

    def fit(self, texts: Tensor, embeddings: Tensor) -> None:
        """From the unit vectors of the classes' phrases and of unlabelled tiles."""
        self.texts, self.weights = _CLIP_GAIN * texts, _CLIP_GAIN * texts
        if not (given := self.config.shares):
            return
        shares = torch.tensor([1.0 if given == "equal" else given[name] for name in self.config.names])
        shares /= shares.sum()
        self.offsets = offsets_for(embeddings @ self.texts.T, shares)
        self.bias = self.offsets.clone()
        if self.config.refine and len(embeddings) >= _LEAST_TILES_A_CLASS * len(shares):
            self._refine(embeddings, shares)

    def _refine(self, embeddings: Tensor, shares: Tensor) -> None:
        """Each class moves to where its own tiles lie, as in linear discriminant analysis, and is balanced again."""
        centred, covariance = embeddings - embeddings.mean(dim=0), embeddings.T.cov()
        whitening = torch.linalg.inv(covariance + (_RIDGE * covariance.trace() + 1e-8) * torch.eye(len(covariance)))
        for _ in range(_ROUNDS):
            chances = self(embeddings).softmax(dim=1)
            directions = chances.T @ centred / chances.sum(dim=0)[:, None] @ whitening
            directions *= _SHARPNESS / (centred @ directions.T).std().clamp(min=1e-8)
            self.weights = directions + _NAMES_WEIGHT * self.texts
            self.bias = offsets_for(embeddings @ self.weights.T, shares)


def offsets_for(logits: Tensor, shares: Tensor) -> Tensor:
    """One for each class, with which the mean probabilities over `logits` [N, classes] are `shares` (Sinkhorn)."""
    offsets, wanted = -logits.mean(dim=0), (shares * len(logits)).log()
    for _ in range(200):
        offsets = offsets + wanted - (logits + offsets).log_softmax(dim=1).logsumexp(dim=0)
    return offsets
