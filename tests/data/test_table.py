"""Which tables are taken, and which of their columns hold the ids."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from recommenders import frame
from scipy import sparse

from sklearn_recsys import WALS, MostPopular

USERS, ITEMS = ["b", "a", "b", "c"], ["x", "y", "z", "x"]


@pytest.mark.parametrize(
    "X",
    [
        frame(USERS, ITEMS).astype("category"),
        frame(USERS, ITEMS).astype(object).set_axis([9, 9, 2, 1]),
        frame(USERS, ITEMS)[["item", "user"]],
        frame(pd.Categorical(USERS, ["c", "unused", "b", "a"]), ITEMS),
        pl.DataFrame({"item": ITEMS, "user": USERS}),
        pl.DataFrame({"user": USERS, "item": ITEMS}).cast(pl.Categorical),
        np.array([USERS, ITEMS]).T,
        list(zip(USERS, ITEMS, strict=True)),
    ],
)
def test_containers_agree(X):
    expected = WALS(k=2, random_state=0).fit(frame(USERS, ITEMS)).recommend()
    pd.testing.assert_frame_equal(WALS(k=2, random_state=0).fit(X).recommend(), expected)


def test_choosing_columns():
    X = pd.DataFrame({"order": [1, 2, 3, 4], "product": ITEMS, "customer": USERS})
    for columns in [(None, None), ("customer", "product"), (2, 1), (-1, "product")]:
        model = MostPopular(user_col=columns[0], item_col=columns[1]).fit(X)
        assert model.user_ids_.tolist() == ["a", "b", "c"]
        for later in [X, X[["customer", "product"]], X.to_numpy(), frame(USERS, ITEMS)]:
            assert_array_equal(model.predict(later), [2, 1, 1, 2])
        assert model.predict([("a", "x")]) == [2]
    with pytest.raises(ValueError, match="fitted on the id columns"):
        model.predict(X.rename(columns=str.upper))
    with pytest.raises(ValueError, match=r"user_col='who'.*\['order', 'product', 'customer'\]"):
        MostPopular(user_col="who").fit(X)


def test_unnamed_columns_after_an_item_first_frame_are_ambiguous():
    X = frame([1, 2], [2, 3])[["item", "user"]]
    with pytest.raises(ValueError, match="ambiguous"):
        MostPopular().fit(X).predict(X.to_numpy())


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (frame(["a", None], [1, 2]), ValueError, "'user' has a missing id .*NaN.* at row 1"),
        (pl.DataFrame({"user": [1, 2], "item": [None, 2]}), ValueError, "'item'.*NaN.*row 0"),
        (frame([1, np.inf], [1, 2]), ValueError, "infinite id .* at row 1"),
        (frame(["1", 1], [1, 2]), ValueError, "mixes strings and numbers"),
        (frame([uuid.UUID(int=1)] * 2, [1, 2]), TypeError, "must be a string or a number"),
        (frame(pd.to_datetime(["2020", "2021"]), [1, 2]), TypeError, "a string or a number"),
        (frame([], []), ValueError, "0 rows"),
        (["a", "b"], ValueError, "Reshape"),
        (sparse.eye_array(3), TypeError, "interactions_from_matrix"),
    ],
)
def test_bad_tables(X, error, message):
    with pytest.raises(error, match=message):
        MostPopular().fit(X)


def test_a_dense_matrix_is_not_taken_for_a_log(small):
    wide = small.X.assign(y=small.y).pivot(index="user", columns="item", values="y")
    for X in (wide, wide.to_numpy(), wide.fillna(0).to_numpy(), wide.fillna(0).to_numpy().tolist()):
        with pytest.raises(ValueError, match="interactions_from_matrix"):
            WALS().fit(X)


def test_unnamed_columns_after_a_wider_item_first_frame_are_ambiguous(small):
    model = MostPopular().fit(small.X[["time", "item", "user"]])
    with pytest.raises(ValueError, match="item before the user"):
        model.predict(small.X[["item", "user"]].to_numpy())


def test_explain_takes_the_user_first_whatever_the_layout(small):
    rows = small.X[["item", "user"]].to_numpy()
    model = WALS(k=3, user_col=1, item_col=0).fit(rows)
    assert model.explain(100, 3)["contribution"].sum() == pytest.approx(model.predict([[3, 100]]))


def test_ids_in_the_index_are_pointed_out(small):
    log = small.X.assign(rating=small.y)
    grouped = log.groupby(["user", "item"]).agg(n=("rating", "size"), mean=("rating", "mean"))
    for X in (grouped, grouped.rename_axis(["a", "b"]), log.set_index("user")[["item", "rating"]]):
        with pytest.raises(ValueError, match="reset_index"):
            MostPopular().fit(X)
    assert len(MostPopular().fit(log.set_index(["user", "item"], drop=False)).user_ids_) == 120


def test_less_obvious_matrices_are_refused_and_wide_logs_are_not(small):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 999, (300, 200)) * (rng.random((300, 200)) < 0.1)
    counts[:, :2] = rng.integers(1, 99, (300, 2))
    crosstab = pd.crosstab(small.X["item"], small.X["user"]).astype("Int64")
    for X in (rng.integers(1, 6, (50, 40)), counts, crosstab):
        with pytest.raises(ValueError, match="interactions_from_matrix"):
            MostPopular().fit(X)
    wide = np.column_stack([small.X[["user", "item"]], rng.random((len(small.X), 150)) < 0.1])
    assert len(MostPopular().fit(wide).user_ids_) == 120
