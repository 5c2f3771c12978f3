"""Models and partitioned logs for the tests on a cluster."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from recommenders import score_matrix

from sklearn_recsys import WALS, CollaborativeFilter, HybridRecommender


def wals(**params):
    return WALS(**{"k": 6, "max_iter": 4, "random_state": 0} | params)


def ratings(**params):
    return CollaborativeFilter(
        **{"k": 6, "reg_lambda": 3, "max_iter": 4, "random_state": 0} | params
    )


def hybrid(**params):
    return HybridRecommender(**{"k": 8, "random_state": 0} | params)


def of_parts(*parts):
    """A Dask frame of exactly these partitions, with their types as they are."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, parts)), parts[0][:0], verify_meta=False)


def split(rows, *cuts):
    ends = [0, *(cuts or [900, 1800]), len(rows)]
    return of_parts(*map(rows.iloc.__getitem__, map(slice, ends, ends[1:])))


def fit_here(model, rows, y="rating"):
    return model.fit(rows.drop(columns=y or []), y and rows[y])


def assert_same(model, expected):
    np.testing.assert_array_equal(model.user_ids_, expected.user_ids_)
    np.testing.assert_array_equal(model.item_ids_, expected.item_ids_)
    assert score_matrix(expected).std() > 0.03
    np.testing.assert_allclose(score_matrix(model), score_matrix(expected), rtol=0, atol=1e-3)
    np.testing.assert_allclose(model.loss_curve_, expected.loss_curve_, rtol=1e-4)
    assert model.reg_lambda_ == pytest.approx(expected.reg_lambda_)
    assert vars(model).keys() == vars(expected).keys()


def assert_same_signals(model, expected):
    """Of two hybrids. The weights follow the signals' rounding, so they are only near."""
    assert vars(model).keys() == vars(expected).keys()
    assert list(model.weights_.index) == list(expected.weights_.index)
    for name, wanted in expected._mixture.signals.items():
        signal = model._mixture.signals[name]
        for key, sums in wanted.sums.items():
            np.testing.assert_allclose(signal.sums[key], sums, rtol=1e-6, atol=1e-9)
        for key, matrix in wanted.matrices.items():
            np.testing.assert_allclose(signal.matrices[key].toarray(), matrix.toarray(), rtol=1e-5)
        if name == "together":
            np.testing.assert_array_equal(signal.likes.indptr, wanted.likes.indptr)
            np.testing.assert_array_equal(signal.likes.indices, wanted.likes.indices)
        if name == "taste":
            products = [one.vectors @ one.vectors.T for one in (signal, wanted)]
            np.testing.assert_allclose(*products, atol=1e-3)
    np.testing.assert_allclose(model.holdout_scores_, expected.holdout_scores_, atol=0.005)
