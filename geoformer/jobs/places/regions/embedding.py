"""From units and their contents to embeddings."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.metrics import euclidean_distances

from data_pipelines.errors import InputError
from data_pipelines.geodesy import in_space
from data_pipelines.places.units import Units
from geoformer.jobs.places.regions.contents import Contents
from geoformer.jobs.places.regions.examples import RegionExamples
from geoformer.jobs.places.regions.model import RegionConfig, Regions
from geoformer.jobs.places.regions.sources import neighbourhoods
from geoformer.runtime.configs import Overrides, RawConfig, checked
from geoformer.runtime.tasks import Schedule
from geoformer.runtime.team import Team
from geoformer.tokenizers.ground import Frame
from geoformer.tokens import Kind

type Matrix = NDArray[np.float32]

DIMENSIONS = 128
_NEIGHBOURS_SHARE, _KINDS_SHARE, _PLACES_SHARE = 0.5, 0.5, 0.4
_LANDMARKS, _MOST_LIKENESSES = 256, 2**22  # very many units get fewer landmarks, to bound the memory
_SPREAD = 1.2  # a unit's usual distance from the mean, which suits a ridge penalty of 1
_SCHEDULE = {"epochs": 6, "steps": 100, "batch_size": 32, "learning_rate": 3e-3}


@dataclass(frozen=True)
class RegionSettings:
    model: RegionConfig = field(default_factory=RegionConfig)
    training: Schedule = field(default_factory=Schedule)

    @classmethod
    def of(cls, overrides: Overrides) -> RegionSettings:
        return checked(cls, RawConfig.read({"training": _SCHEDULE}, overrides).fields, "the settings")


@dataclass(frozen=True)
class Embedded:
    """`characters` say what kind of place each unit is, and `vectors` how much of everything it has too."""

    characters: Matrix
    vectors: Matrix
    counts: Matrix
    sources: tuple[str, ...]
    loss: float


def embed_units(
    units: Units,
    contents: list[Contents],
    settings: RegionSettings,
    checkpoint: Path,
    device: torch.device,
    progress: bool,
) -> Embedded:
    """With the weights of the epoch that fills in hidden contents best."""
    from geoformer.runtime.fitting import DivergedError, Fit  # slow to import

    if not contents or len(units) < 3:
        raise InputError("there must be three units or more, with something in them; choose smaller units")
    near = neighbourhoods(units)
    torch.manual_seed(settings.training.seed)
    examples = RegionExamples(units, [*contents, near], settings.model.tokens)
    frame = Frame.around(torch.tensor(units.middles))
    try:
        network = Regions(settings.model, [each.vocabulary() for each in examples.contents], frame)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"model: {error}") from None
    fit = Fit(network, examples, settings.training, checkpoint, Team(device), progress)
    try:
        fit.run()
    except DivergedError:
        raise InputError("training diverged; lower training.learning_rate") from None
    network.load_state_dict(fit.best)
    network.requires_grad_(False).eval().to(device)
    batches = ({name: values.to(device) for name, values in batch.items()} for batch in examples.whole())
    characters = _even(torch.cat([network(batch) for batch in batches]).cpu().numpy())

    loss = min(means["val_loss"] for means in fit.history)
    sources = tuple(dict.fromkeys(Path(each.name).name for each in contents))
    return Embedded(characters, *_with_amounts(characters, examples), sources, loss)


def _with_amounts(characters: Matrix, examples: RegionExamples) -> tuple[Matrix, Matrix]:
    """`vectors` and `counts`. The network works in shares, but what a linear model predicts grows with amounts."""
    *contents, near = examples.contents
    counted = [each for each in contents if each.kind != Kind.PATCH]
    counts = [_even(_reduced(amounts)) for each in counted for amounts in (each.amounts, each.amounts.sqrt())]
    scaled = [
        _even(np.c_[characters, np.ones(len(characters))] * size[:, None])
        for size in (examples.areas, *(each.totals for each in counted))
    ]
    own, weights = [characters, *scaled, *counts], near.amounts / near.totals[:, None]
    parts = np.hstack([*own, *(_NEIGHBOURS_SHARE * _even(weights @ each) for each in own)])
    # With these, an amount can count for more in one kind of unit, or in one part of town, than in another.
    sizes = [examples.areas, *(each.totals for each in counted if each.kind != Kind.TRIP)]
    kinds, places = _likeness(np.hstack(counts[1::2] or [characters]), 1), _likeness(in_space(*examples.middles.T), 0.3)
    local = [
        share * _even(np.hstack([_even(likeness * size[:, None]) for size in sizes]))
        for share, likeness in ((_KINDS_SHARE, kinds), (_PLACES_SHARE, places))
    ]
    parts = np.hstack([_even(parts), *local])
    vectors = PCA(min(DIMENSIONS, *parts.shape), random_state=0).fit_transform(parts)
    plain = np.hstack([_even(examples.areas[:, None]), *counts])
    return _SPREAD * _even(vectors), _SPREAD * _even(plain)


def _likeness(points: NDArray, reach: float) -> Matrix:
    """Features whose products fall by e over `reach` times the median distance of two `points` (Nystroem)."""
    count = min(_LANDMARKS, _MOST_LIKENESSES // len(points))
    landmarks = points[np.random.default_rng(0).permutation(len(points))[:count]]
    apart = pdist(landmarks)
    scale = reach * np.median(apart) or 1.0
    values, directions = np.linalg.eigh(np.exp(-squareform(apart) / scale))
    main = values > 1e-6
    nearness = np.exp(-euclidean_distances(points, landmarks) / scale)
    return (nearness @ (directions[:, main] / values[main] ** 0.5)).astype(np.float32)


def _even(values: NDArray) -> Matrix:
    """Centred, and with a mean square distance of 1 from the centre, unless all rows are alike."""
    centred = values - values.mean(axis=0)
    spread = np.sqrt(np.square(centred).sum(axis=1).mean())
    return (centred / spread if spread > 1e-3 * np.abs(values).max() else 0 * centred).astype(np.float32)


def _reduced(amounts: sparse.csr_array) -> Matrix:
    """Rare things count for more than their numbers, and very many columns become their main directions."""
    variance = amounts.power(2).mean(axis=0) - amounts.mean(axis=0) ** 2
    weighted = amounts * (variance.clip(0) + 1e-9 * amounts.max() ** 2) ** -0.375
    if min(amounts.shape) <= 2 * DIMENSIONS:
        return weighted.toarray()
    return TruncatedSVD(DIMENSIONS, random_state=0).fit_transform(weighted.tocsr())
