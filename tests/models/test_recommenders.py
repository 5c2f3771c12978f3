"""What every recommender does: fitting, predicting and listing."""

import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from recommenders import ALL, frame, ratings, score_matrix
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from threadpoolctl import ThreadpoolController

from sklearn_recsys._base import BaseRecommender
from sklearn_recsys._evaluation.mixin import RankingMixin
from sklearn_recsys._lists.scorer import Scorer
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report

# NumPy's and SciPy's. Other tests may later load faiss, whose own BLAS the package never calls.
BLAS = ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class TwoHopScorer(Scorer):
    matrix: csr_array

    def block(self, rows):
        return (self.matrix[self.users[rows]] @ self.matrix.T @ self.matrix).toarray()


class TwoHops(RankingMixin, BaseRecommender):
    """A model with only the hooks that are required."""

    def __init__(self, *, user_col=None, item_col=None, n_jobs=-1):
        self.user_col, self.item_col, self.n_jobs = user_col, item_col, n_jobs

    def _fit(self, data):
        self._matrix = data.pairs.pattern.matrix(np.ones(len(data.pairs.totals)))

    def _scorer(self, query):
        return TwoHopScorer(query.users, self._training.popularity, self._matrix)


MODELS = ALL | {"TwoHops": lambda X, **params: TwoHops(**params)}
pytestmark = pytest.mark.parametrize("make", MODELS.values(), ids=list(MODELS))


def thirty_items():
    """User 0 has seen items 0 to 24."""
    X = frame([0] * 25 + [1] * 15 + [2] * 10, [*range(25), *range(15, 30), *range(0, 30, 3)])
    return X, ratings(len(X))


def test_lists_are_never_padded(make):
    X, y = thirty_items()
    model = make(X).fit(X, y)
    listed = model.recommend(0, n=40, exclude_seen=True)
    assert sorted(listed["item"]) == [25, 26, 27, 28, 29]
    assert listed["rank"].tolist() == [1, 2, 3, 4, 5]
    assert model.recommend(0, items=[3, 4, 27], exclude_seen=True)["item"].tolist() == [27]
    assert model.recommend(0, items=[]).empty
    assert list(model.recommend([]).columns) == ["user", "item", "score", "rank"]


def test_exclusions_leave_a_list_full(make):
    X, y = thirty_items()
    model = make(X).fit(X, y)
    whole = model.recommend(2, n=30, exclude_seen=True)["item"].tolist()
    listed = model.recommend(2, n=5, exclude=[*whole[:3], 0, 999], exclude_seen=True)
    assert listed["item"].tolist() == whole[3:8]
    assert len(model.recommend(0, n=30, exclude_seen=False)) == 30


def test_lists_are_the_best_predictions_with_ties_by_item(make, small):
    model = make(small.X).fit(small.X, small.y)
    scores = score_matrix(model)
    seen = pd.crosstab(small.X["user"], small.X["item"]).to_numpy() > 0
    best = np.argsort(-np.where(seen, -np.inf, scores).round(11), axis=1, kind="stable")[:, :5]
    listed = model.recommend(n=5, exclude_seen=True)
    assert_array_equal(listed["user"], np.repeat(model.user_ids_, 5))
    assert_array_equal(listed["item"], model.item_ids_[best].ravel())
    assert_allclose(listed["score"], np.take_along_axis(scores, best, 1).ravel(), atol=1e-12)


def test_users_come_back_in_the_order_asked(make, small):
    model = make(small.X).fit(small.X, small.y)
    asked = [model.user_ids_[9], -5, model.user_ids_[2], model.user_ids_[9]]
    one_by_one = pd.concat([model.recommend(user, 3) for user in asked], ignore_index=True)
    pd.testing.assert_frame_equal(model.recommend(asked, 3), one_by_one)


@pytest.mark.parametrize("users", [["007", "7", "1e3", "nan"], [1, 2**32 + 1, 2**53, 2**53 + 1]])
@pytest.mark.parametrize("container", ["pandas", "polars", "rows"])
def test_ids_that_look_alike_stay_apart(make, users, container):
    columns = {"user": users, "item": [1, 2, 3, 4], "price": [0.5, 1.5, 2.5, 3.5]}
    X = {
        "pandas": pd.DataFrame(columns),
        "polars": pl.DataFrame(columns),
        "rows": list(zip(*columns.values(), strict=True)),
    }[container]
    model = make(pd.DataFrame(columns)).fit(X, [1, 2, 3, 5])
    assert model.user_ids_.tolist() == sorted(users)
    for user, item in zip(users, columns["item"], strict=True):
        listed = model.recommend(user, exclude_seen=True)
        assert listed["user"].tolist() == [user] * 3
        assert item not in listed["item"].tolist()


def test_numbers_and_strings_are_not_confused(make):
    X = frame(["1", "2"], [1, 2])
    model = make(X).fit(X, [1, 2])
    with pytest.raises(ValueError, match=r"user ids are strings.*astype\(str\)"):
        model.predict([(1, 1)])
    with pytest.raises(ValueError, match="user ids are strings"):
        model.recommend(1)
    with pytest.raises(ValueError, match=r"item ids are numbers.*astype\(int\)"):
        model.recommend("1", exclude=["2"])
    assert model.predict([("1", 1.0)]) == model.predict([("1", 1)])


