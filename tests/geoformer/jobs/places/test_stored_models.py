from pathlib import Path

import numpy as np

import geoformer
from tests.places import checkins, speeds

STORED = Path(__file__).parent / "format1_models"


def test_a_next_place_model_of_format_1_still_answers(tmp_path):
    users = checkins().groupby("user_id")
    table = geoformer.predict(STORED / "next_place", users.head(-1), tmp_path / "next.csv", k=1).table
    assert (
        table.set_index("user")["place"] == users["venue_id"].last().astype(str).rename(str).sort_index()
    ).mean() > 0.9


def test_a_flow_model_of_format_1_still_answers(tmp_path):
    readings = speeds()[0][:"2020-03-05 08:00"]
    table = geoformer.predict(STORED / "flow", readings[:-4], tmp_path / "flow.csv").table
    np.testing.assert_allclose(table["value"], readings[-4:].to_numpy().T.ravel(), atol=5)
