"""Top-N selection against a full sort, on seeded random inputs."""

from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_recsys import MostPopular
from sklearn_recsys._data.pairs import collect
from sklearn_recsys._lists import vectors
from sklearn_recsys._lists.filters import ItemFilter
from sklearn_recsys._lists.top_n import select_by_columns
from sklearn_recsys._lists.vectors import top_n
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 31, 90, 400])
def test_long_lists_of_awkward_scores_equal_a_full_sort(n, dtype, monkeypatch):
    rng = np.random.default_rng(n)
    noise = rng.normal(size=(3, 330))
    rows = [noise, noise.round(), noise - 50, noise * 1e30, noise * 1e-30, np.sort(noise)]
    rows += [np.where(noise > 1, value, noise) for value in (np.inf, -np.inf, np.nan)]
    rows += [np.where(noise > 2, noise, value) for value in (0, np.nan)]
    scores = np.vstack(rows).astype(dtype)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    expected = np.where(np.take_along_axis(scores, order, 1) > -np.inf, order, -1)
    # With smaller blocks, a list that is partly filled is offered more.
    for block in (10_000, 300):
        monkeypatch.setattr("sklearn_recsys._lists.top_n.BLOCK", block)
        lists = select_by_columns(lambda at: scores[:, at], scores.shape, n, ItemFilter())
        assert_array_equal(lists.items, expected)


@pytest.mark.parametrize("seed", range(6))
def test_a_cap_is_exact_when_large_groups_are_skipped(seed, monkeypatch):
    monkeypatch.setattr(vectors, "_HEAD", 20)
    monkeypatch.setattr(vectors, "BLOCK", 400)
    rng, cap = np.random.default_rng(seed), 1 + seed % 3
    left = rng.normal(size=(40, 2)).astype(np.float32)
    right = (rng.normal(size=(200, 2)) * rng.lognormal(0, 1, (200, 1))).astype(np.float32)
    copies = rng.integers(0, 200, 500)
    right, offsets = right[copies], rng.normal(size=200)[copies] * (seed % 2)
    shares = [0.02, 0.5, 0.25, 0.2, 0.03] if seed < 3 else [0, 0.5, 0.25, 0.25, 0]
    groups = rng.choice(np.arange(-1, 4, dtype=np.int32), 500, p=shares)
    keep = ItemFilter(groups=groups, n_groups=4, cap=cap)
    with Threads(1) as threads:
        lists = top_n(left, right, offsets, 8, keep, threads, rng.normal(size=40))
    scores = (left[:, None].astype(float) * right).sum(axis=2) + offsets
    for found, order in zip(lists.items, np.argsort(-scores, axis=1, kind="stable"), strict=True):
        earlier = np.tril(groups[order][:, None] == groups[order], -1).sum(axis=1)
        assert_array_equal(found[found >= 0], order[(earlier < cap) | (groups[order] < 0)][:8])


def test_frames_do_not_share_their_header():
    model = MostPopular().fit([(1, 1), (2, 2)])
    header = model.recommend(1).columns
    header.name = "changed"
    # Newer versions of pandas refuse this.
    with suppress(ValueError):
        header.values[0] = "changed"
    header = model.recommend(1).columns
    assert (header.name, header[0]) == (None, "user")
