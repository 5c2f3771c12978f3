"""The summed pairs against pandas, on seeded random inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_recsys._data.pairs import collect
from sklearn_recsys._utils.threads import Threads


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
    for pairs in (whole, early.plus(late)):
        found = [pairs.pattern.rows(), pairs.pattern.indices, pairs.weights, pairs.totals]
        assert_allclose(np.transpose(found), expected, atol=1e-12)
        assert pairs.scatter == pytest.approx(scatter, abs=1e-9)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("given", ["", "y", "w", "yw"])
def test_missing_values_and_weights_are_ones(given, repeats):
    rng, shape = np.random.default_rng(0), (30_000, 40)
    # The last rows are empty, and enough of them to fill a task.
    rows, columns = np.int32(divmod(rng.choice(200_000, 160_000, replace=repeats), 40))
    y, w = (rng.uniform(1, 2, len(rows)) if name in given else None for name in "yw")
    ones = np.ones(len(rows))
    with Threads(3) as threads:
        pairs = collect(rows, columns, y, w, shape, threads)
        by_column = pairs.pattern.by_columns(threads)
        counts = pairs.pattern.column_counts(threads)
    y, w = (ones if values is None else values for values in (y, w))
    for sums, values in [(pairs.weights, w), (pairs.totals, w * y)]:
        expected = sparse.coo_array((values, (rows, columns)), shape).toarray()
        assert_allclose(pairs.pattern.matrix(sums).toarray(), expected)
    assert_array_equal([by_column.rows(), by_column.indices], expected.T.nonzero())
    assert_array_equal(counts, np.count_nonzero(expected, axis=0))


def test_a_merge_past_two_billion_cells_where_the_default_integer_has_32_bits(monkeypatch):
    n, arange = 70_000, np.arange
    early, late = (
        collect(*np.int32(pairs), None, None, (n, n), Threads(1))
        for pairs in ([[0, n - 1], [5, 6]], [[n - 2], [7]])
    )
    monkeypatch.setattr(np, "arange", lambda *ends, dtype=np.int32: arange(*ends, dtype=dtype))
    merged = early.plus(late).pattern
    assert merged.rows().tolist() == [0, n - 2, n - 1]
    assert merged.indices.tolist() == [5, 7, 6]
