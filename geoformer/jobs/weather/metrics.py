"""Area-weighted scores, kept as sums that add up over starts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.weather.grids import LatLonGrid, Values

type Box = tuple[float, float, float, float]

METHODS = ("forecast", "persistence", "climatology")


class Tally:
    """Scores by lead, method, channel and region. Regions are boxes of west, south, east and north."""

    def __init__(self, grid: LatLonGrid, regions: Mapping[str, Box]) -> None:
        self.regions = list(regions)
        self._weights = np.stack(
            [(grid.inside(*box) * grid.areas[:, None]).ravel() for box in regions.values()], axis=1
        )
        self._sums: dict[tuple[float, str], dict[str, Any]] = defaultdict(lambda: defaultdict(float))

    def add(
        self,
        lead: float,
        members: Values,
        truth: Values,
        start: Values | None,
        climate: Values | None,
        valid: NDArray[np.bool_],
    ) -> None:
        """`members` are [M, starts, C, H, W], and the others [starts, C, H, W]. Only `valid` cells are scored."""

        def total(values: Any) -> NDArray[np.float64]:
            return np.where(valid, values, 0).reshape(*valid.shape[:2], -1) @ self._weights

        area = total(1.0)
        seen = None if climate is None else truth - climate
        for method, fields in zip(METHODS, (members, start, climate), strict=True):
            if fields is None:
                continue
            errors = (fields - truth).reshape(-1, *truth.shape)
            error, count = errors.mean(axis=0), len(errors)
            sums = {"area": area, "starts": area > 0, "square": total(error**2), "error": total(error)}
            distance = np.abs(errors).mean(axis=0)
            if count > 1:
                # Half the mean distance between two members, from their order.
                ranks = (2 * np.arange(count, dtype=np.float32) + 1 - count) / count**2
                distance -= np.tensordot(ranks, np.sort(errors, axis=0), axes=1)
                sums["variance"] = total(errors.var(axis=0, ddof=1))
            sums["crps"] = total(distance)
            if seen is not None and method != "climatology":
                norms = np.sqrt(total((error + seen) ** 2) * total(seen**2))
                sums["acc"] = total((error + seen) * seen) / np.where(norms == 0, np.inf, norms)
            for name, values in sums.items():
                self._sums[lead, method][name] += values.sum(axis=0)

    def rows(self) -> Iterator[dict[str, Any]]:
        """`channel` is a number. A score that cannot be given is NaN."""
        for (lead, method), sums in self._sums.items():
            for channel, region in np.argwhere(sums["area"] > 0).tolist():
                of = defaultdict(lambda: np.nan, {name: values[channel, region] for name, values in sums.items()})
                yield {"channel": channel, "region": self.regions[region], "lead_hours": lead, "method": method} | {
                    "rmse": np.sqrt(of["square"] / of["area"]),
                    "acc": of["acc"] / of["starts"],
                    "bias": of["error"] / of["area"],
                    "crps": of["crps"] / of["area"],
                    "spread": np.sqrt(of["variance"] / of["area"]),
                    "starts": int(of["starts"]),
                }
