import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import geoformer
from data_pipelines.geodesy import EARTH
from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.ground import Frame
from geoformer.tokens import TokenSet
from geoformer.waves import DAY, WEEK, cycle_waves, sphere_waves
from tests.places import town, trips


def double(*values):
    return torch.tensor(values, dtype=torch.float64)


@given(st.floats(-180, 180), st.floats(-89, 89), st.floats(0, 360), st.floats(10, 3e6))
def test_a_frame_keeps_distance_and_direction_from_its_centre(lon, lat, heading, metres):
    east, north = Frame(lon, lat).metres(double(*EARTH.fwd(lon, lat, heading, metres)[:2])).tolist()
    assert [east, north] == pytest.approx(
        metres * np.array([np.sin(np.radians(heading)), np.cos(np.radians(heading))]), abs=0.01 * metres
    )


def test_waves_have_no_seam_and_tell_streets_apart():
    west, east, along, pole, same_pole = sphere_waves(double([-180, 10], [180, 10], [179.999, 10], [0, 90], [77, 90]))
    assert (west - east).norm() < 1e-4 and (pole - same_pole).norm() < 1e-4 and (east - along).norm() > 1


@given(st.integers(0, 2 * 10**9))
def test_cycles_repeat_by_day_and_week(seconds):
    now, tomorrow, next_week = cycle_waves(double(seconds, seconds + DAY, seconds + WEEK))
    assert torch.equal(now, next_week) and torch.equal(now[:8], tomorrow[:8]) and not torch.allclose(now, tomorrow)


def test_pois_and_tracks_share_one_attention(tiny_words):
    frame, pois = Frame(13.4, 52.5, 1583107200), town(50).assign(category=["咖啡馆", "CAFE"] * 25)
    ((_, places),) = geoformer.tokenize("pois", pois, frame=frame, text_model=tiny_words)
    (rows, points), _ = geoformer.tokenize("tracks", trips(2), frame=frame, batch=30)
    assert len(rows) == 30 and (places.features[0, :, 0] == 1).all() and points.coords[0, :3, 2].tolist() == [0, 15, 30]
    sets = [
        TokenSet(each.features[..., :16], each.coords, each.axes, each.mask, each.kinds) for each in (places, points)
    ]
    assert Block(BlockConfig("nearest", neighbours=2), 16)(TokenSet.concat(sets)).features.isfinite().all()
    with pytest.raises(ValueError, match="same axes"):
        TokenSet.concat([points, next(geoformer.tokenize("tracks", trips(2)))[1]])
