import shutil

import numpy as np
import pytest

from data_pipelines.errors import InputError
from data_pipelines.index_store import EXTRA_DIMENSIONS, Header, IndexStore


def test_files_that_vanish_under_a_query_give_one_line(tmp_path):
    store = IndexStore.create(tmp_path / "index", Header("model", "print", 8, ("{}",)), np.zeros((1, 8), np.float32))
    tile = dict.fromkeys(("key", "block", "sources", "scene", "date", "lon", "lat", "size", "geometry"), (None,))
    store.add_tiles(tile | {"embedding": np.ones((1, 8)), "vector": np.ones((1, 8 + EXTRA_DIMENSIONS))})
    shutil.rmtree(store.path / "tiles.lance" / "data")
    with pytest.raises(InputError, match="ask again"):
        list(store.stream(["lon"]))
    with pytest.raises(InputError, match="ask again"):
        store.nearest("embedding", np.ones(8, np.float32), 1, ["lon"], None)
