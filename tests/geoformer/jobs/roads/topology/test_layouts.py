from affine import Affine

from data_pipelines.imagery.scene import ReadOptions
from geoformer.jobs.roads.topology.layouts import squares
from tests.rasters import PLACE, write
from tests.roads import draw


def test_excluded_ground_is_left_out_and_its_neighbour_is_not(tmp_path):
    for number in range(2):
        write(tmp_path / "layouts" / f"{number}.tif", draw(), PLACE @ Affine.translation(400 * number, 0))
    layouts, test_tile = [str(tmp_path / "layouts")], str(write(tmp_path / "test.tif", draw()))
    assert [len(list(squares(layouts, barred, ReadOptions()))) for barred in ([], [test_tile])] == [2, 1]
