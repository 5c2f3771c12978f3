"""Ordered histories, against pandas."""

import numpy as np
import pandas as pd
import pytest
from hybrid_logs import events_of, history_of

from sklearn_recsys._models.hybrid.history import likes


@pytest.mark.parametrize("seed", range(4))
def test_likes_are_summed_and_sorted_and_a_return_reduces_them(seed):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.integers(0, 7, (150, 4)), columns=["user", "time", "item", "y"])
    # Users 0 and 8 have no rows.
    log = log.assign(user=log["user"] + 1, y=log["y"] - 2)
    sums = log.groupby(["user", "time", "item"], as_index=False)["y"].sum()
    net = sums.groupby(["user", "item"])["y"].transform("sum")
    kept = sums[(sums["y"] > 0) & (net > 0)]
    y = kept["y"] * net[kept.index] / kept.groupby(["user", "item"])["y"].transform("sum")

    events = likes(events_of(log, (9, 7)))
    found = events.pattern.rows(), events.times, events.pattern.indices, events.totals
    np.testing.assert_allclose(found, [kept["user"], kept["time"], kept["item"], y])


def test_a_time_that_brings_no_other_item_is_no_step():
    log = pd.DataFrame({"user": 0, "item": [1, 1, 2, 2, 3, 1], "time": [0, 1, 2, 3, 3, 9], "y": 1})
    assert history_of(log, (1, 4)).steps_back.tolist() == [3, 3, 2, 1, 1, 0]


@pytest.mark.parametrize(
    ("time", "is_clock"),
    [
        (lambda user, step: step, False),
        (lambda user, step: 10 * step + 10, False),
        (lambda user, step: 1_700_000_000 + 604_800 * step, True),
        (lambda user, step: step + user, True),
        (lambda user, step: step * (user + 50), True),
    ],
)
def test_positions_are_told_from_a_clock(time, is_clock):
    user, step = np.divmod(np.arange(54), 6)
    log = pd.DataFrame({"user": user, "item": step, "y": 1, "time": time(user, step)})
    assert history_of(log, (9, 6)).facts.has_clock is is_clock
