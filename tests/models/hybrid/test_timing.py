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


@pytest.fixture(scope="module")
def X():
    return make_interactions(50, 40, 500, order=0.8).X


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda X: X.rename(columns={"time": "sold"}), "'sold'"),
        (lambda X: X.assign(day=X.pop("time").dt.strftime("%d/%m/%Y")), "'day'"),
        (lambda X: X.assign(Timestamp=X.pop("time").astype("int64")), "'Timestamp'"),
        (lambda X: X.to_numpy(), "2"),
    ],
)
def test_times_under_another_name_are_pointed_out(X, change, key):
    with pytest.warns(UserWarning, match=f"looks like times.* time_col={key}"):
        fit(change(X.copy()))
    fit(change(X.copy()), time_col=None)


def test_a_duration_is_not_taken_for_times(X):
    fit(X[["user", "item"]].assign(watch_time=2020))


def test_a_visit_may_be_laid_out_as_in_fit_without_the_names(X):
    model, rows = HybridRecommender(k=2).fit(X), X.query("user == 5")
    pd.testing.assert_frame_equal(model.recommend_from(rows.values.tolist()), model.recommend(5))


def test_a_splitter_that_lacks_the_time_column_is_named(X):
    with pytest.raises(ValueError, match=r"holdout=TimeSplit.* failed\. time_col='time'"):
        fit(X.rename(columns={"time": "at"}), time_col="at", holdout=TimeSplit())


def test_a_random_test_of_a_model_of_the_next_item_warns(X, path):
    train, test = (X.iloc[rows] for rows in next(PerUserKFold().split(X)))
    save(fit(train), path)
    piped = make_pipeline(FunctionTransformer(), load(path))
    for judge in (load(path).score, lambda rows: ranking_report(piped, rows)):
        with pytest.warns(UserWarning, match=r"earlier than .* holdout=PerUserKFold\(\)"):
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
