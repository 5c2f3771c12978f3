"""Times that are overlooked, named otherwise, or contradicted by a test."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import HybridRecommender, load, save
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fit(X, **params):
    return HybridRecommender(k=2, signals=["together"], random_state=0, **params).fit(X)


def unix(times):
    return times.astype("datetime64[s]").astype("int64")


@pytest.fixture(scope="module")
def X():
    return make_interactions(50, 40, 500, order=0.8).X


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda X: X.rename(columns={"time": "sold"}), "'sold'"),
        (lambda X: X.assign(day=X.pop("time").dt.strftime("%d/%m/%Y")), "'day'"),
        (lambda X: X.to_numpy(), "2"),
        (lambda X: X.assign(when=unix(X.pop("time")) * 1000.0), "'when'"),
        (lambda X: X.assign(when=unix(X.pop("time")).astype(str)), "'when'"),
        (lambda X: X.assign(day=X.pop("time").dt.strftime("%Y%m%d").astype(int)), "'day'"),
        (lambda X: X.assign(sold=X.pop("time").shift()), "'sold'"),
        (lambda X: X.assign(time=unix(X["time"])).to_numpy(), "2"),
    ],
)
def test_times_under_another_name_are_refused(X, change, key):
    with pytest.raises(ValueError, match=f"Column {key} may be the time.* time_col"):
        fit(change(X.copy()))
    fit(change(X.copy()), time_col=None)


def test_a_duration_or_an_id_is_not_taken_for_times(X):
    fit(X[["user", "item"]].assign(watch_time=2020, order_id=10**9, tags=[[1]] * len(X)))


def test_a_visit_may_be_laid_out_as_in_fit_without_the_names(X):
    model, rows = HybridRecommender(k=2).fit(X), X.query("user == 5")
    pd.testing.assert_frame_equal(model.recommend_from(rows.values.tolist()), model.recommend(5))


def test_a_splitter_that_lacks_the_time_column_is_named(X):
    with pytest.raises(ValueError, match=r"holdout=TimeSplit.* failed\. .*'sold' may be"):
        fit(X.rename(columns={"time": "sold"}), time_col=None, holdout=TimeSplit())


@pytest.mark.parametrize("holdout", [LeaveLastOut(), PerUserKFold(), TimeSplit(1)], ids=repr)
def test_our_splitters_take_the_models_columns(holdout):
    X = make_interactions(200, 40, 2000).X
    named = X[["item", "user", "time"]].set_axis(["sku", "cust", "sold"], axis=1)
    shown = repr(holdout)
    model = fit(named, user_col="cust", item_col="sku", time_col="sold", holdout=holdout)
    assert model.holdout_scores_.tolist() == fit(X, holdout=holdout).holdout_scores_.tolist() != []
    assert repr(holdout) == shown


def test_a_splitter_keeps_the_columns_that_it_has(X):
    def scores(X, **params):
        return fit(X, **params).holdout_scores_.tolist()

    two_clocks = X.assign(back=-unix(X["time"]))
    by_time, by_back = LeaveLastOut(), LeaveLastOut(time_col="back")
    assert scores(two_clocks, time_col="back", holdout=by_time) == scores(X, holdout=by_time)
    assert scores(two_clocks, holdout=by_back) != scores(X, holdout=by_time)


def test_a_random_test_of_a_model_of_the_next_item_is_refused(X, path):
    train, test = (X.iloc[rows] for rows in next(PerUserKFold().split(X)))
    save(fit(train), path)
    piped = make_pipeline(FunctionTransformer(), load(path))
    for judge in (load(path).score, lambda rows: ranking_report(piped, rows)):
        with pytest.raises(ValueError, match=r"earlier than .* holdout=PerUserKFold\(\)"):
            judge(test)
    fit(train, holdout=PerUserKFold()).score(test)
    fit(train, time_col=None).score(test)


def test_other_tests_do_not(X):
    train, test = (X.iloc[rows] for rows in next(LeaveLastOut().split(X)))
    model = fit(train)
    for rows in (
        test,
        train,
        test[["user", "item"]],
        test.assign(time=0),
        test.assign(time=np.nan),
    ):
        model.score(rows)
