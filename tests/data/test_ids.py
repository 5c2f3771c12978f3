"""Raw ids go in and come back exactly."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from recommenders import frame

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys._data.ids import encode_all
from sklearn_recsys._utils.threads import Threads


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint64", "float64", "Int64"])
def test_ids_come_back_as_they_went_in(dtype):
    listed = MostPopular().fit(frame([1, 2], [3, 4]).astype(dtype)).recommend()
    assert listed["user"].dtype == listed["item"].dtype == dtype.lower()


@pytest.mark.parametrize(
    ("known", "asked", "found"),
    [
        (np.array([1, 2**53 + 1]), [1.5], False),
        (np.array([1, 2**53 + 1]), [2**70], False),
        (np.array([1, 44], "int8"), [300], False),
        (np.array([1, 2**64 - 1], "uint64"), [-1], False),
        (np.array([1, 2**64 - 1], "uint64"), [2**64 - 1], True),
        (np.array([0.5, 2**53], object), [2**53 + 1], False),
        (np.array([0.5, 2**70 + 1], object), [2**70 + 1], True),
        (np.array([0.5, 2**70 + 1], object), [2**70], False),
    ],
)
def test_numbers_of_different_types_match_only_when_equal(known, asked, found):
    model = MostPopular().fit(frame([0, 1], known))
    assert model.predict([(0, asked[0])])[0] == found


def test_updates_widen_the_ids_only_when_needed():
    model = WALS(k=2).fit(frame([1, 2], [3, 4]).astype("int8"))
    assert model.partial_fit([(5.0, 3)]).user_ids_.dtype == "int8"
    assert model.partial_fit([(2**53 + 1, 3)]).user_ids_.tolist() == [1, 2, 5, 2**53 + 1]


def test_rounded_float_ids_are_reported():
    with pytest.raises(ValueError, match="cannot tell neighbouring ids apart"):
        MostPopular().fit(np.array([[2**53 + 1, 1], [1, 2]], float))


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("argument", ["users", "items", "exclude"])
def test_a_mask_is_not_taken_for_ids(small, argument, wrap):
    with pytest.raises(TypeError, match=f"{argument} must hold ids.*mask"):
        MostPopular().fit(small.X).recommend(**{argument: wrap([True, False, True])})


def test_strings_that_differ_after_a_nul_stay_apart():
    users = ["a", "a\0b", "a\0c", "\ud800", "\ud801"]
    assert MostPopular().fit([(user, 1) for user in users]).user_ids_.tolist() == users


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("int64", 3, 5000),
        ("uint64", 0, 5000),
        (">i4", 0, 5000),
        ("int8", -128, 128),
        ("uint8", 0, 256),
        ("int64", -(2**63), 2**63),
        ("uint64", 2**64 - 5000, 2**64),
    ],
)
def test_integers_numbered_in_parts_equal_numpys_unique(dtype, low, high, n_jobs):
    numbers = np.random.default_rng(0).integers(low, high, (100_001, 2), dtype.strip(">"))
    columns = [(column, "") for column in numbers.astype(dtype).T]
    with Threads(n_jobs) as threads:
        for ids, column in zip(encode_all(columns, 0, threads), numbers.T, strict=True):
            distinct, codes = np.unique(column, return_inverse=True)
            np.testing.assert_array_equal(ids.distinct, distinct, strict=True)
            np.testing.assert_array_equal(ids.codes, codes)
