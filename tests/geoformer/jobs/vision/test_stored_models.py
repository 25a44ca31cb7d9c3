from pathlib import Path

import numpy as np
import pytest

import geoformer
from tests.rasters import write
from tests.vision import at, fields, painted, read


@pytest.mark.parametrize(("task", "first_code"), [("classification", 0), ("segmentation", 1)])
def test_a_model_of_format_1_still_answers(tmp_path, task, first_code):
    truth = fields(5, 96, 48)
    model, scene = Path(__file__).parent / "format1_models" / task, write(tmp_path / "scene.tif", painted(truth))
    assert np.mean(read(geoformer.predict(model, scene, tmp_path / "map.tif")) == truth + first_code) > 0.95


def test_a_file_that_proves_damaged_is_left_out(tmp_path):
    """Its header and last block are whole, so the damage shows only once the model is running."""
    paths = [
        write(tmp_path / f"{number}.tif", painted(fields(number)), at(999 * number), compress="deflate")
        for number in range(3)
    ]
    data = paths[1].read_bytes()
    paths[1].write_bytes(data[:30_000] + bytes(9000) + data[39_000:])
    result = geoformer.predict(Path(__file__).parent / "format1_models" / "segmentation", paths, tmp_path / "maps")
    assert sorted(path.name for path in result.path.iterdir()) == ["0.tif", "2.tif"]
    assert len(result.failures) == 1 and "1.tif: the file is truncated or damaged" in result.failures[0]
