"""The frames of a backtest, and what it does with bad input."""

import gc
import pickle
import threading
import tracemalloc
import warnings
import weakref

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from backtest_models import CV, DATA, Outside, failing_on, given_only
from scipy import stats
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import WALS, HybridRecommender, MostPopular, Rules
from sklearn_recsys._evaluation.comparison import compare, pool_folds, ratio_interval
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_by_user, ranking_comparison, ranking_report
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = DATA.X
MODELS = {"popular": MostPopular(), "WALS": WALS(k=4, random_state=0)}
PRICES = pd.Series(np.arange(120.0) + 50, DATA.items.index)
SECONDS = ["fit_seconds", "list_seconds"]


@pytest.fixture(scope="module")
def result():
    return given_only(MODELS, X, cv=CV, exclude_seen=False)


@pytest.mark.parametrize(
    "options",
    [
        {"n": 5, "min_rating": 4, "items": range(1, 100)},
        {"exclude_seen": False, "item_values": PRICES},
    ],
)
def test_each_split_equals_ranking_report(options):
    models = MODELS | {
        "outside": Outside(),
        "search": GridSearchCV(MostPopular(), {"half_life": ["90D"]}, cv=LeaveLastOut()),
        "pipeline": make_pipeline(FunctionTransformer(), MostPopular(half_life="400D")),
    }
    table = given_only(models, X, DATA.y, cv=CV, **options).by_split.set_index(["split", "model"])
    assert not hasattr(models["WALS"], "user_ids_")
    for split, (train, test) in enumerate(CV.split(X)):
        for name, model in models.items():
            model, row = clone(model, safe=False), table.loc[split, name]
            model.fit(X.iloc[train], DATA.y[train])
            seen = X.iloc[train] if name == "outside" else None
            expected = ranking_report(model, X.iloc[test], DATA.y[test], train=seen, **options)
            assert row[expected.index].tolist() == expected.tolist()
            assert [row["start"], row["end"]] == X["time"].iloc[test].agg(["min", "max"]).tolist()
    assert (table[SECONDS] > 0).all(axis=None)


@pytest.mark.parametrize("items", [None, range(1, 100)])
def test_lists_are_made_under_the_rules(items):
    rules = Rules(exclude=range(1, 9), caps=[(PRICES % 4, 3)], quotas=[(range(60, 90), 2)])
    boosted = Rules(boost=PRICES**3, pool=30)
    [(train, test)] = splits = list(CV.split(X))[-1:]
    models = {"ours": MostPopular(half_life="200D"), "outside": Outside()}
    model, train, test = clone(models["ours"]).fit(X.iloc[train]), X.iloc[train], X.iloc[test]
    plain = given_only(models, X, cv=splits, items=items).by_split
    for given in (rules, boosted):
        lists = model.recommend(test["user"].unique(), items=items, rules=given)
        expected = ranking_report(lists, test, train=train, items=items)
        result = given_only(models, X, cv=splits, items=items, rules=given)
        np.testing.assert_allclose(result.by_split[expected.index], [expected] * 2)
        assert result.by_split["users"].equals(plain["users"])
        assert (result.by_split["ndcg"] != plain["ndcg"]).all()
    assert "Rules(boost=&lt;120 items&gt;, pool=30)" in result.to_html()


def test_a_pool_that_is_too_small_for_a_model_from_elsewhere():
    rules = Rules(items=range(1, 30), pool=10)
    with pytest.warns(UserWarning, match="fewer than 10 items.*Raise the pool"):
        given_only({"outside": Outside()}, X, cv=CV, rules=rules)


def test_the_summary_of_one_split_is_ranking_comparison():
    [(train, test)] = splits = list(LeaveLastOut(2).split(X))
    fitted = {name: clone(model).fit(X.iloc[train]) for name, model in MODELS.items()}
    options = {"metric": "recall", "baseline": "WALS"}
    pd.testing.assert_frame_equal(
        given_only(MODELS, X, cv=splits, **options).summary,
        ranking_comparison(fitted, X.iloc[test], **options),
    )


