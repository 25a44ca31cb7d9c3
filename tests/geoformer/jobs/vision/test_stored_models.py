from pathlib import Path

import numpy as np
import pytest

import geoformer
from tests.rasters import write
from tests.vision import fields, painted, read


@pytest.mark.parametrize(("task", "first_code"), [("classification", 0), ("segmentation", 1)])
def test_a_model_of_format_1_still_answers(tmp_path, task, first_code):
    truth = fields(5, 96, 48)
    model, scene = Path(__file__).parent / "format1_models" / task, write(tmp_path / "scene.tif", painted(truth))
    assert np.mean(read(geoformer.predict(model, scene, tmp_path / "map.tif")) == truth + first_code) > 0.95
