"""Where venues or sensors are."""

import pandas as pd

from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source


def read_locations(source: Source, role: str, options: TableOptions) -> pd.DataFrame:
    """`lon, lat` by the id in the column of `role`, or else in `id`. The first position of each id counts."""
    records = Records.open(source, (role, "lon", "lat"), options)
    lon, lat = records.places()
    ids = records.table.texts(records.find(role) or records.table.find("id") or records.key(role))
    places = pd.DataFrame({"lon": lon, "lat": lat}, pd.Index(ids, name=role)).dropna()
    return places[~places.index.duplicated()]
