import numpy as np
import shapely

from data_pipelines.networks.junctions import straightened
from data_pipelines.networks.lines import network_of


def test_a_dip_at_a_junction_is_taken_out():
    arms = [[(-50, 0), (-6, 0), (0, 3)], [(0, 3), (6, 0), (50, 0)], [(0, 50), (0, 3)]]
    network = straightened(network_of(np.array(list(map(shapely.LineString, arms)))), radius=7)
    np.testing.assert_allclose(network.nodes[network.degrees == 3], [(0, 0)], atol=0.3)
    for line, ends in zip(network.lines, network.ends, strict=True):
        np.testing.assert_array_equal(np.array(line.coords)[[0, -1]], network.nodes[ends])
    np.testing.assert_allclose(network.lengths, 50, atol=0.3)