def test_a_failed_fit_changes_nothing(make, small):
    y = np.array(small.y, float)
    y[17] = np.nan
    model = make(small.X)
    with pytest.raises(ValueError, match="y contains NaN at row 17"):
        model.fit(small.X, y)
    with pytest.raises(NotFittedError):
        model.recommend()
    before = score_matrix(model.fit(small.X, small.y))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(small.X[:100], y[:100])
    assert_array_equal(score_matrix(model), before)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("penalty", [None, 0])
def test_more_factors_than_items(make, penalty):
    X = frame(range(10), range(10))
    model = make(X)
    wanted = {"k": 15} | ({} if penalty is None else {"reg_lambda": penalty})
    model.set_params(**{name: v for name, v in wanted.items() if name in model.get_params()})
    assert np.isfinite(score_matrix(model.fit(X, ratings(10)))).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_large_and_nearly_empty_matrix(make):
    n = 70_000
    X = frame(np.arange(n), np.arange(n)[::-1])
    model = make(X)
    if "max_iter" in model.get_params():
        model.set_params(max_iter=2)
    if hasattr(getattr(model, "item_features", None), "toarray"):
        model.set_params(item_features=model.item_features[:, :8])
    tracemalloc.start()
    model.fit(X, ratings(n))
    listed = model.recommend([0, n - 1], n=n, exclude_seen=True)
    report = ranking_report(model, [(n - 1, n - 1)], n=n)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # One byte for each cell of the matrix would be 4.9 GB.
    assert peak < 500e6
    assert set(range(n)) - set(listed.loc[listed["user"] == n - 1, "item"]) == {0}
    assert report["recall"] == 1


@pytest.fixture(scope="module")
def large():
    """Enough rows to be split between threads, with repeats whose sums depend on their order."""
    X = make_interactions(1500, 400, 90_000, random_state=1).X
    X = pd.concat([X, X[:6000], X[:6000]], ignore_index=True)
    rng = np.random.default_rng(0)
    return X, rng.uniform(1, 5, len(X)), rng.uniform(0.5, 2, len(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_seed_gives_one_model(make, large):
    X, y, weights = large
    model = make(X, n_jobs=1)
    if "max_iter" in model.get_params():
        model.set_params(max_iter=4)
    expected = model.fit(X, y, weights).recommend(range(100))
    order = np.random.default_rng(1).permutation(len(X))
    model.set_params(n_jobs=3).fit(X.iloc[order], y[order], weights[order])
    pd.testing.assert_frame_equal(model.recommend(range(100)), expected, check_exact=True)


def test_thread_limits_are_restored(make, small, monkeypatch):
    def limits():
        return [pool["num_threads"] for pool in BLAS.info()]

    def interrupt(*args):
        assert set(limits()) == {1}
        raise KeyboardInterrupt

    with BLAS.limit(limits=2):
        before = limits()
        model = make(small.X).fit(small.X, small.y)
        assert limits() == before
        monkeypatch.setattr(type(model), "_fit", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit(small.X, small.y)
        assert limits() == before


def test_the_dtype_of_y_does_not_matter(make, small):
    y = np.asarray(small.y) > 3
    scores = [
        score_matrix(make(small.X).fit(small.X, y.astype(t))) for t in (float, "i8", "u1", bool)
    ]
    for other in scores[1:]:
        assert_array_equal(other, scores[0])


def test_a_weight_is_a_repeat(make, small):
    weights = np.random.default_rng(0).integers(0, 3, len(small.X))
    rows = np.repeat(np.arange(len(weights)), weights)
    weighted = make(small.X).fit(small.X, small.y, sample_weight=weights)
    repeated = make(small.X).fit(small.X.iloc[rows], np.asarray(small.y)[rows])
    assert_allclose(score_matrix(weighted), score_matrix(repeated), atol=1e-9)


def test_an_unknown_user_gets_well_liked_items(make):
    # The last items are both the most often and the best rated.
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((200, 30)) < np.linspace(0.05, 0.9, 30))
    X = frame(users, items)
    model = make(X).fit(X, 1 + items / 8 + rng.normal(0, 0.2, len(X)))
    listed = model.recommend(-1, n=3)
    assert listed["item"].min() >= 24
    assert_allclose(listed["score"], model.predict(listed[["user", "item"]]))


def test_ids_that_occur_in_one_fold_only(make, small):
    model = make(small.X).fit(small.X, small.y)
    user, item = model.user_ids_[0], model.item_ids_[0]
    test = frame([-1, user, -1, model.user_ids_[1]], [item, -1, -1, -2])
    assert np.isfinite(model.predict(test)).all()
    assert np.isfinite(model.score(test, [1, 2, 3, 4]))
    assert np.isfinite(ranking_report(model, test)).all()


def test_one_hit_in_ten(make, small):
    model = make(small.X).fit(small.X, small.y)
    third = model.recommend(model.user_ids_[0], exclude_seen=True).iloc[[2]]
    report = ranking_report(model, third[["user", "item"]])
    assert report[["precision", "recall", "ndcg", "mrr"]].tolist() == [0.1, 1, 0.5, 1 / 3]


def test_clone_and_pickle(make, small):
    model = make(small.X).fit(small.X, small.y)
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(small.X, small.y)):
        pd.testing.assert_frame_equal(twin.recommend(), model.recommend(), check_exact=True)
