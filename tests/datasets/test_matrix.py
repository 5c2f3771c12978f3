"""From a users × items matrix to a log."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_recsys.datasets import (
    interactions_from_matrix,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


DENSE = np.array([[np.nan, 0], [3, np.nan]])
STORED = sparse.coo_array(([1, 0, 2], ([1, 0, 1], [0, 1, 0])))


@pytest.mark.parametrize(
    "matrix",
    [
        DENSE,
        [[None, 0], [3, None]],
        np.ma.array([[9, 0], [3, 9]], mask=np.isnan(DENSE)),
        pd.DataFrame(DENSE).astype("Int64"),
        pd.DataFrame(DENSE).astype(pd.SparseDtype(float)),
        STORED,
        sparse.csc_matrix(STORED),
    ],
)
def test_a_zero_in_a_matrix_is_observed(matrix):
    X, y = interactions_from_matrix(matrix)
    assert X.assign(y=y).to_numpy().tolist() == [[0, 1, 0], [1, 0, 3]]


def test_zeros_are_the_gaps_of_a_matrix_that_has_no_others():
    stars = np.array([[0, 5, 0], [3, 0, 0]])
    X, y = interactions_from_matrix(pd.DataFrame(stars))
    assert X.assign(y=y).to_numpy().tolist() == [[0, 1, 5], [1, 0, 3]]
    assert interactions_from_matrix(np.ma.array(stars))[1].tolist() == [0, 5, 0, 3, 0, 0]
    assert interactions_from_matrix([[-1, 0], [1, 1]])[1].tolist() == [-1, 0, 1, 1]


@pytest.mark.parametrize("filler", [-1, 99])
def test_another_number_for_the_gaps_is_refused(filler):
    stars = np.where(np.eye(4), np.arange(2, 6), filler)
    with pytest.raises(ValueError, match=f"{filler} in 12 of its 16 cells"):
        interactions_from_matrix(stars)
    assert len(interactions_from_matrix(np.ma.array(stars))[1]) == 16


def test_a_frame_keeps_its_labels():
    X, _ = interactions_from_matrix(pd.DataFrame(DENSE, [2**53 + 1, 5], ["007", "7"]))
    assert X.to_dict("list") == {"user": [2**53 + 1, 5], "item": ["7", "007"]}


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 2], "two axes"),
        ([[0, 4], [4, 4]], "0 in 1 of its 4 cells, which may be gaps or values"),
        ([[1, np.inf]], "inf for user 0 and item 1"),
        (pd.DataFrame({"name": ["a"], "x": [1]}), "set_index"),
        (pd.DataFrame({"userId": [7], "x": [1]}), "'userId'.*set_index"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(ValueError, match=message):
        interactions_from_matrix(matrix)
