import numpy as np
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.imagery.tiling import cut_tile, plan_blocks, tile_starts
from tests.rasters import mosaics_of, texture, write


@given(st.integers(1, 3000), st.integers(16, 300), st.floats(0.1, 1), st.integers(-(10**7), 10**7))
def test_tiles_cover_every_pixel_once_or_more(length, size, share, anchor):
    starts = tile_starts(length, size, max(1, round(size * share)), anchor)
    assert starts[0] <= 0 and starts[-1] + size >= length
    assert ((np.diff(starts) > 0) & (np.diff(starts) <= size)).all()


def test_blocks_hold_each_tile_once_and_tiles_are_square_on_the_ground(tmp_path):
    path = write(tmp_path / "scene.tif", texture(500, 900), Affine(1e-5, 0, 10, 0, -1e-5, 60), "EPSG:4326")
    (mosaic,) = mosaics_of(path)
    blocks = list(plan_blocks(mosaic, [20], 0.5))
    boxes = np.concatenate([block.boxes for block in blocks])
    assert len(blocks) > 4
    assert len(boxes) == len(np.unique(boxes, axis=0)) == len(set(boxes[:, 0])) * len(set(boxes[:, 1]))
    assert {tuple(size) for size in (boxes[:, 2:] - boxes[:, :2]).tolist()} == {(36, 18)}
    assert (boxes.min(), *boxes[:, 2:].max(axis=0)) == (0, 900, 500)


def test_missing_pixels_take_the_mean_colour_unless_they_are_most_of_the_tile():
    picture, valid, box = np.full((3, 40, 40), 90, np.uint8), np.ones((40, 40), bool), (0, 0, 40, 40)
    picture[:, :10], valid[:10] = 0, False
    assert (cut_tile(picture, valid, box, box) == 90).all()
    valid[:25] = False
    assert cut_tile(picture, valid, box, box) is None
