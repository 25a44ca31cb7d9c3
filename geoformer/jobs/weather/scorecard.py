"""A forecast's scores as a table, as text and as a picture."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from data_pipelines.display import Shown
from geoformer.jobs.weather.metrics import METHODS, Tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EVERYWHERE = {"all": (-180.0, -90.0, 180.0, 90.0)}
_MOST_ROWS, _MOST_COLUMNS, _MOST_CURVES = 30, 12, 3

type Label = tuple[str, float | None, str, float]
"""A channel's variable, level and units as the user knows them, and how many of our units one of those is."""


@dataclass(frozen=True, eq=False)
class ForecastScores(Shown):
    """`table` has a row for each `variable`, `level`, `region`, `lead_hours` and `method`.

    Its columns `rmse`, `bias`, `crps` and `spread` are in `units`, `acc` has none, and `starts` counts the forecasts.
    """

    table: pd.DataFrame

    @classmethod
    def of(cls, tally: Tally, labels: Sequence[Label]) -> ForecastScores:
        names = pd.DataFrame(labels, columns=["variable", "level", "units", "scale"]).astype({"level": float})
        table = names.merge(pd.DataFrame(tally.rows()), left_index=True, right_on="channel")
        sizes = ["rmse", "bias", "crps", "spread"]
        table[sizes] = table[sizes].div(table["scale"], axis=0)
        return cls(table.drop(columns=["channel", "scale"]).reset_index(drop=True))

    def summary(self) -> dict[str, Any]:
        """Plain values, with None for NaN."""
        return {"scores": json.loads(self.table.to_json(orient="records", double_precision=15))}

    def by_field(self, region: str = "all") -> dict[str, pd.DataFrame]:
        """For each variable and level, the scores by lead, in columns of a measure and a method."""
        rows = self.table[self.table["region"] == region]
        return {
            f"{name}{'' if pd.isna(level) else f' {level:g} hPa'}": part.pivot(index="lead_hours", columns="method")
            for (name, level), part in rows.groupby(["variable", "level"], sort=False, dropna=False)
        }

    def __str__(self) -> str:
        return self.text(list(self.by_field()))

    def text(self, fields: Sequence[str]) -> str:
        """A table for each region and each of the `fields`. Its baselines are RMSEs."""
        parts = []
        for region in self.table["region"].unique():
            for name, scores in (each for each in self.by_field(region).items() if each[0] in fields):
                own = scores.xs("forecast", axis=1, level="method")
                shown = scores["rmse"].reindex(columns=METHODS).rename(columns={"forecast": "rmse"})
                shown = shown.join(own[["acc", "bias", "crps", "spread", "starts"]]).dropna(axis=1, how="all")
                text = (
                    shown.rename_axis("lead (h)")
                    .reset_index()
                    .to_string(index=False, float_format="{:.4g}".format, na_rep="")
                )
                parts.append(f"{name} ({own['units'].iloc[0]}), {region}\n{text}")
        return "\n\n".join(parts)

    def draw(self, figure: Figure) -> None:
        """The RMSE of the first fields by lead, over that of all as a change from each baseline's."""
        fields = self.by_field()
        names = [list(fields)[at] for at in _evenly(len(fields), _MOST_ROWS)]
        figure.set_size_inches(13, 5.2 + 0.33 * len(names))
        parts = figure.add_gridspec(2, 1, height_ratios=[3.6, 1.6 + 0.33 * len(names)])
        top, bottom = (figure.add_subfigure(parts[row]) for row in (0, 1))
        curves = [names[at] for at in _evenly(len(names), _MOST_CURVES)]
        for axes, name in zip(top.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
            for method, style in zip(METHODS, ("C0-", "C1--", "k:"), strict=True):
                if method in fields[name]["rmse"]:
                    axes.plot(fields[name]["rmse"][method], style, label=method, marker=".")
            axes.set(title=name, xlabel="lead (h)", ylabel=f"RMSE ({fields[name]['units'].iloc[0, 0]})", ylim=(0, None))
            axes.legend(frameon=False)
        leads = fields[names[0]].index[_evenly(len(fields[names[0]]), _MOST_COLUMNS)]
        errors = [fields[name]["rmse"].reindex(leads, columns=METHODS).astype(float) for name in names]
        for axes, baseline in zip(bottom.subplots(1, 2, sharey=True), METHODS[1:], strict=True):
            changes = np.array([100 * (each["forecast"] / each[baseline] - 1) for each in errors])
            axes.imshow(changes, cmap="RdBu_r", vmin=-100, vmax=100, aspect="auto")
            for (row, column), change in np.ndenumerate(changes):
                text = f"{change:+.0f}" if np.isfinite(change) else ""
                colour = "w" if abs(change) > 60 else "k"
                axes.text(column, row, text, ha="center", va="center", fontsize=9, color=colour)
            axes.set(title=f"RMSE beside {baseline} (%; blue is better)", xlabel="lead (h)")
            axes.set_xticks(range(len(leads)), [f"{lead:g}" for lead in leads])
            axes.set_yticks(range(len(names)), names)


def _evenly(count: int, most: int) -> np.ndarray:
    """At most so many numbers below `count`, at even intervals that end on the last."""
    return np.arange(count)[::-1][:: -(-count // most)][::-1]
