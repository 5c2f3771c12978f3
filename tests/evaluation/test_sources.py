"""Frames of lists and outside estimators, judged as our own models are."""

import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from recommenders import frame
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import WALS, MostPopular, Rules
from sklearn_recsys.metrics import backtest, ranking_by_user, ranking_report, ranking_scorer
from sklearn_recsys.model_selection import PerUserKFold

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Bestsellers(BaseEstimator):
    def __init__(self, skip=0):
        self.skip = skip

    def fit(self, X, y=None):
        self.seen_, self.top_ = X[["user", "item"]], X.groupby("item")["user"].nunique()
        return self

    def recommend(self, users, n, *, exclude_seen):
        top = self.top_.sort_values(ascending=False, kind="stable").index[self.skip :]
        lists = pd.DataFrame({"user": users}).merge(top.to_frame(), how="cross")
        new = lists.merge(self.seen_, how="left", indicator=True)["_merge"] == "left_only"
        return (lists[new] if exclude_seen else lists).groupby("user").head(n)


@pytest.fixture(scope="module")
def split(small):
    """With test users and items that are new, and test pairs that are not."""
    train, test = train_test_split(small.X, test_size=0.3, random_state=0)
    train = train[(train["user"] % 10 != 0) & (train["item"] % 10 != 0)]
    test = pd.concat([test, train[:100]])
    return WALS(k=4, random_state=0).fit(train), train, test


@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize("items", [None, range(0, 90, 3)])
def test_a_models_lists_give_its_report(split, exclude_seen, items):
    model, train, test = split
    options = {"exclude_seen": exclude_seen, "items": items}
    expected = ranking_report(model, test, **options)
    users = test["user"].unique()
    lists, everything = (
        model.recommend(users, **options),
        model.recommend(users, 99, exclude_seen=False),
    )
    for source in [
        lists,
        lists.sample(frac=1, random_state=0),
        lists[["item", "user"]],
        lists.rename(columns=str.title)[::-1],
        pl.from_pandas(lists),
        everything,
        SimpleNamespace(recommend=model.recommend),
        FrozenEstimator(model),
    ]:
        found = ranking_report(source, test, train=train, **options)
        assert_series_equal(found, expected, check_exact=True)


def test_items_limit_the_lists_and_the_relevant_rows():
    model = MostPopular().fit(frame([1, 2, 2, 3], ["a", "a", "b", "c"]))
    test = frame([1, 1, 3], ["b", "c", "a"])
    report = ranking_report(model, test, n=1, items=["c", "new"])
    assert report[["recall", "coverage"]].tolist() == [1, 0.5]
    scorer = pickle.loads(pickle.dumps(ranking_scorer("recall", 1, items=iter(["c"]))))
    assert scorer(model, test) == scorer(model, test) == 1
    with pytest.raises(ValueError, match="item ids are strings"):
        ranking_report(model, test, items=[1])


def test_users_means_are_the_report(split):
    model, _, test = split
    by_user = ranking_by_user(model, test)
    assert_series_equal(by_user.mean(), ranking_report(model, test)[:6])
    own = ranking_report(model, test[test["user"] == 7])[:6]
    assert_series_equal(by_user.loc[7], own, check_names=False)


def test_a_user_with_no_list_scores_zero():
    test = frame([1, 2, 3], "a")
    with pytest.warns(UserWarning, match="2 of the 3 test users have no list"):
        report = ranking_report(frame([1, 9], "a"), test)
    assert report["ndcg"] == 1 / 3
    assert report[["coverage", "novelty"]].isna().all()
    with pytest.warns(UserWarning, match="3 of the 3"):
        assert ranking_report(pd.DataFrame(), test)["ndcg"] == 0


