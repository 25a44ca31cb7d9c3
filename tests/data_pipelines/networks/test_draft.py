import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.networks.draft import Draft
from data_pipelines.networks.lines import network_of
from data_pipelines.networks.spots import Spots
from tests.roads import TOWN

NETWORK = network_of(shapely.get_parts(shapely.union_all(TOWN)))
PLACES = st.lists(st.tuples(st.integers(0, len(NETWORK.lines) - 1), st.floats(0, 1)), min_size=1, max_size=12)


def spots_at(places):
    edges, shares = map(np.array, zip(*places, strict=True))
    return Spots(NETWORK, edges, shares * NETWORK.lengths[edges])


@given(PLACES)
def test_cutting_puts_nodes_at_the_spots_and_keeps_every_line_and_its_direction(places):
    spots = spots_at(places)
    cut, nodes = Draft.of(NETWORK, np.arange(len(NETWORK.lines))).cut(spots)
    network = cut.network
    np.testing.assert_allclose(network.nodes[nodes], spots.xy, atol=0.3)
    np.testing.assert_allclose(np.bincount(cut.origins, network.lengths), NETWORK.lengths)
    for line, ends in zip(network.lines, network.ends, strict=True):
        np.testing.assert_array_equal(np.array(line.coords)[[0, -1]], network.nodes[ends])
    firsts = np.unique(cut.origins, return_index=True)[1]
    np.testing.assert_array_equal(network.ends[firsts, 0], NETWORK.ends[:, 0])
    merged = cut.merged()
    assert sorted(shapely.to_wkb(merged.network.lines)) == sorted(shapely.to_wkb(network.lines))


@given(PLACES)
def test_merging_undoes_the_cuts_of_traced_lines(places):
    merged = Draft.of(NETWORK).cut(spots_at(places))[0].merged().network
    assert sorted(merged.lengths) == pytest.approx(sorted(NETWORK.lengths))
