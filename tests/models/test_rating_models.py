"""What the rating models share: normalization, solver failures and hard ratings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rating_logs import GRADIENT, content_model, random_log
from recommenders import frame, rmse, score_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from sklearn_recsys import BayesianMF, CollaborativeFilter, ContentBasedRegressor, WeightedMF
from sklearn_recsys.datasets import interactions_from_matrix

_ = np.nan
# Rows are items, and the fifth user has rated nothing.
WORKED = np.array(
    [[5, 5, 0, 0, _], [5, _, _, 0, _], [_, 4, 0, _, _], [0, 0, 5, 4, _], [0, 0, 5, 0, _]]
)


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


@pytest.mark.parametrize("solver", GRADIENT)
@pytest.mark.parametrize("make", [CollaborativeFilter, WeightedMF, content_model])
def test_gradient_solvers_say_when_they_fail(make, solver):
    data = random_log(5)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate=1000"):
        make(solver=solver, learning_rate=1000).fit(*data)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        make(solver=solver, max_iter=2).fit(*data)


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


@pytest.mark.parametrize("weight", [1e-3, 20])
def test_defaults_do_not_depend_on_the_unit_of_the_weights(small, weight):
    for model in (CollaborativeFilter(normalization="item", random_state=0), BayesianMF()):
        expected = model.fit(small.X, small.y).predict(small.X)
        assert_allclose(model.fit(small.X, small.y, weight).predict(small.X), expected, atol=0.01)
