"""The result of `predict`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd

from data_pipelines.display import Shown


@dataclass(frozen=True)
class Prediction(Shown):
    """What was written to `path`.

    Attributes:
        shares: of each class among the pixels or tiles, for a model that gives one class.
        table: the rows, if a table was written.
        failures: a line for each input that was left out.
    """

    path: Path
    shares: dict[str, float] = field(default_factory=dict)
    table: gpd.GeoDataFrame | None = None
    failures: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    def summary(self) -> dict[str, Any]:
        rows = None if self.table is None else len(self.table)
        return {"path": str(self.path), "rows": rows, "shares": self.shares, "failures": self.failures}

    def __str__(self) -> str:
        what = "written" if self.table is None else f"{len(self.table):,} row{'s' * (len(self.table) != 1)}"
        return "\n".join([f"{self.path}: {what}", *(f"{share:>7.1%}  {name}" for name, share in self.shares.items())])
