import time

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geoformer.runtime.batches import map_batches


@given(st.integers(1, 200), st.integers(1, 40))
def test_every_input_is_seen_once_in_order_and_the_thread_count_is_kept(count, most):
    threads = torch.get_num_threads()
    batches = map_batches(lambda batch: batch, range(count), torch.device("cpu"), most)
    assert [each for batch in batches for each in batch] == list(range(count))
    assert all(0 < len(batch) <= most for batch in batches)
    assert torch.get_num_threads() == threads


def test_nothing_is_still_running_after_a_failure():
    started, ended = [], []

    def work(batch):
        started.append(batch)
        time.sleep(0.05 + 0.2 * batch[0])
        ended.append(batch)
        raise ValueError

    with pytest.raises(ValueError):
        map_batches(work, [0, 1], torch.device("cpu"), 1)
    assert sorted(started) == sorted(ended)
