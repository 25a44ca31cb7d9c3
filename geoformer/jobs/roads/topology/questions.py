"""What the topology model is shown: the vertices and the evidence around one vertex, in that vertex's own frame.

The frame's first axis is the road's heading, and its second points to the side with more road. So turning or mirroring
the input changes no question.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from data_pipelines.geodesy import Floats
from data_pipelines.imagery.maps import decode
from data_pipelines.networks.draft import BRIDGED, FAINT, Draft
from data_pipelines.networks.graph import Flags, Indices, Network
from data_pipelines.networks.spots import Spots
from geoformer.jobs.roads.evidence import Evidence
from geoformer.jobs.roads.topology.model import PROFILE, VERTICES, VIEW_AHEAD, VIEW_METRES, VIEW_PIXELS

REACH, SPACING = 100.0, 8.0
"""In units: how far the model looks, and how far apart its vertices are. A unit is a metre for roads."""

_LOOK_BACK, _FOCUS, _LONGEST_PATH, _CELL, _MOST_AT_ONCE = 12.0, 25.0, 250.0, 2048.0, 512


@dataclass(frozen=True, eq=False)
class Vertices:
    """The nodes of a network, and then even spots along its edges."""

    network: Network
    unit: float

    @cached_property
    def spots(self) -> Spots:
        counts = np.round(self.network.lengths / (SPACING * self.unit)).astype(int).clip(2) - 1
        return Spots.at_nodes(self.network) + Spots.spread(self.network, counts, margin=1)

    @cached_property
    def degrees(self) -> Indices:
        return np.pad(self.network.degrees, (0, len(self.spots) - len(self.network.nodes)), constant_values=2)

    @cached_property
    def headings(self) -> Floats:
        """Unit vectors along the road, which point outwards at dead ends."""
        is_tip = self.degrees == 1
        headings = self.spots.headings(SPACING * self.unit / 2)
        tips = self.spots[is_tip]
        headings[is_tip] = tips.headings(_LOOK_BACK * self.unit) * np.where(tips.offsets > 0, 1, -1)[:, None]
        return headings


@dataclass(frozen=True, eq=False)
class Questions:
    """Q questions on part of a draft.

    Attributes:
        edges: which of the draft's edges the network of `vertices` has.
        members: [Q, N] among `vertices`. The first of each row asks, and also pads the row.
        paths: [Q, N] metres along the network from the asking vertex.
        batch: the model's input.
    """

    edges: Indices
    vertices: Vertices
    members: Indices
    paths: NDArray[np.float32]
    batch: dict[str, NDArray]


def ask(draft: Draft, evidence: Evidence, unit: float, tips: Flags, middles: Flags) -> Iterator[Questions]:
    """Questions at the dead ends `tips` [nodes] and halfway along the edges `middles` [edges], a district at a time."""
    network = draft.network
    halfway = np.flatnonzero(middles)
    askers = Spots.at_nodes(network)[tips] + Spots(network, halfway, network.lengths[halfway] / 2)
    is_tip = np.arange(len(askers)) < tips.sum()
    cells = np.unique(askers.xy // (_CELL * unit), axis=0, return_inverse=True)[1]
    order = np.argsort(cells, kind="stable")
    sizes = np.bincount(network.pieces, network.lengths)[network.pieces]
    facts = np.c_[
        np.log1p(network.lengths / unit) / 4,
        np.log1p(sizes / unit).clip(0, 7) / 4,
        (network.degrees[network.ends] == 1).sum(axis=1),
        draft.origins == FAINT,
        draft.origins == BRIDGED,
    ]
    for group in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1) if len(order) else ():
        xy, margin = askers.xy[group], _LONGEST_PATH * unit
        edges = np.sort(network.tree.query(shapely.box(*xy.min(axis=0) - margin, *xy.max(axis=0) + margin)))
        vertices = Vertices(network.only(edges), unit)
        own = np.searchsorted(edges, askers.edges[group])
        counts = np.bincount(vertices.spots.edges[len(vertices.network.nodes) :], minlength=len(edges))
        centres = len(vertices.network.nodes) + np.cumsum(counts) - (counts + 1) // 2
        ends = vertices.network.ends[own, (askers.offsets[group] > 0).astype(int)]
        for asking in np.array_split(np.where(is_tip[group], ends, centres[own]), 1 + len(group) // _MOST_AT_ONCE):
            yield _questions(edges, vertices, asking, facts[edges], evidence)


def _questions(edges: Indices, vertices: Vertices, asking: Indices, facts: Floats, evidence: Evidence) -> Questions:
    spots, unit = vertices.spots, vertices.unit
    origins, ahead = spots.xy[asking], vertices.headings[asking]
    is_tip = vertices.degrees[asking] == 1
    members, present = _neighbours(spots.xy, asking, origins + _FOCUS * unit * ahead * is_tip[:, None], REACH * unit)
    offsets = spots.xy[members] - origins[:, None]
    axes = np.stack([ahead, ahead[:, ::-1] * [-1, 1]], axis=1)
    flips = np.where(np.einsum("qad,qd->qa", axes, offsets.sum(axis=1)) < -1e-6, -1, 1)
    flips[is_tip, 0] = 1
    axes *= flips[..., None]

    places = offsets @ axes.transpose(0, 2, 1) / unit
    headings = vertices.headings[members] @ axes.transpose(0, 2, 1)
    headings[:, 0] = 1, 0
    distances = np.linalg.norm(places, axis=2)
    bearings = places / distances[..., None].clip(1e-6)
    shown, columns = np.unique(members, return_inverse=True)
    paths = np.take_along_axis(spots[asking].distances(spots[shown], _LONGEST_PATH * unit), columns, axis=1)
    paths[paths > _LONGEST_PATH * unit] = np.inf

    steps = np.linspace(0, 1, PROFILE + 1)[1:, None]
    profiles = evidence.sample(origins[:, None, None] + offsets[:, :, None] * steps)
    views = evidence.sample(origins[:, None, None, None] + unit * _VIEW_PLACES @ axes[:, None, None])
    at_vertices = decode(evidence.sample(spots.xy)[0])
    strengths = np.bincount(spots.edges, at_vertices) / np.bincount(spots.edges)
    degrees, owners = vertices.degrees[members], spots.edges[members]
    facing, (cos, sin) = (headings * bearings).sum(axis=2), np.moveaxis(headings, 2, 0)
    is_first = np.arange(VERTICES) == 0
    scalars = (
        *np.moveaxis(places, 2, 0) / 40,
        *np.moveaxis(bearings, 2, 0),
        np.log1p(distances) / 3,
        *(value * (degrees < 3) for value in (cos**2 - sin**2, 2 * cos * sin, facing**2)),
        *(value * (degrees == 1) for value in (1, cos, sin, facing)),
        degrees > 2,
        is_first,
        owners == owners[:, :1],
        np.minimum(paths / unit, 1.5 * _LONGEST_PATH) / 200,
        (distances + 1) / (paths / unit + 1),
        strengths[owners],
        *(profiles[layer, :, :1, 0] > 0 for layer in (0, 1)),
        is_tip[:, None],
    )
    features = np.dstack([*np.broadcast_arrays(*scalars), facts[owners]])
    batch = {
        "features": features.astype(np.float16),
        "places": places.astype(np.float32),
        "present": present,
        "joinable": is_first | (present & is_tip[:, None] & (paths / unit > 1.4 * distances + SPACING)),
        "profiles": np.moveaxis(profiles, 0, 1),
        "views": np.moveaxis(views, 0, 1),
    }
    return Questions(edges, vertices, members, paths, batch)


def _neighbours(xy: Floats, asking: Indices, foci: Floats, reach: float) -> tuple[Indices, Flags]:
    """The asking vertex and the others nearest to its focus [Q, N], and which of these are within `reach`."""
    found = KDTree(xy).query(foci, VERTICES - 1, distance_upper_bound=2 * reach)[1]
    found = np.where(found < len(xy), found, asking[:, None])
    present = (found != asking[:, None]) & (np.linalg.norm(xy[found] - xy[asking, None], axis=2) <= reach)
    return np.c_[asking, np.where(present, found, asking[:, None])], np.c_[np.ones(len(asking), bool), present]


def _view_places() -> Floats:
    """[views, rows, columns, 2], laid out as an image whose right is ahead."""
    steps = np.arange(VIEW_PIXELS) - (VIEW_PIXELS - 1) / 2
    square = np.stack(np.meshgrid(steps, -steps), axis=-1)
    return np.array([square * metres + (ahead, 0) for metres, ahead in zip(VIEW_METRES, VIEW_AHEAD, strict=True)])


_VIEW_PLACES = _view_places()
