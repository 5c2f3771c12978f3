"""A few rows dated long after the others are named."""

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.model_selection import TimeSplit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def X():
    return make_interactions(300, 200, 6000, random_state=0).X


def moved(X, rows, days):
    X = X.copy()
    X.loc[rows, "time"] = X["time"].max() + pd.Timedelta(days=days)
    return X


@pytest.mark.parametrize(
    ("days", "use"),
    [
        (365, WALS(k=2, half_life="30D").fit),
        (60, MostPopular(half_life="7D").fit),
        (30, lambda X: next(TimeSplit(1, test_size="14D").split(X))),
    ],
)
def test_a_row_in_the_future_is_named(X, days, use):
    use(X)
    with pytest.warns(UserWarning, match=rf"'time', 1 row.* end at {X.time[5998]}: row 5999 \("):
        use(moved(X, [5999], days))


def test_rows_keep_their_numbers_when_some_have_no_weight(X):
    wrong = moved(moved(X, [17, 90], 100), [4000], 100)
    with pytest.warns(UserWarning, match=r"3 row.*row 17 .*row 90 .*row 4000 "):
        MostPopular(half_life="30D").fit(wrong, sample_weight=np.arange(len(X)) > 5)


def test_a_pause_that_is_short_beside_the_half_life_is_harmless(X):
    MostPopular(half_life="365D").fit(moved(X, [17], 60))


def test_an_update_is_checked_against_the_models_latest_time(X):
    model = WALS(k=2, half_life="30D").fit(X).partial_fit(moved(X, [0, 1], 2)[:3])
    with pytest.warns(UserWarning, match=r"1 row.*row 2 \("):
        model.partial_fit(moved(X, [2], 365)[:3])


@pytest.mark.parametrize("n_rows", [40, 3000, 60_000])
@pytest.mark.parametrize("step", [1, 86_400, 30 * 86_400])
def test_only_the_strays_of_a_random_log_are_named(n_rows, step):
    rng = np.random.default_rng(n_rows)
    times = rng.integers(0, 3 * 10**7, n_rows) // step * step
    X = pd.DataFrame({"user": np.arange(n_rows) % 7, "item": 1, "time": times})
    model = MostPopular(half_life=10**7).fit(X)
    strays = np.sort(rng.choice(n_rows, max(n_rows // 200, 2), replace=False))
    X.loc[strays, "time"] = rng.integers(6 * 10**7, 9 * 10**7, len(strays))
    with pytest.warns(UserWarning, match=rf" {len(strays)} row\(s\).*: row {strays[0]} "):
        model.fit(X)


def test_a_last_month_with_one_row_is_no_stray():
    months = np.append(np.repeat(np.arange(12), 2000), 12)
    X = pd.DataFrame({"user": 1, "item": 1, "time": months})
    assert next(TimeSplit(1, test_size=1).split(X))[1].tolist() == [24_000]


def test_a_night_is_no_stray_in_a_shop_that_closes():
    minutes = (np.arange(120)[:, None] * 1440 + np.arange(0, 600, 2)).ravel()
    X = pd.DataFrame({"user": 1, "item": 1, "time": minutes})
    MostPopular(half_life=600).fit(X[:-100])
    X.loc[len(X) - 1, "time"] += 3 * 1440
    with pytest.warns(UserWarning, match=" 1 row"):
        MostPopular(half_life=600).fit(X)


def test_a_holiday_does_not_hide_a_stray():
    days = np.repeat(np.r_[0:50, 64:100, 130], [20] * 86 + [1])
    X = pd.DataFrame({"user": 1, "item": 1, "time": days})
    with pytest.warns(UserWarning, match=r"1 row.* end at 99: row 1720 "):
        MostPopular(half_life=7).fit(X)
