"""half_life, through WALS."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from recommenders import score_matrix, signed_log

from sklearn_recsys import WALS
from sklearn_recsys._data.durations import check_duration
from sklearn_recsys._storage import format3
from sklearn_recsys._utils.state import State


@pytest.mark.parametrize("dated", [False, True])
def test_half_life_is_a_weight(dated):
    X, y, _ = signed_log(8)
    days = np.random.default_rng(0).integers(0, 90, len(X))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D") if dated else days
    faded = WALS(k=3, half_life="30D" if dated else 30, random_state=0).fit(X.assign(time=times), y)
    weighted = WALS(k=3, random_state=0).fit(X, y, 0.5 ** ((days.max() - days) / 30))
    assert_allclose(score_matrix(faded), score_matrix(weighted), atol=1e-5)
    # Later rows age from the latest time in fit, not from their own.
    old = days < 30
    assert_allclose(
        faded.recommend_from(X.assign(time=times)[old], y[old])["score"],
        weighted.recommend_from(
            X[old], y[old], sample_weight=0.5 ** ((days.max() - days[old]) / 30)
        )["score"],
        atol=1e-5,
    )
    with pytest.raises(ValueError, match="no unit" if dated else "is a duration"):
        WALS(half_life=30 if dated else "30D").fit(X.assign(time=times), y)


def test_time_goes_on_after_fit():
    X, y, _ = signed_log(8)
    days = np.random.default_rng(0).integers(0, 90, len(X))
    early, timed = days < 45, X.assign(time=days)
    model = WALS(k=3, half_life=30, random_state=0).fit(timed[early], y[early])

    own_latest = timed.groupby("user")["time"].transform("max").clip(lower=days[early].max())
    weights = 0.5 ** ((own_latest - days) / 30)
    expected = model.recommend_from(X[["user", "item"]], y, sample_weight=weights)
    pd.testing.assert_frame_equal(model.recommend_from(timed, y), expected, atol=1e-6)

    model.partial_fit(timed[~early], y[~early])
    assert_allclose(
        model._training.store.whole().totals,
        WALS(k=3, half_life=30).fit(timed, y)._training.store.whole().totals,
    )


def test_dormant_users_get_their_own_lists(small):
    X = small.X.assign(time=np.where(small.X["user"] <= 20, 0, 1000))
    model = WALS(k=4, half_life=1, random_state=0).fit(X)
    dormant = X[X["user"] <= 20]
    exact = model.recommend_from(dormant, n=1)["score"]
    assert exact.max() < 1e-8
    assert_allclose(model.recommend(range(1, 21), n=1)["score"], exact, rtol=0.05)


def test_days_beside_unix_seconds_are_refused(small):
    X = small.X.assign(time=small.X["time"].astype("datetime64[s]").astype("int64"))
    with pytest.raises(ValueError, match=r"half_life=30 is in the unit.*pass 2592000"):
        WALS(k=2, half_life=30).fit(X)


@pytest.mark.parametrize(
    "text", ["6m", "6MS", "1.5 m", "P6M", "P1M2D", "P1.5D", "PT1.5H", "1,5D", "2,25 hours"]
)
def test_a_duration_that_pandas_misreads_is_refused(text):
    with pytest.raises(ValueError, match=r"half_life=.* is ambiguous"):
        WALS(half_life=text).fit([("u", "i")])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("6min", 360),
        ("1h30m", 5400),
        ("PT6M", 360),
        ("P1DT6M", 86_760),
        ("PT0.5S", 0.5),
        ("1.5h", 5400),
        ("1,000s", 1000),
    ],
)
def test_a_clear_duration_is_read(text, seconds):
    assert check_duration(text, "half_life") / np.timedelta64(1, "s") == seconds


def test_a_stored_ambiguous_half_life_keeps_its_length():
    assert format3._half_life(State({"half_life": "P6M"})) == 360
    assert format3.SPLITTER.build("TimeSplit", {"test_size": "6m"}).test_size == pd.Timedelta(
        "6min"
    )
