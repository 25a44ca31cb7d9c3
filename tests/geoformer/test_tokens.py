import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geoformer.tokens import Axis, Kind, TokenSet


@given(st.floats(0, 1e7), st.floats(-5000, 5000))
def test_a_northing_survives_to_a_millimetre(origin, offset):
    position = torch.tensor([[[origin + offset]]], dtype=torch.float64)
    tokens = TokenSet.of(Kind.PATCH, torch.zeros(1, 1, 4), position, (Axis("y", "m", origin),))
    assert abs(tokens.positions() - position) < 1e-3


def test_sets_join_only_in_one_frame():
    def tokens(kind, origin):
        return TokenSet.of(kind, torch.zeros(2, 3, 4), torch.zeros(2, 3, 1), (Axis("x", "m", origin),), grid=(3,))

    joined = TokenSet.concat([tokens(Kind.PATCH, 0), tokens(Kind.TILE, 0)])
    assert (joined.kinds[0].tolist(), joined.grid) == ([0, 0, 0, 1, 1, 1], None)
    with pytest.raises(ValueError, match="same axes"):
        TokenSet.concat([tokens(Kind.PATCH, 0), tokens(Kind.PATCH, 1)])


@pytest.mark.parametrize("wrong", [{"grid": (2, 2)}, {"mask": torch.ones(1, 3)}, {"axes": (Axis("x", "m"),) * 2}])
def test_a_set_is_checked_on_construction(wrong):
    fields = {"positions": torch.zeros(1, 3, 2), "axes": (Axis("x", "m"), Axis("y", "m"))}
    with pytest.raises(ValueError):
        TokenSet.of(Kind.PATCH, torch.zeros(1, 3, 4), **fields | wrong)


def test_model_code_imports_without_geospatial_packages():
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'geopandas', 'shapely', 'lancedb', 'open_clip']));"
        "import geoformer.tokenizers.patches, geoformer.tokenizers.clip"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
