"""Points of interest."""

from pathlib import Path

import pandas as pd

from data_pipelines.errors import InputError
from data_pipelines.places import osm
from data_pipelines.places.drops import Drops
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Records, Source, Sources, each_source, name_of


def read_pois(sources: Sources, options: TableOptions | None = None) -> pd.DataFrame:
    """`name, category, lon, lat` in WGS 84. Either text may be empty."""
    drops = Drops(name_of(sources))
    pois = pd.concat([_read(each, options or TableOptions()) for each in each_source(sources)], ignore_index=True)
    pois = drops.without(pois, pois["lon"].isna(), "POIs with no position")
    pois = drops.without(pois, (pois["name"] == "") & (pois["category"] == ""), "POIs with no name or category")
    return drops.finish(pois.reset_index(drop=True))


def _read(source: Source, options: TableOptions) -> pd.DataFrame:
    if isinstance(source, Path) and source.suffix.lower() in osm.SUFFIXES:
        records = Records.of(str(source), osm.read_osm(source), TableOptions(crs="EPSG:4326"))
    else:
        records = Records.open(source, ("lon", "lat", "geometry", "name", "category"), options)
    lon, lat = records.places()
    if not (records.find("name") or records.find("category")):
        raise InputError(f"{records.table.name}: has no name or category; name one with {options.naming('category')}")
    texts = {role: records.texts(role, is_needed=False) for role in ("name", "category")}
    return pd.DataFrame(texts).assign(lon=lon, lat=lat)
