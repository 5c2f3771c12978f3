"""Passes over arrays in parts, against NumPy's over the whole."""

import numpy as np
import pytest

from sklearn_recsys._utils.arrays import extremes, largest, parts_of
from sklearn_recsys._utils.threads import Threads


@pytest.mark.parametrize("shape", [(0,), (1,), (100_003,), (5000, 64), (3, 200_000)])
def test_parts_cover_each_row_once(shape):
    rows = [row for part in parts_of(np.empty(shape)) for row in range(shape[0])[part]]
    assert rows == list(range(shape[0]))


def test_extremes_are_numpys():
    values = np.random.default_rng(0).normal(-1, 1, (3000, 50))
    with Threads(3) as threads:
        assert extremes(values, threads) == (values.min(), values.max())
        assert largest(values, threads) == np.abs(values).max()
        assert extremes(np.broadcast_to(2.0, 10**12), threads) == (2, 2)
        assert extremes(np.array([1, 2**64 - 1], np.uint64), threads) == (1, 2**64 - 1)
        values[-1, -1] = np.nan
        assert np.isnan(extremes(values, threads)).all()
