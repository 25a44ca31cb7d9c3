"""Each verb's result as text for people and as JSON for programs."""

import json
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

from data_pipelines.display import counted


def as_json(verb: str, result: Any) -> str:
    """One object."""
    if verb == "search":
        fields = _hits_fields(result)
    elif verb == "locate":
        fields = {"boxes": _rows(result), "failures": result.attrs["failures"]}
    elif verb == "similar":
        fields = {"similar": _rows(result)}
    elif verb == "demo":
        fields = {query: _hits_fields(hits) | hits.attrs for query, hits in result.items()}
    elif verb == "roads":
        fields = result.summary() | {"failures": result.failures}
    elif verb == "evaluate":
        fields = result
    elif verb == "forecast":
        fields = _forecast_fields(result)
    elif hasattr(result, "summary"):
        fields = result.summary()
    else:
        fields = {"tiles": result} if verb == "export" else asdict(result)
    return json.dumps(fields, indent=2, default=str)


def as_text(verb: str, result: Any) -> str:
    """A few lines."""
    if verb == "search":
        return _hits_table(result)
    if verb == "locate":
        table = result.drop(columns="geometry").dropna(axis="columns", how="all").round({"score": 3})
        return table.assign(scene=[PurePosixPath(name).name for name in table["scene"]]).to_string(index=False)
    if verb == "similar":
        return result.drop(columns="geometry").iloc[:, :8].to_string(index=False)
    if verb == "demo":
        searches = [f"{query}: see {hits.attrs['plot']}\n{_hits_table(hits)}" for query, hits in result.items()]
        storm = result.storm.text(["msl"])
        return "\n\n".join(
            [
                *searches,
                f"the roads of a park: see {result.folder / 'roads.gpkg'}\n{result.roads}",
                f"a storm in January 1996: see {result.folder / 'storm.png'}\n{storm}",
                f"All of it on a map: open {result.page} in a browser.",
            ]
        )
    if verb == "forecast":
        return _forecast_summary(_forecast_fields(result))
    if verb == "evaluate":
        return _scores_table(result)
    return f"{counted(result, 'tile')} written" if verb == "export" else str(result)


def _hits_fields(hits: Any) -> dict[str, Any]:
    return {"match": bool(hits["match"].any()), "hits": _rows(hits)}


def _rows(table: Any) -> list[dict[str, Any]]:
    return json.loads(table.drop(columns="geometry").to_json(orient="records", date_format="iso"))


def _hits_table(hits: Any) -> str:
    if hits.empty:
        return "No match."
    lines = [] if hits["match"].any() else ["No match: nothing in the index fits this query well. These come closest."]
    lines.append(f"{'rank':>4}  score  match  {'lon':>11}  {'lat':>10}  {'size':>8}  scene")
    lines += [
        f"{hit.rank:>4}  {hit.score:.3f}  {'yes' if hit.match else 'no':<5}  {hit.lon:>11.6f}  {hit.lat:>10.6f}  "
        f"{hit.size:>6,.0f} m  {PurePosixPath(hit.scene).name}"
        + (f" ({hit.date})" if isinstance(hit.date, str) else "")
        + (f"\n{'':6}{hit.evidence}" if getattr(hit, "evidence", "") else "")
        for hit in hits.itertuples()
    ]
    return "\n".join(lines)


def _scores_table(scores: dict[str, dict[str, float]]) -> str:
    """A row for each method, or for each measure if those are more."""
    measures = dict.fromkeys(name for row in scores.values() for name in row)
    table = [["", *measures]]
    table += [
        [method, *(f"{row[name]:.4g}" if name in row else "" for name in measures)] for method, row in scores.items()
    ]
    rows = list(zip(*table, strict=True)) if len(measures) > len(scores) else table
    width = max(len(row[0]) for row in rows)
    step = max(13, *(len(cell) + 2 for cell in rows[0][1:]))
    return "\n".join(f"{name:<{width}}{''.join(f'{cell:>{step}}' for cell in cells)}" for name, *cells in rows)


def _forecast_fields(forecast: Any) -> dict[str, Any]:
    return {
        "path": forecast.encoding.get("source"),
        "variables": list(forecast.data_vars),
        "init_times": forecast["init_time"].dt.strftime("%Y-%m-%dT%H:%M").values.tolist(),
        "lead_hours": forecast["lead_time"].values.astype("timedelta64[h]").astype(int).tolist(),
        "members": forecast.sizes.get("member", 1),
    }


def _forecast_summary(facts: dict[str, Any]) -> str:
    starts, leads = facts["init_times"], facts["lead_hours"]
    origin = starts[0] if len(starts) == 1 else f"{len(starts):,} starts, {starts[0]} to {starts[-1]}"
    members = f", {facts['members']} members" if facts["members"] > 1 else ""
    return (
        f"{facts['path'] or 'Not saved (pass -o)'}: {', '.join(facts['variables'])} from {origin}; "
        f"{counted(len(leads), 'lead')} to {leads[-1]:,} h{members}"
    )
