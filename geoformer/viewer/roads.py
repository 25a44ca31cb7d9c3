"""A road network, and saving what a person decided about its inferred edges."""

import threading
from collections.abc import Collection
from itertools import count
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipelines.errors import InputError
from data_pipelines.networks.tables import RoadNetwork
from data_pipelines.networks.writing import write_network
from data_pipelines.vectors import read_features
from geoformer.viewer.features import Features

_COLUMNS = ["osmid", "u", "v", "length", "oneway", "confidence", "inferred", "highway"]


def is_network(table: gpd.GeoDataFrame) -> bool:
    return {*_COLUMNS, "key", "reversed"} <= set(table.columns)


class Roads(Features):
    kind = "roads"

    def __init__(self, path: Path, edges: gpd.GeoDataFrame) -> None:
        super().__init__(
            path, edges.loc[~edges["reversed"], edges.columns.intersection([*_COLUMNS, "name", "review", "geometry"])]
        )
        self.path, self.edges, self._saving = path, edges, threading.Lock()

    def save(self, accepted: Collection[int], rejected: Collection[int]) -> Path:
        """A new GeoPackage beside the file, without the `rejected` roads. Both are `osmid`s of inferred ones."""
        ids = self.edges["osmid"]
        if others := {*accepted, *rejected} - {*ids[self.edges["inferred"]].tolist()} | {*accepted} & {*rejected}:
            raise InputError(f"road {min(others)} is not inferred, or is both accepted and rejected")
        earlier = self.edges.get("review", pd.Series(None, ids.index, str))
        edges = self.edges.assign(review=earlier.mask(ids.isin(accepted), "accepted"))[~ids.isin(rejected)]
        network = RoadNetwork(
            self._nodes(edges), edges.drop(columns="u_may_be_overpass", errors="ignore").set_index(["u", "v", "key"])
        )
        with self._saving:
            names = (f"{self.path.stem}-reviewed{f'-{number}' * (number > 1)}.gpkg" for number in count(1))
            output = next(path for path in map(self.path.with_name, names) if not path.exists())
            write_network(network, output)
        return output

    def _nodes(self, edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Those that still have a road."""
        if self.path.suffix.lower() == ".gpkg":
            nodes = read_features(self.path, "nodes").set_index("osmid")
        else:
            ends = [
                edges.assign(osmid=edges[side], geometry=shapely.get_point(edges.geometry.array, at))
                for side, at in (("u", 0), ("v", -1))
            ]
            nodes = (
                pd.concat(ends)
                .drop_duplicates("osmid")
                .set_index("osmid")[["geometry"]]
                .set_crs(edges.crs, allow_override=True)
            )
            marked = edges["u"][edges["u_may_be_overpass"]] if "u_may_be_overpass" in edges else []
            nodes = nodes.assign(x=nodes.geometry.x, y=nodes.geometry.y, may_be_overpass=nodes.index.isin(marked))
        counts = pd.Series(np.ravel(edges.loc[~edges["reversed"], ["u", "v"]])).value_counts()
        return nodes[nodes.index.isin(counts.index)].assign(street_count=lambda kept: counts[kept.index].to_numpy())
