"""Ordered histories, against pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn_recsys._models.hybrid.ranked_events import Events

from sklearn_recsys._data.events import Rows
from sklearn_recsys._utils.threads import Threads


def events_of(log, shape=(9, 7)):
    users, items = (log[name].to_numpy(np.int32) for name in ("user", "item"))
    rows = Rows(users, items, log["y"].to_numpy(float), None, log["time"].to_numpy())
    return Events.of(rows, shape, Threads(1))


@pytest.mark.parametrize("seed", range(4))
def test_likes_are_summed_sorted_and_counted_back(seed):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.integers(0, 7, (150, 4)), columns=["user", "time", "item", "y"])
    # Times that float64 cannot tell apart, and users 0 and 8 without rows.
    log = log.assign(user=log["user"] + 1, time=log["time"] + 2**60, y=log["y"] - 2)
    sums = log.groupby(["user", "time", "item"], as_index=False)["y"].sum()
    likes = sums[(sums["y"] > 0) & (sums.groupby(["user", "item"])["y"].transform("sum") > 0)]
    back = (likes["time"] - 2**60).groupby(likes["user"]).rank("dense", ascending=False) - 1

    events = events_of(log).likes()
    found = events.pattern.rows(), events.pattern.indices, events.totals, events.steps_back
    np.testing.assert_array_equal(found, [likes["user"], likes["item"], likes["y"], back])


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (lambda user, step: step, True),
        (lambda user, step: 10 * step + 10, True),
        (lambda user, step: step + user, False),
        (lambda user, step: step * (user + 50), False),
    ],
)
def test_positions_are_told_from_a_clock(time, expected):
    user, step = np.divmod(np.arange(54), 6)
    log = pd.DataFrame({"user": user, "item": step, "y": 1, "time": time(user, step)})
    assert events_of(log).are_positions is expected
