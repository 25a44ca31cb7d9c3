"""What each unit holds of one source."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse

from data_pipelines.geodesy import Floats
from geoformer.jobs.places.regions.model import Vocabulary
from geoformer.tokens import Kind


@dataclass(frozen=True)
class Contents:
    """`amounts` [units, things], and a row of `places` for each amount that it stores, in its order."""

    name: str
    kind: Kind
    amounts: sparse.csr_array
    places: Floats
    features: NDArray[np.float32]

    @classmethod
    def summed(
        cls, name: str, kind: Kind, entries: pd.DataFrame, units: int, features: NDArray[np.float32]
    ) -> Contents:
        """From rows of `unit, thing, amount, lon, lat`. Those with a unit of -1 lie outside."""
        inside = entries[(entries["unit"] >= 0) & (entries["amount"] > 0)]
        sums = inside.groupby(["unit", "thing"]).agg({"amount": "sum", "lon": "median", "lat": "median"}).reset_index()
        starts = np.searchsorted(sums["unit"], np.arange(units + 1))
        amounts = sparse.csr_array((sums["amount"], sums["thing"], starts), (units, len(features)), np.float32)
        return cls(name, kind, amounts, sums[["lon", "lat"]].to_numpy(), features)

    @property
    def totals(self) -> NDArray[np.float32]:
        return self.amounts.sum(axis=1)

    @property
    def key(self) -> int:
        """Equal for equal contents."""
        return zlib.crc32(b"".join(each.tobytes() for each in (self.amounts.data, self.amounts.indices, self.features)))

    def vocabulary(self) -> Vocabulary:
        """Features are centred and brought to one size, whatever made them."""
        features = self.features - self.features.mean(axis=0) * (len(self.features) > 1)
        features /= features.std() + 1e-6
        return Vocabulary(self.kind, torch.from_numpy(features).float(), float(self.totals[self.totals > 0].mean()))

    def largest(self, count: int) -> NDArray[np.intp]:
        """[units, at most `count`], which stored amounts are each unit's greatest, or -1."""
        starts, sizes = self.amounts.indptr[:-1], np.diff(self.amounts.indptr)
        order = np.lexsort([-self.amounts.data, np.repeat(np.arange(len(sizes)), sizes)])
        ranks = np.arange(min(count, sizes.max()))
        return np.where(ranks < sizes[:, None], order[(starts[:, None] + ranks).clip(max=len(order) - 1)], -1)