def test_a_split_that_is_given_twice_adds_no_evidence():
    splits = list(LeaveLastOut(2).split(X))
    once, twice = (given_only(MODELS, X, cv=cv).summary for cv in (splits, splits * 2))
    pd.testing.assert_frame_equal(once, twice)


def test_the_summary_is_the_mean_of_the_splits(result):
    means = result.by_split.groupby("model")["ndcg"].mean()
    np.testing.assert_allclose(result.summary["mean"], means[list(MODELS)])
    assert result._repr_html_() == result.summary._repr_html_()
    assert pickle.loads(pickle.dumps(result)).by_segment.equals(result.by_segment)


def test_two_equally_good_models_differ_one_time_in_twenty():
    """Each user suits one of the two better, in every period in which they come."""
    rng, pooled, as_if_independent = np.random.default_rng(0), [], []
    for _ in range(400):
        chances = rng.beta(0.5, 1.5, (2, 150))
        present = [np.flatnonzero(rng.random(150) < share) for share in (0.5, 0.7, 0.9)]
        folds = [
            [pd.Series(rng.random(len(at)) < own[at], at, float) for at in present]
            for own in chances
        ]
        pooled.append(compare(dict(enumerate(map(pool_folds, folds))), 0)["p_value"][1])
        as_if_independent.append(stats.ttest_rel(*map(np.concatenate, folds)).pvalue)
    assert 0.03 <= np.mean(np.less(pooled, 0.05)) <= 0.07
    assert np.mean(np.less(as_if_independent, 0.05)) > 0.09


def test_the_ends_of_a_ratios_interval_are_where_the_paired_test_turns():
    own, other = np.random.default_rng(0).beta(1, 3, (2, 80))
    for end in ratio_interval(own, other):
        assert stats.ttest_rel(own, end * other).pvalue == pytest.approx(0.05)
    assert ratio_interval(own, np.eye(80)[0]) is None


def test_the_intervals_of_value_are_not_clipped_at_1():
    result = given_only(MODELS, X, cv=CV, metric="value", item_values=PRICES)
    row = result.summary.loc["WALS"]
    assert 1 < row["low"] < row["mean"] < row["high"]
    assert 1 < row["difference"] < row["difference_high"]
    assert row["mean"] == pytest.approx(result.by_split["value"][1::2].mean())
    assert result.by_segment["high"].max() > 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_segments_equal_the_metric_on_their_own_rows():
    log = X.assign(item=X["item"].where(X.index < len(X) - 20, 999))
    parts = []
    for train, test in ((log.iloc[a], log.iloc[b]) for a, b in CV.split(log)):
        test = test.drop_duplicates(["user", "item"])
        n_users = train.groupby("item")["user"].nunique()
        kind = pd.Series("long tail", test.index)
        kind[test["item"].map(n_users) >= n_users.quantile(0.8, "higher")] = "popular items"
        kind[~test["item"].isin(train["item"])] = "new items"
        pairs = pd.MultiIndex.from_frame(test[["user", "item"]])
        kind[pairs.isin(pd.MultiIndex.from_frame(train[["user", "item"]]))] = "repeats"
        model = clone(MODELS["WALS"]).fit(train)
        for segment, rows in [*test.groupby(kind), ("all", test)]:
            part = ranking_by_user(model, rows, exclude_seen=False)
            length = train.groupby("user")["item"].nunique().reindex(part.index, fill_value=0)
            parts.append(
                part.assign(segment=segment, length=length, rows=rows["user"].value_counts())
            )
    cases = pd.concat(parts).reset_index()
    whole = cases["segment"] == "all"
    lengths = cases["length"][whole]
    edges = [-1, 0, *lengths[lengths > 0].quantile([1 / 3, 2 / 3], "lower"), np.inf]
    names = [f"{word} history" for word in ("no", "short", "medium", "long")]
    cases.loc[whole, "segment"] = pd.cut(lengths, edges, labels=names).astype(str)
    expected = cases.groupby("segment").agg(
        users=("user", "nunique"), rows=("rows", "sum"), mean=("ndcg", "mean")
    )

    found = given_only(MODELS, log, cv=CV, exclude_seen=False).by_segment
    found = found[found["model"] == "WALS"].set_index("segment")
    assert len(found) == 8
    np.testing.assert_allclose(found[expected.columns], expected.loc[found.index])


