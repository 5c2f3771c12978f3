"""Sparse products against dense ones."""

import numpy as np
import pytest
from scipy import sparse

from sklearn_recsys._lists.scorer import by_rows
from sklearn_recsys._solvers.neighbors import Cells, product_at, top_product
from sklearn_recsys._utils.threads import Threads


def whole_numbers(rng, *shape):
    """Their sums are exact, and many are tied."""
    return (rng.integers(-1, 4, shape) * (rng.random(shape) < 0.3)).astype(np.float32)


@pytest.mark.parametrize("seed", range(6))
def test_top_product_keeps_the_largest_positive_entries_and_of_ties_the_first(seed):
    rng, k = np.random.default_rng(seed), [1, 4, 1000][seed % 3]
    left, right = whole_numbers(rng, 300, 20), whole_numbers(rng, 20, 300)
    scales, groups = rng.integers(1, 3, 300), np.sort(rng.integers(0, 4, 20)).astype(np.int32)
    band = np.array([1, 0, 2, 3, 1])
    window = sum(weight * np.eye(20, k=d - 2) for d, weight in enumerate(band))
    expected = left @ (window * (groups[:, None] == groups)) @ right * scales
    if seed % 2:
        np.fill_diagonal(expected, 0)
    np.put_along_axis(expected, np.argsort(-expected, kind="stable")[:, k:], 0, axis=1)

    options = {"scales": scales, "keep_diagonal": not seed % 2, "window": (band, groups)}
    with Threads(2) as threads:
        found = top_product(sparse.csr_array(left), sparse.csr_array(right), k, threads, **options)
    np.testing.assert_array_equal(found.toarray(), expected.clip(0))
    assert found.data.min() > 0


def test_chosen_cells_equal_whole_rows():
    rng = np.random.default_rng(0)
    left, right = whole_numbers(rng, 600, 20), whole_numbers(rng, 20, 30)
    # Some rows reach few columns, and take another path through the kernel.
    left[::2, 2:], right[:2, 3:] = 0, 0
    expected = left @ right

    def score(rows, cells):
        return product_at(cells, sparse.csr_array(left[rows]), sparse.csr_array(right))

    whole = score(np.arange(600), Cells.everywhere(600, 30)).reshape(600, 30)
    np.testing.assert_allclose(whole, expected, atol=1e-5)
    rows, columns = rng.integers(0, 600, 5000), rng.integers(0, 30, 5000)
    chosen = by_rows(lambda at, *cells: score(at, Cells.of(*cells)), rows, columns, Threads(1))
    np.testing.assert_array_equal(chosen, whole[rows, columns])
