"""A warm fit ends where a cold one does, whatever came before it."""

import numpy as np
import pytest
from recommenders import content, score_matrix
from sklearn.base import clone

from sklearn_recsys import WALS, CollaborativeFilter, WeightedMF

pytestmark = pytest.mark.filterwarnings("ignore:The factors are all but zero")

MODELS = {
    "WALS": lambda X: WALS(k=6),
    "cholesky": lambda X: WALS(k=6, solver="cholesky"),
    "WeightedMF": lambda X: WeightedMF(k=6, confidence="log"),
    "CollaborativeFilter": lambda X: CollaborativeFilter(k=6),
    "gd": lambda X: CollaborativeFilter(k=6, solver="gd", normalization="item"),
    "Content": lambda X: content(X, solver="gd"),
}


@pytest.fixture(params=MODELS.values(), ids=list(MODELS))
def model(request, small):
    return request.param(small.X).set_params(warm_start=True, random_state=0)


def assert_as_good_as_cold(warm, log):
    cold = clone(warm).fit(log.X, log.y)
    assert warm.fit(log.X, log.y).loss_curve_[-1] < 1.01 * cold.loss_curve_[-1]


@pytest.mark.parametrize("path", [[1e6, 3], [15, 3], [1, 20, 2], [30, 12, 10, 8, 6, 4]])
def test_any_path_of_penalties(model, small, path):
    for penalty in path:
        assert_as_good_as_cold(model.set_params(reg_lambda=penalty), small)


@pytest.mark.parametrize("updated", [False, True])
def test_from_a_log_too_small_for_the_penalty(model, small, updated):
    model.set_params(reg_lambda=4).fit(small.X[::12], small.y[::12])
    if updated:
        rest = np.arange(len(small.y)) % 12 > 0
        model.partial_fit(small.X[rest], small.y[rest])
    assert_as_good_as_cold(model, small)


def test_the_same_objective_is_not_disturbed(model, small):
    before = score_matrix(model.set_params(reg_lambda=12).fit(small.X, small.y))
    after = score_matrix(model.set_params(max_iter=1, tol=0).fit(small.X, small.y))
    assert np.abs(after - before).max() < 0.05
