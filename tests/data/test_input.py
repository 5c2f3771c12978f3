import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from recommenders import frame, score_matrix
from scipy import sparse

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, MostPopular, WeightedMF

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


def test_choosing_columns():
    X = pd.DataFrame({"order": [1, 2, 3, 4], "product": ITEMS, "customer": USERS})
    with pytest.warns(UserWarning, match="Taking 'order' as the user and 'product' as the item"):
        MostPopular().fit(X)
    for columns in [("customer", "product"), (2, 1), (-1, "product")]:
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


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (WALS(k=0), "k"),
        (WALS(k=10**6), "k"),
        (WALS(k=2.5), "k"),
        (WALS(w0=-1), "w0"),
        (WALS(reg_lambda=np.nan), "reg_lambda"),
        (WALS(confidence="sqrt"), "confidence"),
        (WALS(n_jobs=0), "n_jobs"),
        (WALS(random_state="x"), "random_state"),
        (WALS(half_life="30"), "half_life"),
        (WeightedMF(learning_rate=0), "learning_rate"),
        (CollaborativeFilter(normalization="mean"), "normalization"),
        (BayesianMF(max_iter=0), "max_iter"),
    ],
)
def test_bad_parameters_are_named(model, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        model.fit(frame(USERS, ITEMS), [1, 2, 3, 4])


def test_work_that_cannot_fit_in_memory_is_refused(small, monkeypatch):
    model = WALS(k=2).fit(small.X)
    monkeypatch.setattr("os.sysconf", lambda name: 100)
    with pytest.raises(MemoryError, match=r"2,400 rows.*Lower k"):
        WALS().fit(small.X)
    with pytest.raises(MemoryError, match="Lower n"):
        model.recommend()


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("argument", ["users", "items", "exclude"])
def test_a_mask_is_not_taken_for_ids(small, argument, wrap):
    with pytest.raises(TypeError, match=f"{argument} must hold ids.*mask"):
        MostPopular().fit(small.X).recommend(**{argument: wrap([True, False, True])})


def test_strings_that_differ_after_a_nul_stay_apart():
    users = ["a", "a\0b", "a\0c", "\ud800", "\ud801"]
    assert MostPopular().fit([(user, 1) for user in users]).user_ids_.tolist() == users


def test_a_likely_swap_is_pointed_out(small):
    with pytest.warns(UserWarning, match="Taking 'item_id' as the user"):
        MostPopular().fit(small.X[["item", "user"]].add_suffix("_id"))
    model = MostPopular().fit(small.X[["time", "item", "user"]])
    with pytest.warns(UserWarning, match="fitted with the item first"):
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
