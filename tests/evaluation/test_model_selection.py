"""The splitters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from recommenders import frame

from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit


def random_log(seed, n=300):
    rng = np.random.default_rng(seed)
    X = frame(rng.geometric(0.1, n), rng.integers(0, 15, n))
    return X.assign(time=rng.geometric(0.15, n))


@pytest.mark.parametrize("seed", range(5))
def test_per_user_folds(seed):
    X = random_log(seed)
    for fold, (train, test) in enumerate(PerUserKFold(3).split(X)):
        assert sorted([*train, *test]) == list(range(len(X)))
        X.loc[test, "fold"] = fold
    assert (X.groupby(["user", "item"])["fold"].nunique() == 1).all()
    pairs = X.drop_duplicates(["user", "item"])
    assert np.ptp(pd.crosstab(pairs["user"], pairs["fold"]).to_numpy(), axis=1).max() <= 1
    shuffled = X.sample(frac=1, random_state=0)
    assert set(shuffled["fold"].iloc[next(PerUserKFold(3).split(shuffled))[1]]) == {0}


@pytest.mark.parametrize("seed", range(5))
def test_leave_last_out_never_trains_on_a_users_future(seed):
    X = random_log(seed)
    [(train, test)] = LeaveLastOut(2).split(X)
    expected = []
    for _, times in X.groupby("user")["time"]:
        last = times >= times.nlargest(2).min()
        expected += [] if last.all() else times.index[last].tolist()
    assert test.tolist() == sorted(expected)
    assert sorted([*train, *test]) == list(range(len(X)))


@pytest.mark.parametrize("seed", range(5))
def test_time_splits_train_on_all_of_the_past(seed):
    X = random_log(seed)
    splits = list(TimeSplit(3).split(X))
    assert len(splits) == 3
    for train, test in splits:
        assert_array_equal(train, np.flatnonzero(X["time"] < X["time"][test].min()))
        assert 40 < len(test) < 110
    assert sum(len(test) for _, test in splits) + len(splits[0][0]) == len(X)


def test_bunched_times_still_fill_every_period():
    X = frame(range(23), 0).assign(time=[1, 2] + [3] * 20 + [4])
    assert [len(test) for _, test in TimeSplit(3).split(X)] == [1, 20, 1]
    with pytest.raises(ValueError, match="needs 5 distinct times"):
        next(TimeSplit(4).split(X))


@pytest.mark.parametrize("splitter", [LeaveLastOut(), TimeSplit(1)])
def test_dates_are_not_sorted_as_text(splitter):
    X = frame([1, 1], [1, 2]).assign(time=["13/01/2024", "25/12/2023"])
    assert next(splitter.split(X))[1].tolist() == [0]
    with pytest.raises(ValueError, match="Times are needed"):
        next(splitter.split(X[["user", "item"]]))


@pytest.mark.parametrize("dated", [False, True])
def test_periods_of_a_given_length_count_back_from_the_end(dated):
    days = np.random.default_rng(0).permutation(np.repeat(np.arange(20), 2))
    X = frame(0, days).assign(time=pd.to_datetime(days, unit="D") if dated else days)
    splits = list(TimeSplit(2, test_size="1W" if dated else 7).split(X))
    assert [set(days[test]) for _, test in splits] == [set(range(6, 13)), set(range(13, 20))]
    assert [len(train) for train, _ in splits] == [12, 26]


@pytest.mark.parametrize(
    ("test_size", "message"),
    [
        ("5D", "leave no row to train on"),
        ("2D", "has no rows"),
        (0.2, "test_size=0.2 has no unit"),
        ("14", "test_size must be"),
        (-1, "test_size must be"),
    ],
)
def test_bad_test_sizes(test_size, message):
    X = frame(0, [1, 2, 3]).assign(time=["2024-01-01", "2024-01-02", "2024-01-09"])
    with pytest.raises(ValueError, match=message):
        next(TimeSplit(2, test_size=test_size).split(X))


def test_the_length_of_a_period_on_numbers():
    def split(times, test_size):
        X = pd.DataFrame({"user": 1, "item": 2, "time": times})
        return [rows.tolist() for rows in next(TimeSplit(1, test_size=test_size).split(X))]

    assert split([0.5, 0.6, 0.7], 0.1) == [[0, 1], [2]]
    assert split(np.array([-120, 0, 120], np.int8), 60) == [[0, 1], [2]]
    with pytest.raises(ValueError, match="not a share of the rows"):
        split([1, 2, 3, 4, 5], 0.2)
