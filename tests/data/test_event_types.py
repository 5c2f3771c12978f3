"""The column of event types, and the target among them."""

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys._data.event_types import read_types, target_mask
from sklearn_recsys._data.table import Table


@pytest.mark.parametrize("target", [True, [True], np.array([True])])
def test_a_flag_is_a_target(target):
    assert target_mask(np.array([False, True]), target).tolist() == [False, True]


def test_times_are_no_types():
    table = Table(pd.DataFrame({"user": 1, "item": 2, "time": pd.date_range("2024", periods=3)}))
    with pytest.raises(ValueError, match="'time' holds times, and not event types"):
        read_types(table, None, "time")


def test_a_target_in_two_spellings_is_not_half_counted():
    names = np.array(["Buy", "View", "buy", "view"], object)
    with pytest.raises(ValueError, match="target='buy' leaves out 'Buy'"):
        target_mask(names, "buy")
    assert target_mask(names, ["buy", "Buy"]).tolist() == [True, False, True, False]
