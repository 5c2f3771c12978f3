"""The array layers under the estimators, on seeded random inputs."""

import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_recsys import WALS
from sklearn_recsys._data.pairs import collect
from sklearn_recsys._kernels import compile as compiling
from sklearn_recsys._kernels.sparse import count
from sklearn_recsys._ranking.top_n import Seen, top_n
from sklearn_recsys._utils.threads import Threads


@pytest.mark.parametrize("seed", range(6))
def test_top_n_equals_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    n_queries, n_items = rng.choice([3, 700]), 2500
    left = rng.normal(size=(n_queries, 7)).astype(np.float32)
    # Skewed lengths let whole blocks be skipped, and copies make ties across blocks.
    right = (rng.normal(size=(900, 7)) * rng.lognormal(0, seed % 3, (900, 1))).astype(np.float32)
    copies = rng.integers(0, 900, n_items)
    right, offsets = right[copies], rng.normal(size=900)[copies] * (seed % 2)
    left[0] = 0
    allowed = np.flatnonzero(rng.random(n_items) < 0.8)
    hidden = rng.random((n_queries, n_items)) < 0.2
    with Threads(2) as threads:
        pattern = collect(*np.int32(np.nonzero(hidden)), None, None, hidden.shape, threads).pattern
        lists = top_n(
            left, right, offsets, 12, allowed, Seen.of(pattern, np.arange(n_queries)), threads
        )
    scores = (left[:, None].astype(float) * right).sum(axis=2) + offsets
    scores[hidden | ~np.isin(np.arange(n_items), allowed)] = -np.inf
    assert_array_equal(lists.items, np.argsort(-scores, axis=1, kind="stable")[:, :12])
    assert_allclose(lists.scores, np.take_along_axis(scores, lists.items, 1), atol=1e-9)


@pytest.mark.parametrize("n_rows", [1, 500, 150_000])
def test_pairs_equal_a_groupby_however_they_arrive(n_rows):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(0, [[40], [300]], (2, n_rows + 1), np.int32)
    y, w = rng.normal(size=n_rows + 1), rng.uniform(0.1, 2, n_rows + 1)
    with Threads(3) as threads:
        whole, early, late = (
            collect(rows[part], columns[part], y[part], w[part], (42, 301), threads)
            for part in (slice(None), slice(0, None, 2), slice(1, None, 2))
        )
    log = pd.DataFrame({"row": rows, "column": columns, "w": w, "total": w * y})
    expected = log.groupby(["row", "column"], as_index=False).sum()
    scatter = w @ y**2 - (expected["total"] ** 2 / expected["w"]).sum()
    for pairs in (whole, early.merge(np.arange(42), np.arange(301), late)):
        found = [pairs.pattern.rows(), pairs.pattern.indices, pairs.weights, pairs.totals]
        assert_allclose(np.transpose(found), expected, atol=1e-12)
        assert pairs.scatter == pytest.approx(scatter, abs=1e-9)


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


def test_kernels_work_where_no_cache_can_be_written(monkeypatch):
    def refuse(*args, **options):
        raise OSError("read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    kernel, counts = compiling._variant(count.__wrapped__, "read-only"), np.zeros(2, np.int64)
    kernel(np.int32([1, 1, 0]), counts)
    assert counts.tolist() == [1, 2]
    assert kernel.stats.cache_path is None


def test_a_generic_cpu_gives_the_same_model(small, tmp_path):
    program = f"""
import numpy
from sklearn_recsys import WALS
from sklearn_recsys.datasets import make_interactions
X = make_interactions(120, 80, 2400, n_tastes=4, random_state=0).X
numpy.save({str(tmp_path / "scores.npy")!r}, WALS(k=20, random_state=0).fit(X).predict(X))
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | generic)
    native = WALS(k=20, random_state=0).fit(small.X).predict(small.X)
    assert_allclose(np.load(tmp_path / "scores.npy"), native, atol=1e-3)
