"""Top-N selection against a full sort, on seeded random inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_recsys._data.pairs import collect
from sklearn_recsys._ranking.filters import ItemFilter
from sklearn_recsys._ranking.vectors import top_n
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
            left,
            right,
            offsets,
            12,
            ItemFilter(allowed).hiding(pattern, np.arange(n_queries)),
            threads,
        )
    scores = (left[:, None].astype(float) * right).sum(axis=2) + offsets
    scores[hidden | ~np.isin(np.arange(n_items), allowed)] = -np.inf
    assert_array_equal(lists.items, np.argsort(-scores, axis=1, kind="stable")[:, :12])
    assert_allclose(lists.scores, np.take_along_axis(scores, lists.items, 1), atol=1e-9)
