"""Raw ids go in and come back exactly."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from recommenders import frame

from sklearn_recsys import WALS, MostPopular


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint64", "float64", "Int64"])
def test_ids_come_back_as_they_went_in(dtype):
    listed = MostPopular().fit(frame([1, 2], [3, 4]).astype(dtype)).recommend()
    assert listed["user"].dtype == listed["item"].dtype == dtype.lower()


@pytest.mark.parametrize(
    ("known", "asked", "found"),
    [
        (np.array([1, 2**53 + 1]), [2.0**53], False),
        (np.array([1, 2**53 + 1]), [1.5], False),
        (np.array([1, 2**53 + 1]), [2**70], False),
        (np.array([1, 44], "int8"), [300], False),
        (np.array([1, 2**64 - 1], "uint64"), [-1], False),
        (np.array([1, 2**64 - 1], "uint64"), [2**64 - 1], True),
        (np.array([1.0, 2.0**53]), [2**53 + 1], False),
        (np.array([0.5, 2**70 + 1], object), [2**70 + 1], True),
        (np.array([0.5, 2**70 + 1], object), [2**70], False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot tell neighbouring")
def test_numbers_of_different_types_match_only_when_equal(known, asked, found):
    model = MostPopular().fit(frame([0, 1], known))
    assert model.predict([(0, asked[0])])[0] == found


def test_updates_widen_the_ids_only_when_needed():
    model = WALS(k=2).fit(frame([1, 2], [3, 4]).astype("int8"))
    assert model.partial_fit([(5.0, 3)]).user_ids_.dtype == "int8"
    assert model.partial_fit([(2**53 + 1, 3)]).user_ids_.tolist() == [1, 2, 5, 2**53 + 1]


def test_rounded_float_ids_are_reported():
    with pytest.warns(UserWarning, match="cannot tell neighbouring ids apart"):
        MostPopular().fit(np.array([[2**53 + 1, 1], [1, 2]], float))


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("argument", ["users", "items", "exclude"])
def test_a_mask_is_not_taken_for_ids(small, argument, wrap):
    with pytest.raises(TypeError, match=f"{argument} must hold ids.*mask"):
        MostPopular().fit(small.X).recommend(**{argument: wrap([True, False, True])})


def test_strings_that_differ_after_a_nul_stay_apart():
    users = ["a", "a\0b", "a\0c", "\ud800", "\ud801"]
    assert MostPopular().fit([(user, 1) for user in users]).user_ids_.tolist() == users
