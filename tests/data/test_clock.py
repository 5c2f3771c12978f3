"""Only the bulk of the rows moves the present, and a stray row counts as being now."""

import copy

import numpy as np
import pandas as pd
import pytest
from model_files import reloaded
from pandas.testing import assert_frame_equal

from sklearn_recsys import WALS, HybridRecommender, MostPopular
from sklearn_recsys._data.clock import Moments, Pace, present
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.model_selection import TimeSplit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
every_model = pytest.mark.parametrize(
    "model",
    [
        WALS(k=2, half_life="7D", random_state=0),
        MostPopular(half_life="7D"),
        HybridRecommender(k=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)


@pytest.fixture(scope="module")
def X():
    """A hundred rows a day, in order."""
    X = make_interactions(200, 100, 4000, random_state=0).X
    return X.assign(time=pd.date_range("2024-01-01", periods=len(X), freq="864s"))


def dated(rows, time):
    return rows[:2].assign(time=time)


@every_model
def test_a_stray_row_in_a_fit_is_a_row_of_now(X, model):
    end = X["time"].max()
    found, expected = (
        copy.copy(model).fit(pd.concat([dated(X, time), X])).recommend()
        for time in (end + pd.Timedelta("90D"), end)
    )
    assert_frame_equal(found, expected)


@every_model
@pytest.mark.parametrize("alone", [False, True])
def test_stray_rows_in_updates_are_rows_of_now(X, model, alone, path):
    def updated(ahead):
        twin = copy.copy(model)
        for start in range(3000, 3800, 100):
            day = X[start : start + 100]
            strays = dated(day, day["time"].max() + pd.Timedelta(ahead))
            for batch in [day, strays] if alone else [pd.concat([strays, day])]:
                twin.partial_fit(batch)
        return twin

    model = reloaded(copy.copy(model).fit(X[:3000]), path)
    assert_frame_equal(updated("90D").recommend(), updated("0D").recommend())


def test_a_stray_row_is_tested_with_the_last_period(X):
    splitter, stray = TimeSplit(2, test_size="3D"), dated(X, pd.Timestamp("2024-05-09"))
    (_, first), (_, last) = splitter.split(pd.concat([X, stray]))
    assert first.tolist() == list(range(3400, 3700))
    assert last.tolist() == list(range(3700, 4002))


@every_model
@pytest.mark.parametrize("unit", [1000, 1 / 86_400, "dates from 1970", "dates in 2204"])
def test_a_batch_in_another_unit_is_refused(X, model, unit):
    model, later = copy.copy(model), X["time"][3900:]
    if unit == "dates from 1970":
        later = pd.to_datetime(later.astype("datetime64[s]").astype("int64"), unit="ns")
    elif unit == "dates in 2204":
        later = later + pd.DateOffset(years=180)
    else:
        X = X.assign(time=X["time"].astype("datetime64[s]").astype("int64"))
        later = unit * X["time"][3900:]
        if hasattr(model, "half_life"):
            model.half_life = 7 * 86_400
    expected = model.fit(X[:3900]).recommend()
    with pytest.raises(ValueError, match="Convert them to the unit that fit had"):
        model.partial_fit(X[3900:].assign(time=later))
    assert_frame_equal(model.recommend(), expected)


@pytest.mark.parametrize("n_rows", [100, 3000, 60_000])
@pytest.mark.parametrize("step", [1, 86_400, 30 * 86_400])
def test_only_the_strays_of_a_random_log_are_left_out(n_rows, step):
    rng = np.random.default_rng(n_rows)
    times = rng.integers(0, 3 * 10**7, n_rows) // step * step
    assert present(times) == times.max()
    strays = rng.integers(8 * 10**7, 9 * 10**7, n_rows // 50)
    assert present(np.append(times, strays)) == times.max()


def test_a_trickle_of_strays_does_not_lead_the_present_on():
    days = np.r_[np.arange(100).repeat(500), np.arange(100, 190).repeat(2)]
    assert present(days) == 99


def test_a_last_month_with_one_row_is_no_stray():
    assert present(np.append(np.repeat(np.arange(12), 2000), 12)) == 12


def test_a_night_is_no_stray_in_a_shop_that_closes():
    minutes = (np.arange(120)[:, None] * 1440 + np.arange(0, 600, 2)).ravel()
    assert present(minutes[:-299]) == minutes[-300]
    assert Pace.of(Moments.of(minutes[:-300])).after(minutes[-300:-299]).now == minutes[-300]


def test_a_holiday_does_not_hide_a_stray():
    assert present(np.repeat(np.r_[0:50, 64:100, 130], [20] * 86 + [1])) == 99


@pytest.mark.parametrize("size", [1, 4, 20])
def test_the_present_follows_a_log_that_goes_on_after_a_long_break(size):
    pace, nows = Pace.of(Moments.of(np.arange(3000.0))), []
    for batch in np.arange(6000.0, 6020).reshape(-1, size):
        pace = pace.after(batch)
        nows += [pace.now] * size
    assert nows[-1] == 6019
    assert nows.count(2999) <= 10


@pytest.mark.parametrize("n_rows", [3000, 100_000])
def test_a_log_that_thins_out_has_no_strays(n_rows):
    times = make_interactions(n_rows // 20, 500, n_rows).X["time"].to_numpy()
    assert present(times) == times.max()
