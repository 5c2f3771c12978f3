"""The thread pool."""

import threading

import numpy as np
import pytest

from sklearn_recsys import WALS
from sklearn_recsys._utils.threads import Threads


def test_an_interrupt_stops_the_other_threads():
    started, before = [], threading.active_count()

    def task(n):
        started.append(n)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt), Threads(2) as threads:
        threads.map(task, range(1000))
    assert len(started) < 1000
    assert threading.active_count() <= before


@pytest.mark.filterwarnings("ignore:The factors are all but zero")
def test_an_interrupt_never_waits_for_many_large_systems(small, monkeypatch):
    """A kernel cannot be interrupted, so one call must be a small part of a second's work."""
    k, operations = 400, []

    def count(indptr, *args):
        operations.append(np.ptp(indptr) * k**2 + (len(indptr) - 1) * k**3 / 3)
        return True

    monkeypatch.setattr("sklearn_recsys._solvers.exact.solve_rows", count)
    WALS(k=k, solver="cholesky", max_iter=1).fit(small.X)
    assert max(operations) < 1e9 < sum(operations)
