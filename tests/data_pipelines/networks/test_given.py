import geopandas as gpd
import pytest
import shapely

from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks.given import read_network


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_two_rows_of_a_two_way_road_count_once(count):
    line = shapely.LineString([(0, 0), (100, 0), (100, 100), (200, 100)][:count])
    edges = gpd.GeoDataFrame({"oneway": False, "reversed": [False, True]}, geometry=[line, line.reverse()])
    network = read_network(edges, ReadOptions(resolution=1), None, None).draft.network
    assert network.lengths.sum() == pytest.approx(line.length)
