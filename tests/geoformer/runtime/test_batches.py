from itertools import count

import torch
from hypothesis import given
from hypothesis import strategies as st

from geoformer.runtime.batches import map_batches, map_jobs


@given(st.integers(1, 200), st.integers(1, 40))
def test_every_input_is_seen_once_in_order_and_the_thread_count_is_kept(size, most):
    threads = torch.get_num_threads()
    batches = map_batches(lambda batch: batch, range(size), torch.device("cpu"), most)
    assert [each for batch in batches for each in batch] == list(range(size))
    assert all(0 < len(batch) <= most for batch in batches)
    assert torch.get_num_threads() == threads


def test_jobs_are_taken_only_a_few_ahead_of_their_results():
    jobs = count()
    results = map_jobs(lambda job: -job, jobs, torch.device("cpu"), at_once=2)
    assert [next(results) for _ in range(3)] == [0, -1, -2] and next(jobs) < 10
