"""What a study hands to the workers on its machine."""

import numpy as np

import kancil
from kancil.evaluation.studies import sending
from kancil.evaluation.studies.sending import Pickled


def test_a_large_array_is_sent_as_a_file_that_no_worker_can_change(tmp_path):
    large, small = np.arange(2_000_000.0), np.arange(5)
    sent = Pickled.of([large, large[3:], small], lambda: tmp_path)
    assert len(sent.data) < 2000 and len(sent.arrays) == 1
    first, view, _ = sent.load()
    first[3] = -1
    assert view[0] == -1
    second, _, other = sent.load()
    assert np.array_equal(second, large) and np.array_equal(other, small)


def test_workers_that_share_the_arrays_give_the_same_results(monkeypatch):
    monkeypatch.setattr(sending, "SMALLEST_SHARED", 64)
    alone, shared = (
        kancil.compare("FrozenLake-v1", ["q-learning"], seeds=2, steps=2000, workers=count).results
        for count in (1, 2)
    )
    assert alone.equals(shared) and alone.exact.all()