@pytest.mark.parametrize("cv", [LeaveLastOut(3), PerUserKFold(2, random_state=0), CV], ids=str)
def test_a_splitter_takes_the_models_columns(cv):
    plain = MostPopular(half_life="300D")
    expected = given_only({"it": plain}, X, cv=cv).summary
    model = clone(plain).set_params(user_col="cust", item_col="sku", time_col="day")
    renamed = X[["item", "user", "time"]].set_axis(["sku", "cust", "day"], axis=1)
    for given in (model, make_pipeline(FunctionTransformer(), model)):
        pd.testing.assert_frame_equal(given_only({"it": given}, renamed, cv=cv).summary, expected)


def test_any_kind_of_table(result):
    models = {"popular": MostPopular(user_col=0, item_col=1)}
    splits, pairs = list(CV.split(X)), X[["user", "item"]]
    for table in [pairs.to_numpy(), pairs.to_numpy().tolist(), pl.from_numpy(pairs.to_numpy())]:
        found = given_only(models, table, cv=splits, exclude_seen=False).by_split
        assert found["ndcg"].tolist() == result.by_split["ndcg"][::2].tolist()
        assert "start" not in found


def test_a_failure_is_in_the_result_and_spares_the_others(result):
    with pytest.warns(UserWarning, match="'bad' failed on 1 of 3 splits.*KeyError"):
        found = given_only(MODELS | {"bad": failing_on(1)}, X, cv=CV, exclude_seen=False)
    pd.testing.assert_frame_equal(found.summary[:2], result.summary)
    assert found.summary.loc["bad"].isna().all()
    bad = found.by_split[found.by_split["model"] == "bad"]
    assert bad["error"].notna().tolist() == bad["ndcg"].isna().tolist() == [False, True, False]

    with pytest.warns(UserWarning, match="'bad' failed"):
        found = given_only({"bad": failing_on(1)} | MODELS, X, cv=CV, exclude_seen=False)
    assert found.summary["mean"][1:].tolist() == result.summary["mean"].tolist()
    assert found.summary["difference"].isna().all()
    with pytest.raises(ValueError, match=r"Every model failed.*'a': KeyError.*'b': k must be"):
        given_only({"a": failing_on(0, 1, 2), "b": WALS(k=-1)}, X, cv=CV)


def test_a_split_with_few_users_weighs_little_and_one_with_none_is_no_score_of_0():
    train, test = next(CV.split(X))
    splits = [(train, test), (train, test[:10]), (train, train[:10])]
    with pytest.warns(UserWarning, match="100% of the relevant test pairs were seen"):
        found = given_only({"popular": MostPopular()}, X, cv=splits)
    scores, users = found.by_split["ndcg"][:2], found.by_split["users"][:2]
    assert found.by_split["few_users"].tolist() == [False, True, True]
    assert found.summary["mean"].item() == pytest.approx(np.average(scores, weights=users))


def test_one_lucky_user_in_a_split_of_their_own_proves_nothing():
    gaps = pd.Series(np.resize([-0.1, 0.1], 500))
    for folds in ([gaps, pd.Series({999: 1.0})], [gaps[at : at + 1] + 0.001 for at in range(40)]):
        pooled = pool_folds(folds)
        assert stats.ttest_1samp(pooled, 0).pvalue > 0.5


@pytest.mark.parametrize(
    ("cv", "holdout"),
    [
        (CV, TimeSplit(1, test_size="160D")),
        (LeaveLastOut(2), LeaveLastOut(2)),
        (PerUserKFold(2), PerUserKFold(2)),
        (list(PerUserKFold(2).split(X))[:1], PerUserKFold()),
    ],
    ids=["periods", "last rows", "folds", "a random split"],
)
def test_a_hybrid_gets_a_holdout_like_the_test(cv, holdout):
    model = HybridRecommender(signals=["order", "popularity"], random_state=0)
    result = given_only({"hybrid": make_pipeline(model)}, X, cv=cv)
    *_, (train, test) = cv if isinstance(cv, list) else cv.split(X)
    assert model.holdout == "auto"
    model.set_params(holdout=holdout).fit(X.iloc[train])
    row = result.by_split.iloc[-1]
    assert row["ndcg"] == ranking_report(model, X.iloc[test])["ndcg"]
    assert row["chosen"] == f"holdout={holdout!r}"


