"""Where, how large and when a picture is, as an optional part of its embedding."""

from collections.abc import Collection
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from geoformer.waves import on_sphere, waves

type Clue = Literal["place", "resolution", "date"]
_WAVES = 8


class Context(nn.Module):
    """Moves unit embeddings [B, D] by what the `clues` say. A clue that is unknown moves nothing."""

    def __init__(self, clues: Collection[Clue], width: int) -> None:
        super().__init__()
        axes = {"place": 3, "resolution": 1, "date": 3}
        self.moves = nn.ModuleDict({clue: nn.Linear(2 * _WAVES * axes[clue], width, bias=False) for clue in clues})
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, embeddings: Tensor, places: Tensor) -> Tensor:
        """`places` [B, 4] are longitude, latitude, side in metres and day of the era, or NaN."""
        years = places[:, 3] / 365.2425 - 2000
        season = 2 * torch.pi * years
        clues = {
            "place": waves(on_sphere(places[:, :2]), (0.002, 2), _WAVES),
            "resolution": waves(places[:, 2:3].log2(), (1, 32), _WAVES),
            "date": waves(torch.stack([season.cos(), season.sin(), years / 16], 1), (0.25, 4), _WAVES),
        }
        return normalize(embeddings + sum(move(clues[clue].nan_to_num()) for clue, move in self.moves.items()))
