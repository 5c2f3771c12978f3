"""ContentBasedRegressor against ridge regression and the textbook."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rating_logs import GRADIENT, content_model, random_log
from recommenders import dense, frame, score_matrix
from scipy import sparse
from sklearn.linear_model import Ridge

from sklearn_recsys import ContentBasedRegressor
from sklearn_recsys._solvers import ridge


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_features", [3, 40, 70, 300])
@pytest.mark.parametrize("small_size", [2**20, 0])
def test_the_content_model_is_ridge_user_by_user(form, n_features, small_size, monkeypatch):
    monkeypatch.setattr(ridge, "_SMALL", small_size)
    rng = np.random.default_rng(0)
    features = rng.normal(2, 1, (120, n_features)) * (rng.random((120, n_features)) < 0.3)
    X = frame(np.repeat(range(4), [1, 5, 60, 400]), rng.integers(0, 120, 466))
    y, weights = rng.normal(size=466), rng.uniform(0.5, 2, 466)
    model = ContentBasedRegressor(item_features=form(features), item_ids=range(120), reg_lambda=2)
    model.set_params(normalization=None, clip=False).fit(X, y, weights)
    assert (
        sparse.issparse(model.coef_)
        == sparse.issparse(model.transform(X))
        == (form is not np.asarray)
    )
    loss = 0
    for user, rows in X.groupby("user"):
        own = features[rows["item"]]
        oracle = Ridge(alpha=2).fit(own, y[rows.index], weights[rows.index])
        assert_allclose(dense(model.coef_)[user], oracle.coef_, atol=1e-8)
        assert model.intercept_[user] == pytest.approx(oracle.intercept_, abs=1e-8)
        assert_allclose(score_matrix(model)[user], oracle.predict(features), atol=1e-8)
        loss += weights[rows.index] @ (oracle.predict(own) - y[rows.index]) ** 2 / 2
        loss += oracle.coef_ @ oracle.coef_
    assert model.loss_curve_[-1] == pytest.approx(loss)


@pytest.mark.parametrize("n_features", [8, 80])
def test_no_penalty_gives_the_shortest_exact_fit(n_features):
    features, y = np.random.default_rng(0).normal(size=(4, n_features)), np.array([1.0, 5, 2, 4])
    model = ContentBasedRegressor(item_features=features, item_ids=range(4), reg_lambda=0)
    model.set_params(normalization=None).fit(frame(0, range(4)), y)
    assert_allclose(
        model.coef_[0], np.linalg.pinv(features - features.mean(0)) @ (y - 3), atol=1e-8
    )
    assert_allclose(model.predict(frame(0, range(4))), y, atol=1e-6)


@pytest.mark.parametrize("solver", GRADIENT)
def test_the_content_models_gradient_solvers_reach_the_exact_one(solver):
    data = random_log(2)
    exact, model = (
        content_model().fit(*data),
        content_model(solver=solver, tol=1e-7, random_state=0).fit(*data),
    )
    assert model.loss_curve_[-1] == pytest.approx(exact.loss_curve_[-1], 1e-4)
    assert_allclose(score_matrix(model), score_matrix(exact), atol=0.03)


def test_the_content_models_constant_step_is_the_textbooks():
    X = random_log(3)[0].drop_duplicates()
    y = np.random.default_rng(0).normal(3, 1, len(X))
    model = content_model(
        solver="gd", learning_rate=0.05, max_iter=7, tol=0, normalization=None
    ).fit(X, y)
    mine = (X["user"] == 0).to_numpy()
    design, theta = (
        np.column_stack([np.ones(mine.sum()), model.item_features[X["item"][mine]]]),
        np.zeros(4),
    )
    for _ in range(7):
        theta -= (
            0.05 / mine.sum() * (design.T @ (design @ theta - y[mine]) + 30 * theta * [0, 1, 1, 1])
        )
    assert_allclose([model.intercept_[0], *model.coef_[0]], theta, atol=1e-5)


def test_without_features_the_content_model_is_the_bias_baseline():
    X, y, weights = random_log(4)
    design = pd.get_dummies(X.astype("category")).to_numpy(float)
    mean = np.average(y, weights=weights)
    expected = mean + Ridge(alpha=4, fit_intercept=False).fit(design, y - mean, weights).predict(
        design
    )
    assert_allclose(
        ContentBasedRegressor(clip=False).fit(X, y, weights).predict(X), expected, atol=1e-5
    )


def test_every_epoch_is_shuffled_by_the_seed():
    fits = [
        content_model(solver="sgd", random_state=seed).fit(*random_log(6)) for seed in (0, 0, 1)
    ]
    assert_array_equal(fits[0].coef_, fits[1].coef_)
    assert not np.array_equal(fits[0].coef_, fits[2].coef_)


def test_lists_rank_by_the_unclipped_score():
    model = ContentBasedRegressor(
        item_features=[[0], [1], [2], [3]], item_ids=range(4), reg_lambda=0
    )
    model.set_params(normalization=None).fit(frame(0, [0, 1]), [1, 2])
    assert model.predict(frame(0, [2, 3])).tolist() == [2, 2]
    assert model.recommend(0)["item"].tolist() == [3, 2]


def test_one_rating_is_not_taken_at_its_word(small):
    model = ContentBasedRegressor(item_features=small.items[small.genres]).fit(small.X, small.y)
    prior = model.predict([(-1, 1)])[0]
    folded = model.recommend_from([(-1, 1)], [1], items=[1], exclude_seen=False)["score"][0]
    assert folded == pytest.approx(prior + (1 - prior) / (1 + 4))
