"""Where repeats count, a model that was fitted on the test rows is refused."""

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys import ItemKNN, MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_comparison, ranking_report
from sklearn_recsys.model_selection import LeaveLastOut, TimeSplit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def split(X, splitter):
    return (X.iloc[rows] for rows in next(splitter.split(X)))


def compare(test, **fitted_on):
    models = {name: ItemKNN().fit(rows) for name, rows in fitted_on.items()}
    return ranking_comparison(models, test, exclude_seen=False)


@pytest.fixture(scope="module")
def X():
    return make_interactions(120, 80, 2400, repeats=0.6, random_state=0).X


@pytest.fixture(scope="module")
def habits():
    """Each user has the same three items every week."""
    time = np.arange(40 * 3 * 8)
    return pd.DataFrame({"user": time % 40, "item": time % 120 // 7, "time": time})


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_the_model_that_had_the_test_rows_is_named(X, columns):
    train, test = (rows[columns] for rows in split(X, LeaveLastOut(2)))
    with pytest.raises(ValueError, match=r"100% of the test rows .* of the source 'leaky'"):
        compare(test, honest=train, leaky=X[columns])


def test_training_that_ran_into_the_test_period_is_refused(X):
    _, test = split(X, LeaveLastOut(3))
    with pytest.raises(ValueError, match="75% of the test rows"):
        compare(test, leaky=X[X["time"] <= test["time"].quantile(0.75)])


def test_train_is_checked_too(X):
    _, test = split(X, LeaveLastOut(2))
    lists = MostPopular().fit(X).recommend(exclude_seen=False)
    with pytest.raises(ValueError, match="training rows of train="):
        ranking_report(lists, test, train=X, exclude_seen=False)


@pytest.mark.parametrize("splitter", [LeaveLastOut(2), TimeSplit(1, test_size=100)])
def test_times_tell_repeats_from_the_rows_themselves(habits, splitter):
    train, test = split(habits, splitter)
    compare(test, honest=train)
    with pytest.raises(ValueError, match="the source 'leaky'"):
        compare(test, honest=train, leaky=habits)


def test_a_train_score_is_no_leak(X):
    compare(X, model=X)
