"""A routable network as the two tables that OSMnx and GIS programs read."""

import base64
import io
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipelines.display import Shown, counted
from data_pipelines.figures import new_figure
from data_pipelines.geodesy import line_lengths
from data_pipelines.networks.graph import Flags, Indices, components

MATCHED, NEW, NOT_SEEN = STATUSES = ("matched", "new", "not seen")


@dataclass(frozen=True, eq=False)
class RoadNetwork(Shown):
    """`osmnx.graph_from_gdfs(nodes, edges)` makes a graph of it. docs/roads.md describes the columns.

    Attributes:
        nodes: indexed by `osmid`.
        edges: indexed by `u, v, key`, with a row for each direction of a road.
        failures: one line for each input that could not be used.
    """

    nodes: gpd.GeoDataFrame
    edges: gpd.GeoDataFrame
    failures: tuple[str, ...] = ()

    @classmethod
    def of(cls, roads: gpd.GeoDataFrame, ends: Indices, may_be_overpass: Flags) -> RoadNetwork:
        """From `roads` with `oneway` and other columns to keep, their `ends` [E, 2], and a mark for each node."""
        lines, xy = roads.geometry.to_numpy(), np.zeros((len(may_be_overpass), 2))
        for side, index in ((0, 0), (1, -1)):
            xy[ends[:, side]] = shapely.get_coordinates(shapely.get_point(lines, index))
        counts = np.bincount(ends.ravel(), minlength=len(xy))
        nodes = gpd.GeoDataFrame(
            {"x": xy[:, 0], "y": xy[:, 1], "street_count": counts, "may_be_overpass": may_be_overpass},
            pd.RangeIndex(1, len(xy) + 1, name="osmid"),
            geometry=shapely.points(xy),
            crs=roads.crs,
        )
        forward = roads.assign(u=ends[:, 0] + 1, v=ends[:, 1] + 1, osmid=np.arange(1, len(roads) + 1))
        forward = forward.assign(reversed=False, length=line_lengths(lines, roads.crs and roads.crs.to_wkt()))
        both = forward[~forward["oneway"]]
        backward = both.assign(u=both["v"], v=both["u"], reversed=True, geometry=both.reverse())
        edges = pd.concat([forward, backward]).sort_values(["osmid", "reversed"])
        edges = edges.assign(key=edges.groupby(["u", "v"]).cumcount().to_numpy()).set_index(["u", "v", "key"])
        first = ["osmid", "highway", "oneway", "reversed", "length"]
        return cls(nodes, edges[[*first, *edges.columns.drop([*first, "geometry"]), "geometry"]])

    @property
    def roads(self) -> gpd.GeoDataFrame:
        """The edges with each road once."""
        return self.edges[~self.edges["reversed"]]

    def summary(self) -> dict[str, float]:
        """Counts, and lengths in kilometres."""
        roads = self.roads.reset_index()
        ends = np.column_stack([self.nodes.index.get_indexer(roads[side]) for side in "uv"])
        pieces = roads["length"].groupby(components(len(self.nodes), ends)[ends[:, 0]]).sum() / 1000
        statuses = {f"{name.replace(' ', '_')}_km": name for name in STATUSES} if "status" in roads else {}
        return {
            "nodes": len(self.nodes),
            "roads": len(roads),
            "length_km": float(pieces.sum()),
            "components": len(pieces),
            "largest_component_km": float(max(pieces, default=0)),
            "inferred_roads": int(roads["inferred"].sum()),
            "inferred_km": float(roads["length"][roads["inferred"]].sum() / 1000),
            "possible_overpasses": int(self.nodes["may_be_overpass"].sum()),
        } | {key: float(roads["length"][roads["status"] == name].sum() / 1000) for key, name in statuses.items()}

    def __str__(self) -> str:
        facts, keys = self.summary(), ("matched_km", "new_km", "not_seen_km")
        statuses = [f"{facts[key]:,.2f} km {key[:-3].replace('_', ' ')}" for key in keys if key in facts]
        return (
            f"{facts['length_km']:,.2f} km in {counted(facts['roads'], 'road')} "
            f"between {counted(facts['nodes'], 'node')}\n"
            f"{counted(facts['components'], 'connected component')}, "
            f"the largest {facts['largest_component_km']:,.2f} km\n"
            f"{counted(facts['inferred_roads'], 'gap')} closed, {facts['inferred_km']:,.2f} km in all\n"
            f"{counted(facts['possible_overpasses'], 'node')} marked as a possible overpass"
        ) + (f"\n{', '.join(statuses)}" if statuses else "")

    def _repr_html_(self) -> str:
        """With a sketch, in which inferred edges are orange."""
        with new_figure((5, 5)) as figure:
            axes, roads = figure.add_subplot(xticks=[], yticks=[]), self.roads
            if len(roads):
                roads.plot(ax=axes, color=np.where(roads["inferred"], "#e65c00", "#0072b2"), linewidth=1)
            axes.set(xlabel="", ylabel="")
            figure.savefig(picture := io.BytesIO(), format="png")
        return (
            f'{super()._repr_html_()}<img src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">'
        )

    def in_lonlat(self) -> RoadNetwork:
        nodes = self.nodes.to_crs(4326)
        return RoadNetwork(nodes.assign(x=nodes.geometry.x, y=nodes.geometry.y), self.edges.to_crs(4326))
