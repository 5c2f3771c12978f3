"""The thread pool."""

import multiprocessing
import threading
import warnings

import joblib
import numpy as np
import pytest

from sklearn_recsys import WALS
from sklearn_recsys._utils.threads import Threads, count_threads, row_spans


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


def test_a_worker_of_a_multiprocessing_pool_gets_all_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    with warnings.catch_warnings(action="error"):
        assert [count_threads(n) for n in (-1, -2, -99, None, 3)] == [8, 7, 1, 1, 3]
        with joblib.parallel_config(n_jobs=4):
            assert count_threads(None) == 4


@pytest.mark.parametrize("slowness", [1, 30])
@pytest.mark.parametrize("n_rows", [0, 1, 900, 6000, 100_000])
def test_row_spans_cover_the_rows_and_share_out_evenly(n_rows, slowness):
    counts = np.random.default_rng(0).geometric(0.006, n_rows)
    parts = row_spans(np.concatenate([[0], np.cumsum(counts)]), slowness=slowness)
    assert [part.start for part in parts] + [n_rows] == [0] + [part.stop for part in parts]
    for n_threads in (2, 6, 16) if n_rows >= 6000 else ():
        clocks = np.zeros(n_threads)
        for part in parts:
            clocks[clocks.argmin()] += np.sum(counts[part] + 16)
        assert clocks.max() < 1.1 * clocks.mean()
