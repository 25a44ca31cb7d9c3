"""Who was at which venue, and when."""

import numpy as np
import pandas as pd

from data_pipelines.errors import InputError
from data_pipelines.labels.splits import SPELLINGS
from data_pipelines.places.drops import Drops
from data_pipelines.places.locations import read_locations
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source, Sources, each_source, name_of


def read_checkins(
    sources: Sources,
    venues: Source | None = None,
    options: TableOptions | None = None,
    known: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """`user, venue, time, lon, lat, trip, split` by user and time. The last two are empty unless the file has them.

    Positions come from the check-ins themselves, or else from the file `venues`, or else from `known` ones by id.
    """
    options, drops = options or TableOptions(), Drops(name_of(sources))
    rows = pd.concat(
        [_read(each, venues is None and known is None, options) for each in each_source(sources)], ignore_index=True
    )
    for places in (None if venues is None else read_locations(venues, "venue", options), known):
        if places is not None:
            rows = rows.fillna(rows[["venue"]].join(places, on="venue")[["lon", "lat"]])
    rows = drops.without(rows, (rows["user"] == "") | (rows["venue"] == ""), "check-ins with no user or venue")
    rows = drops.without(rows, rows["time"].isna(), "check-ins with no time")
    rows = drops.without(rows, rows["lon"].isna(), "check-ins with no position")
    rows = drops.without(rows, rows.duplicated(["user", "venue", "time"]), "repeated check-ins")
    return drops.finish(rows.sort_values(["user", "time"], kind="stable", ignore_index=True))


def _read(source: Source, needs_places: bool, options: TableOptions) -> pd.DataFrame:
    records = Records.open(source, ("user", "venue"), options)
    rows = pd.DataFrame({"user": records.texts("user"), "venue": records.texts("venue"), "time": records.times()})
    if needs_places and not (records.has_places or options.columns.keys() & {"lon", "lat"}):
        raise InputError(f"{records.table.name}: has no positions; give a file of venues with their lon and lat")
    rows["lon"], rows["lat"] = records.places() if needs_places or records.has_places else (np.nan, np.nan)
    splits = records.texts("split", is_needed=False).str.lower()
    if records.find("split") and len(bad := splits[~splits.isin(SPELLINGS)]):
        raise InputError(f"{records.table.name}: the split in line {bad.index[0]} is not train, val or test")
    return rows.assign(trip=records.texts("trip", is_needed=False), split=splits.replace(SPELLINGS))