@pytest.mark.parametrize(
    ("lists", "train", "message", "mrr"),
    [
        (frame(1, ["b", "a"]), [(1, "b")], "fewer than 10 items", 1),
        (frame(1, ["b", "a"]).assign(rank=1), None, "equal rank", 0.5),
    ],
)
def test_doubtful_lists_warn(lists, train, message, mrr):
    with pytest.warns(UserWarning, match=message):
        assert ranking_report(lists, [(1, "a")], train=train)["mrr"] == mrr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (frame([1, 1], ["a", "a"]), "item 'a' is more than once in the list of the user 1"),
        (frame([1], ["a"]).rename(columns={"item": "sku"}), r"got the columns \['user', 'sku'\]"),
        (frame(["1"], ["a"]), r"user ids are numbers.*astype\(int\)"),
        (frame([1], [5]), r"item ids are strings.*astype\(str\)"),
        (frame([1, 1], ["a", None]), "missing id"),
        (frame([1], [["a", "b"]]), "holds whole lists.*explode"),
        (frame([1], ["a"]).assign(rank="top"), "rank at row 0"),
        ({1: ["a"]}, "Expected a frame of lists"),
        (SimpleNamespace(recommend=lambda user, seen, N: None), "cannot be called as recommend"),
        (SimpleNamespace(recommend=lambda *args, **options: ["a"]), "must be a frame"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ranking_report(source, [(1, "a")])


def test_bad_training_rows():
    with pytest.raises(ValueError, match="but train has '1'"):
        ranking_report(frame([1], "a"), [(1, "a")], train=[("1", "b")])
    with pytest.raises(ValueError, match="train has 0 rows"):
        ranking_report(frame([1], "a"), [(1, "a")], train=[])


def test_an_outside_estimator_in_scikit_learns_tools(small):
    options = {"cv": PerUserKFold(2), "scoring": ranking_scorer(), "error_score": "raise"}
    expected = cross_validate(MostPopular(), small.X, **options)["test_score"]
    for model in (Bestsellers(), make_pipeline(FunctionTransformer(), Bestsellers())):
        assert np.array_equal(cross_validate(model, small.X, **options)["test_score"], expected)
    search = GridSearchCV(Bestsellers(), {"skip": [40, 0]}, **options).fit(small.X)
    assert search.best_params_ == {"skip": 0}
    test = small.X.assign(user=small.X["user"] + 1)
    assert_frame_equal(ranking_by_user(search, test), ranking_by_user(search.best_estimator_, test))


def test_a_pipelines_codes_are_not_passed_off_as_ids(split):
    _, train, test = split
    shift = FunctionTransformer(lambda X: X.assign(user=X["user"] + 1))
    pipeline = make_pipeline(shift, MostPopular()).fit(train)
    assert_series_equal(
        ranking_report(pipeline, test), ranking_report(MostPopular().fit(train), test)
    )
    with pytest.raises(ValueError, match="change the ids"):
        ranking_by_user(pipeline, test)


LIST = pd.DataFrame({"user": "ann", "item": ["tea", "jam", "egg", "fig"], "score": [4, 3, 2, 1]})


@pytest.mark.parametrize(
    "lists",
    [
        LIST.assign(score=[3, 4, 1, 2]),
        LIST.assign(Position=[2, 1, 3, 4]),
        LIST.assign(rank=[2, 1, 3, 4]).set_index("rank"),
    ],
)
def test_lists_without_a_rank_follow_the_order_that_they_have(lists):
    assert ranking_report(lists, [("ann", "tea")])["mrr"] == 0.5


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        (LIST.assign(item=LIST["item"].str.upper()), "No item of the source, such as 'EGG'"),
        (LIST.assign(rank=LIST["score"].rank()), "scores rise with the rank"),
        (LIST.assign(rank=LIST["score"]), "scores rise with the rank"),
        (LIST[::-1].assign(rank=[1, 2, 3, 4]), "scores rise with the rank"),
        (LIST[::-1].rename(columns={"score": "prediction"}), "not in the order of 'prediction'"),
        (LIST[::-1], "either end may be the best"),
        (LIST.assign(score=[1, 2, None, 1]), "score at row 2 .* missing"),
    ],
)
def test_lists_that_may_be_misread_are_refused(lists, message):
    with pytest.raises(ValueError, match=message):
        ranking_report(lists, [("ann", item) for item in "abcdefghij"], train=[("ann", "rye")])


def test_max_seen_holds_in_a_backtest_for_ours_and_for_others():
    X = frame(np.repeat(np.arange(40), 6), np.tile([1, 2, 3], 80))
    is_test = np.arange(len(X)) % 6 >= 3

    class Everything:
        def fit(self, X):
            return self

        def recommend(self, users, n, *, exclude_seen):
            return frame(np.repeat(users, 3), np.tile([1, 2, 3], len(users)))

    models = {"ours": MostPopular(), "other": Everything()}
    cv = [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    options = {"exclude_seen": False, "metric": "recall", "baselines": False}
    with warnings.catch_warnings(action="ignore"):
        result = backtest(
            models, X.assign(time=is_test * 1), cv=cv, rules=Rules(max_seen=1), **options
        )
    assert result.summary["mean"].tolist() == pytest.approx([1 / 3, 1 / 3])


def test_reranked_lists_and_known_items_that_miss_are_not_mentioned():
    assert ranking_report(LIST.assign(rank=[2, 1, 4, 3]), [("ann", "tea")])["mrr"] == 0.5
    test = [("ann", item) for item in "abcdefghij"]
    assert ranking_report(LIST, test, train=[("ann", "rye"), ("bo", "tea")])["mrr"] == 0
