"""The rating models against the textbook, and on hard ratings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from recommenders import dense, frame, rmse, score_matrix
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

from sklearn_recsys import BayesianMF, CollaborativeFilter, ContentBasedRegressor, WeightedMF
from sklearn_recsys._solvers import ridge
from sklearn_recsys.datasets import interactions_from_matrix

_ = np.nan
# Rows are items, and the fifth user has rated nothing.
WORKED = np.array(
    [[5, 5, 0, 0, _], [5, _, _, 0, _], [_, 4, 0, _, _], [0, 0, 5, 4, _], [0, 0, 5, 0, _]]
)
GRADIENT = ["gd", "sgd", "minibatch"]


def both(**params):
    features = {
        "item_features": [[0.9, 0], [1, 0.01], [0.99, 0], [0.1, 1], [0, 0.9]],
        "item_ids": range(5),
    }
    return [
        CollaborativeFilter(k=2, reg_lambda=1, **params),
        ContentBasedRegressor(**features, **params),
    ]


@pytest.mark.parametrize("model", both(normalization="item"))
def test_the_worked_example(model):
    model.fit(*interactions_from_matrix(WORKED.T))
    assert model.predict(frame(4, range(5))).tolist() == [2.5, 2.5, 2, 2.25, 1.25]
    assert model.item_means_.tolist() == [2.5, 2.5, 2, 2.25, 1.25]


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("normalization", ["item", "user", None])
def test_cold_start_predictions(which, normalization):
    X, y = interactions_from_matrix(WORKED.T)
    model = both(normalization=normalization)[which].fit(X, y)
    expected = np.array([1.25, np.nanmean(WORKED[:, 1]), np.nanmean(WORKED)]) * (
        normalization is not None
    )
    assert_allclose(model.predict([(9, 4), (1, 9), (9, 9)]), expected)


def random_log(seed, n=500):
    rng = np.random.default_rng(seed)
    X = frame(rng.integers(0, 20, n), rng.integers(0, 30, n))
    tastes = rng.normal(size=(20, 2))[X["user"]] * rng.normal(size=(30, 2))[X["item"]]
    return X, 3 + tastes.sum(1) + rng.normal(size=n), rng.uniform(0.5, 2, n)


def parameters(model):
    """U, V, b_u and b_i, the last two read from the cold-start predictions."""
    mean = model.predict([(-1, -1)])
    biases = [model.predict(frame(model.user_ids_, -1)), model.predict(frame(-1, model.item_ids_))]
    return [dense(model.user_factors_), dense(model.item_factors_), *(b - mean for b in biases)]


def objective(model, X, y, weights, U, V, b_u, b_i):
    u, i = X["user"].to_numpy(), X["item"].to_numpy()
    loss = model.reg_lambda_ * ((U**2).sum() + (V**2).sum())
    if model.normalization == "bias":
        baseline = np.average(y, weights=weights) + b_u[u] + b_i[i]
        loss += 4 * (b_u @ b_u + b_i @ b_i)
    elif model.normalization:
        key = u if model.normalization == "user" else i
        baseline = (np.bincount(key, weights * y) / np.bincount(key, weights))[key]
    else:
        baseline = 0
    return (loss + weights @ ((U[u] * V[i]).sum(1) + baseline - y) ** 2) / 2


def finite_differences(function, arrays):
    slopes = [np.zeros_like(array) for array in arrays]
    for array, slope in zip(arrays, slopes, strict=True):
        for at in np.ndindex(array.shape):
            for sign in (1, -1):
                array[at] += sign * 1e-5
                slope[at] += sign * function(*arrays) / 2e-5
                array[at] -= sign * 1e-5
    return slopes


@pytest.mark.parametrize("normalization", ["bias", "item", "user", None])
def test_als_ends_where_the_gradient_vanishes(normalization):
    data = random_log(0)
    model = CollaborativeFilter(
        k=2, reg_lambda=3, normalization=normalization, clip=False, random_state=0
    )
    found = parameters(model.set_params(tol=0, max_iter=300).fit(*data))
    assert model.loss_curve_[-1] == pytest.approx(objective(model, *data, *found), 1e-5)
    assert np.abs(found[0]).max() > 0.5
    for slope in finite_differences(lambda *arrays: objective(model, *data, *arrays), found):
        assert_allclose(slope, 0, atol=2e-3)
    for solver in GRADIENT:
        other = CollaborativeFilter(**model.get_params() | {"solver": solver, "tol": 1e-4}).fit(
            *data
        )
        assert other.loss_curve_[-1] == pytest.approx(
            objective(other, *data, *parameters(other)), 1e-5
        )
        assert other.loss_curve_[-1] < 1.02 * model.loss_curve_[-1]


@pytest.mark.parametrize(("solver", "size"), [("gd", None), ("sgd", 1), ("minibatch", 5)])
def test_an_epoch_of_small_constant_steps_follows_the_gradient(solver, size):
    X, y, weights = random_log(1)
    kept = ~X.duplicated()
    data = X[kept][:300], y[kept][:300], weights[kept][:300]
    model = CollaborativeFilter(
        k=2, reg_lambda=5, clip=False, max_iter=1, tol=0, warm_start=True, random_state=0
    )
    # Fitted to other ratings with the same mean, so that the gradient is far from 0.
    mean = np.average(data[1], weights=data[2])
    start = parameters(model.fit(data[0], 2 * data[1] - mean, data[2]))
    slopes = finite_differences(lambda *arrays: objective(model, *data, *arrays), start)
    model.set_params(solver=solver, batch_size=size or 1, learning_rate=1e-4 * (size or 300))
    for before, after, slope in zip(start, parameters(model.fit(*data)), slopes, strict=True):
        assert_allclose((before - after) / 1e-4, slope, rtol=0.005, atol=0.05)
    assert np.abs(slopes[0]).max() > 1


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


def content_model(**params):
    features = np.random.default_rng(0).normal(1, 1, (30, 3))
    return ContentBasedRegressor(item_features=features, item_ids=range(30), clip=False, **params)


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


@pytest.mark.parametrize("solver", GRADIENT)
@pytest.mark.parametrize("make", [CollaborativeFilter, WeightedMF, content_model])
def test_gradient_solvers_say_when_they_fail(make, solver):
    data = random_log(5)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate=1000"):
        make(solver=solver, learning_rate=1000).fit(*data)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        make(solver=solver, max_iter=2).fit(*data)


def test_every_epoch_is_shuffled_by_the_seed():
    fits = [
        content_model(solver="sgd", random_state=seed).fit(*random_log(6)) for seed in (0, 0, 1)
    ]
    assert_array_equal(fits[0].coef_, fits[1].coef_)
    assert not np.array_equal(fits[0].coef_, fits[2].coef_)


REGRESSORS = {
    "als": lambda data: CollaborativeFilter(k=4, random_state=0),
    "sgd": lambda data: CollaborativeFilter(k=4, solver="sgd", random_state=0),
    "gd": lambda data: CollaborativeFilter(k=4, solver="gd", random_state=0),
    "content": lambda data: ContentBasedRegressor(item_features=data["items"][data.genres]),
    "content-minibatch": lambda data: ContentBasedRegressor(
        item_features=data["items"][data.genres], solver="minibatch", random_state=0
    ),
    "bayesian": lambda data: BayesianMF(k=4),
}


@pytest.mark.parametrize("make", REGRESSORS.values(), ids=list(REGRESSORS))
class TestHardRatings:
    @pytest.mark.parametrize(("scale", "shift"), [(20, 0), (1, -3), (1e-6, 0), (1, 1e6)])
    def test_other_scales_give_the_same_relative_error(self, make, small, scale, shift):
        X, X_test, y, y_test = train_test_split(small.X, small.y, random_state=0)
        plain = rmse(make(small).fit(X, y), X_test, y_test)
        moved = rmse(make(small).fit(X, scale * y + shift), X_test, scale * y_test + shift)
        assert moved / scale == pytest.approx(plain, 1e-3)
        assert plain < 0.95 * y_test.std()

    def test_mostly_ones_with_a_long_tail(self, make, small):
        y = np.minimum(np.random.default_rng(0).zipf(2.2, len(small.X)), 660).astype(float)
        y[0] = 660
        model = make(small).fit(small.X, y)
        scores = score_matrix(model)
        assert 1 <= scores.min() <= np.median(scores) < 5
        assert rmse(model, small.X, y) <= y.std()

    def test_a_user_who_rated_everything_zero(self, make, small):
        X = pd.concat([small.X[["user", "item"]], frame(-1, small.X["item"].unique())])
        model = make(small).fit(X, np.append(small.y, np.zeros(len(X) - len(small.X))))
        assert score_matrix(model)[0].mean() < 0.5

    def test_a_user_with_one_rating(self, make, small):
        item = small.X["item"].iloc[0]
        X = pd.concat([small.X[["user", "item"]], frame([-2, -1], item)])
        low, high = score_matrix(make(small).fit(X, np.append(small.y, [1, 5])))[:2]
        assert 1 <= low.mean() < high.mean() <= 5

    def test_a_pair_rated_both_4_and_5(self, make, small):
        pair = small.X[["user", "item"]][:1]
        X = pd.concat([small.X[["user", "item"]], pair, pair])
        model = make(small).set_params(clip=False)
        model.fit(X, np.append(small.y, [4, 5]), np.append(np.ones(len(small.X)), [500, 500]))
        assert model.predict(pair)[0] == pytest.approx(4.5, abs=0.1)

    def test_constant_ratings_name_wals(self, make, small):
        with pytest.warns(UserWarning, match="use WALS"):
            model = make(small).fit(small.X, np.full(len(small.X), 0.1))
        assert_array_equal(score_matrix(model), 0.1)


def test_lists_rank_by_the_unclipped_score():
    model = ContentBasedRegressor(
        item_features=[[0], [1], [2], [3]], item_ids=range(4), reg_lambda=0
    )
    model.set_params(normalization=None).fit(frame(0, [0, 1]), [1, 2])
    assert model.predict(frame(0, [2, 3])).tolist() == [2, 2]
    assert model.recommend(0)["item"].tolist() == [3, 2]


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_too_small_a_step_does_not_pass_for_convergence(small, solver):
    model = CollaborativeFilter(normalization=None, solver=solver, learning_rate=1e-7, max_iter=20)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter or learning_rate"):
        assert model.fit(small.X, small.y).n_iter_ == 20


@pytest.mark.parametrize("weight", [1e-3, 20])
def test_defaults_do_not_depend_on_the_unit_of_the_weights(small, weight):
    for model in (CollaborativeFilter(normalization="item", random_state=0), BayesianMF()):
        expected = model.fit(small.X, small.y).predict(small.X)
        assert_allclose(model.fit(small.X, small.y, weight).predict(small.X), expected, atol=0.01)


def test_vanished_factors_give_no_silent_neighbors(small):
    model = CollaborativeFilter(reg_lambda=200).fit(small.X, small.y)
    with pytest.warns(UserWarning, match="all but zero"):
        model.similar_items(1)


def test_one_rating_is_not_taken_at_its_word(small):
    model = ContentBasedRegressor(item_features=small.items[small.genres]).fit(small.X, small.y)
    prior = model.predict([(-1, 1)])[0]
    folded = model.recommend_from([(-1, 1)], [1], items=[1], exclude_seen=False)["score"][0]
    assert folded == pytest.approx(prior + (1 - prior) / (1 + 4))
