"""Thinning bends the lines where roads meet, since the mask is rounded there. This straightens them."""

import numpy as np
import shapely

from data_pipelines.networks.graph import Network
from data_pipelines.networks.spots import Spots

_INERTIA = 0.15  # holds a junction whose roads are nearly parallel


def straightened(network: Network, radius: float) -> Network:
    """Each junction moves to where its roads point from beyond `radius`, and they run straight to it from there."""
    lengths = network.lengths
    edges, sides = np.nonzero((network.degrees[network.ends] > 2) & (lengths[:, None] > 2.5 * radius))
    if not len(edges):
        return network
    junctions = network.ends[edges, sides]
    ends = Spots(network, edges, sides * lengths[edges])
    inward = np.where(sides, -1.0, 1.0)
    normals = ends.moved(1.5 * radius * inward).headings(radius / 2)[:, ::-1] * [-1, 1]
    rims, across = ends.moved(radius * inward), normals[:, :, None] * normals[:, None]

    # Least squares: the point that is nearest to all the roads' lines.
    weights = np.tile(_INERTIA * np.eye(2), (len(network.nodes), 1, 1))
    pulls = np.zeros((len(network.nodes), 2, 1))
    np.add.at(weights, junctions, across)
    np.add.at(pulls, junctions, across @ (rims.xy - network.nodes[junctions])[..., None])
    moves = np.linalg.solve(weights, pulls)[..., 0]
    nodes = network.nodes + moves * (np.linalg.norm(moves, axis=1, keepdims=True) < 0.6 * radius)

    points, owners, travelled = network.course
    trims, every = np.zeros(network.ends.shape), np.arange(len(lengths))
    trims[edges, sides] = radius
    offsets = travelled - travelled[np.searchsorted(owners, owners)]
    is_kept = (offsets > trims[owners, 0] + 1e-3) & (offsets < (lengths - trims[:, 1])[owners] - 1e-3)
    points = np.r_[nodes[network.ends[:, 0]], points[is_kept], rims.xy, nodes[network.ends[:, 1]]]
    owners = np.r_[every, owners[is_kept], edges, every]
    order = np.lexsort((np.r_[0 * lengths, offsets[is_kept], rims.offsets, lengths + 1], owners))
    return Network(nodes, network.ends, shapely.linestrings(points[order], indices=owners[order]))
