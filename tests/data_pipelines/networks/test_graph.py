from itertools import pairwise

import networkx
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.networks.graph import Segments
from data_pipelines.networks.lines import network_of
from data_pipelines.networks.spots import Spots

POINTS = np.random.default_rng(0).uniform(0, 100, (14, 2))
LINKS = st.sets(st.frozensets(st.integers(0, 13), min_size=2, max_size=2), max_size=22)


def segments_of(links):
    return Segments(POINTS, np.array([sorted(link) for link in links], np.int64).reshape(-1, 2))


@given(LINKS)
def test_lines_hold_every_segment_once_and_end_on_their_nodes(links):
    segments = segments_of(links)
    network = segments.network()
    vertex = {point: number for number, point in enumerate(map(tuple, POINTS))}
    steps = [
        (frozenset((vertex[a], vertex[b])), at)
        for at, line in enumerate(network.lines)
        for a, b in pairwise(line.coords)
    ]
    assert len(steps) == len(links)
    assert dict(steps) == dict(zip(map(frozenset, segments.pairs.tolist()), network.edge_of, strict=True))
    for line, ends in zip(network.lines, network.ends, strict=True):
        np.testing.assert_array_equal(np.array(line.coords)[[0, -1]], network.nodes[ends])
        assert ends[0] == ends[1] or 2 not in network.degrees[ends]


@given(LINKS.filter(len))
def test_distances_agree_with_networkx(links):
    segments = segments_of(links)
    graph = networkx.Graph((a, b, {"weight": np.hypot(*POINTS[a] - POINTS[b])}) for a, b in segments.pairs.tolist())
    spots, _ = Spots.nearest(segments.network(), shapely.points(POINTS[list(graph)]), 0.01)
    np.testing.assert_allclose(spots.distances(spots), networkx.floyd_warshall_numpy(graph), atol=1e-3)


@pytest.mark.parametrize(
    ("second", "degrees"),
    [
        ("LINESTRING (50 -50, 50 50)", [1, 1, 1, 1]),
        ("LINESTRING (50 0.1, 50 50)", [1, 1, 1, 3]),
        ("LINESTRING (50 1, 50 50)", [1, 1, 1, 1]),
        ("LINESTRING (20 -50, 20 0, 20 50)", [1, 1, 1, 1, 4]),
        ("LINESTRING (100 0, 20 0, 0 0)", [1, 1]),
        ("LINESTRING (100.1 0, 200 0)", [1, 1]),
    ],
    ids=["bridge", "ends on it", "stops short", "shared vertex", "the way back", "end to end"],
)
def test_where_lines_meet(second, degrees):
    assert sorted(network_of(shapely.from_wkt(["LINESTRING (0 0, 20 0, 100 0)", second])).degrees) == degrees
