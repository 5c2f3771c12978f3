import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

from sklearn_recsys._solvers.wide_ridge import WideRidge
from sklearn_recsys._utils.threads import Threads


def problem(n_rows, n_columns, n_targets):
    rng = np.random.default_rng(0)
    # As with words, a few columns are in most rows.
    features = (rng.random((n_rows, n_columns)) < 1 / np.arange(1, n_columns + 1) ** 0.7) * 0.3
    noise = rng.normal(3, 1, (n_rows, n_targets))
    return features, features @ rng.normal(size=(n_columns, n_targets)) + noise


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 40), (60, 500), (2, 1)])
def test_it_is_ridge_with_a_penalty_for_each_target(form, shape):
    features, targets = problem(*shape, 40)
    weights, penalties = np.linspace(1, 5, shape[0]), np.geomspace(0.5, 50, 40)
    oracle = Ridge(penalties).fit(features, targets, weights / weights.mean())
    coef, intercept = WideRidge(form(features), weights).solve(targets, penalties, Threads(1), 60)
    assert_allclose(coef, oracle.coef_.T, atol=1e-3)
    assert_allclose(intercept, oracle.intercept_, atol=1e-3)


def test_the_usual_steps_come_close_whatever_the_threads():
    features, targets = problem(1000, 600, 70)
    ridge, expected = WideRidge(sparse.csr_array(features)), Ridge(2).fit(features, targets).coef_.T
    coef = ridge.solve(targets, 2, Threads(1))[0]
    assert np.linalg.norm(coef - expected) < 0.01 * np.linalg.norm(expected)
    with Threads(2) as threads:
        assert_array_equal(ridge.solve(targets, 2, threads)[0], coef)


def test_features_or_targets_that_say_nothing_give_the_mean():
    features, targets = problem(20, 5, 2)
    for x, y in [(sparse.csr_array((20, 5)), targets), (features, np.zeros((20, 2)))]:
        coef, intercept = WideRidge(x).solve(y, 2, Threads(1))
        assert not coef.any()
        assert_allclose(intercept, y.mean(axis=0), rtol=1e-6)