def test_a_holdout_that_was_set_stays():
    model = HybridRecommender(signals=["popularity"], holdout=LeaveLastOut())
    assert given_only({"a": model}, X, cv=TimeSplit(1)).by_split["chosen"].isna().all()


def test_a_models_warning_comes_once_with_its_name():
    class Noisy(Outside):
        def fit(self, X):
            warnings.warn(f"Only {len(X):,} rows.", stacklevel=1)
            super().fit(X)

    with pytest.warns(UserWarning, match="^noisy: Only") as caught:
        given_only({"popular": MostPopular(), "noisy": Noisy()}, X, cv=CV)
    assert [warning.filename for warning in caught] == [__file__]


def test_no_fitted_model_outlives_its_split():
    fitted, alive = [], []

    class Watched(Outside):
        def fit(self, X):
            gc.collect(1)
            alive.append(sum(model() is not None for model in fitted))
            fitted.append(weakref.ref(self))
            super().fit(X)

    result = given_only({"a": Watched(), "b": Watched()}, X, cv=CV)
    assert alive == [0] * len(result.by_split)
    assert fitted[-1]() is None


def test_n_jobs_fits_side_by_side_and_verbose_shows_a_bar(result, capsys):
    both = threading.Barrier(2, timeout=60)

    class Waiting(MostPopular):
        def fit(self, X):
            both.wait()
            return super().fit(X)

    options = {"cv": list(CV.split(X))[:2], "exclude_seen": False}
    given_only({"popular": MostPopular()}, X, **options)
    assert capsys.readouterr().err == ""
    with joblib.parallel_config("threading"):
        found = given_only({"popular": Waiting()}, X, **options, n_jobs=2, verbose=True)
    assert found.by_split["ndcg"].tolist() == result.by_split["ndcg"][:4:2].tolist()
    assert "2/2" in capsys.readouterr().err


def test_memory_grows_no_faster_than_the_users(result):
    def peak(n_users):
        log = make_interactions(n_users, 100, 10 * n_users).X
        tracemalloc.start()
        given_only({"popular": MostPopular()}, log, cv=TimeSplit(1, test_size="300D"))
        n_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return n_bytes

    assert peak(20_000) <= 10 * peak(2000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [WALS()]}, "models must be a dict"),
        ({"models": {"a": WALS}}, r"is a class. Pass WALS\(\)"),
        ({"models": {"a": X}}, "ranking_comparison"),
        (
            {"models": {"a": MostPopular(), "b": MostPopular(user_col=1, item_col=0)}},
            "different users",
        ),
        ({"baseline": "live"}, "baseline must be one of"),
        ({"baselines": "yes"}, "^baselines must be"),
        ({"rules": {"items": [1]}}, "^rules must be a Rules"),
        ({"cv": 5}, "cv must be a splitter"),
        ({"cv": TimeSplit}, "cv must be a splitter"),
        ({"cv": ([0, 1], [2, 3])}, r"One split is cv=\[\(train, test\)\]"),
        ({"cv": [([0, 1], [len(X)])]}, "positions among the 8,000 rows"),
        ({"X": X.assign(user=X["user"].where(X.index != 7900))}, "^X column 'user'.* row 7900"),
        ({"y": np.where(X.index == 7900, np.nan, 1)}, "^Input y contains NaN at row 7900"),
        ({"models": {"a": FrozenEstimator(WALS())}}, "'a' is frozen"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [])]}, "no test rows"),
        ({"metric": "value"}, "Pass item_values"),
        ({"metric": "coverage"}, "metric must be one of"),
        ({"min_rating": 4}, "^min_rating=4 needs ratings"),
        ({"y": [1, 2]}, "one number for each"),
        ({"y": np.zeros(len(X)), "models": {"a": Outside()}}, "nothing to compare"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        given_only(**{"models": MODELS, "X": X, "cv": CV} | options)
