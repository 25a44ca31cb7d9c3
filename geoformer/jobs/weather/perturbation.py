"""The noise that makes an ensemble out of one state."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from geoformer.jobs.weather.domain import Domain

_DEGREES = 10.0  # between independent values


@dataclass(frozen=True)
class Perturbation:
    """Smooth noise, as a `size` of the anomalies in its row. Member 0 has none, and the others have opposite pairs."""

    size: float
    seed: int

    def added(self, state: Tensor, domain: Domain, start: np.datetime64, member: int) -> Tensor:
        """To `state` [history, C, H, W]. A variable's levels move together, and so do the times."""
        if not member:
            return state
        random = np.random.default_rng([self.seed, int(start.astype(int)) % 2**63, (member + 1) // 2])
        reach = state[-1].square().mean(dim=-1, keepdim=True).sqrt()
        return state + (-1) ** member * self.size * reach * _noise(domain, random).to(state.device)


def _noise(domain: Domain, random: np.random.Generator) -> Tensor:
    """[1, C, H, W]. A global grid gets the middle one of three laps, which has no seam."""
    lattice, names = domain.lattice, [each.name for each in domain.maps]
    counts = [2 + round(np.ptp(each) / _DEGREES) for each in (lattice.latitudes, lattice.longitudes)]
    knots = random.standard_normal((1, len(names), *counts), np.float32)[:, [names.index(name) for name in names]]
    laps = 3 if lattice.periodic else 1
    size = len(lattice.latitudes), laps * len(lattice.longitudes)
    return F.interpolate(torch.from_numpy(np.tile(knots, laps)), size, mode="bicubic").chunk(laps, dim=-1)[laps // 2]
