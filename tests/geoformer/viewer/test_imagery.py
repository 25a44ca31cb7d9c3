import warnings
from concurrent.futures import ThreadPoolExecutor

from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.places.options import TableOptions
from geoformer.viewer.layers import View
from geoformer.viewer.opening import open_layers
from tests.rasters import texture, write


def test_tiles_drawn_at_once_give_no_warning_and_silence_none(tmp_path, recwarn):
    (layer,) = open_layers([str(write(tmp_path / "a.tif", texture(64, 64)))], tmp_path, ReadOptions(), TableOptions())
    filters = list(warnings.filters)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(layer.draw, [View.over(layer.bounds, 64)] * 60))
    assert warnings.filters == filters and not recwarn
