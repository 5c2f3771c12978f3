"""The values and weights of a log."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from recommenders import frame, score_matrix

from sklearn_recsys import WALS

USERS, ITEMS = ["b", "a", "b", "c"], ["x", "y", "z", "x"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, np.inf, 1, 1]}, "inf at row 1"),
        ({"y": pd.Series([1, 1, "five", 1], name="stars")}, "'five' at row 2.*'stars'"),
        ({"y": pd.array([1, 1, 1, None], "Int64")}, "NaN at row 3"),
        ({"y": [1, 2]}, "each of the 4 rows"),
        ({"y": [0, 0, 0, 0]}, "y sums to 0"),
        ({"sample_weight": [1, -1, 1, 1]}, "negative.*row 1"),
    ],
)
def test_bad_values(arguments, message):
    with pytest.raises(ValueError, match=message):
        WALS().fit(frame(USERS, ITEMS), **arguments)


def test_rows_of_weight_zero_leave_no_trace():
    X = frame(USERS, ITEMS)
    weighted = WALS(k=2, random_state=0).fit(X, sample_weight=[1, 0, 1, 1])
    assert weighted.user_ids_.tolist() == ["b", "c"]
    assert_array_equal(
        score_matrix(weighted), score_matrix(WALS(k=2, random_state=0).fit(X.drop(1)))
    )
