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
