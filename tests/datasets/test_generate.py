"""The generated log."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys.datasets import (
    _generate,
    make_interactions,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def data():
    return make_interactions()


def test_generated_pairs_are_distinct_and_counted_exactly(monkeypatch):
    monkeypatch.setattr(_generate, "_BLOCK", 50)
    rng = np.random.default_rng(0)
    sizes = [(1, 1, 1), (7, 9, 63), (7, 9, 62), (50, 3, 4), (2, 200, 399)]
    for n_users, n_items in rng.integers(1, 30, (15, 2)):
        sizes.append((n_users, n_items, rng.integers(n_users * n_items) + 1))
    for seed, (n_users, n_items, n_rows) in enumerate(sizes):
        data = make_interactions(n_users, n_items, n_rows, n_tastes=1 + seed, random_state=seed)
        X = data.X
        assert len(X) == len(data.y) == len(X.drop_duplicates(["user", "item"])) == n_rows
        assert X["user"].isin(data.users.index).all()
        assert X["item"].isin(data.items.index).all()
        assert X["time"].is_monotonic_increasing
        assert set(data.y) <= {1, 2, 3, 4, 5}
    with pytest.raises(ValueError, match="n_interactions=7 is more than the 6"):
        make_interactions(2, 3, 7)


def test_the_seed_decides(data):
    assert make_interactions().X.equals(data.X)
    assert not make_interactions(random_state=1).X.equals(data.X)


def test_activity_and_popularity_are_skewed(data):
    for column in ["user", "item"]:
        counts = data.X[column].value_counts()
        assert counts.max() > 5 * counts.median()


def test_genres_and_ratings_follow_tastes(data):
    items = data.items
    assert items["title"].is_unique
    assert items["genres"].str.get_dummies("|")[data.genres].equals(items[data.genres])
    favorite = items.columns.get_indexer(data.users["favorite_genre"][data.X["user"]])
    match = items.to_numpy()[data.X["item"] - 1, favorite] == 1
    assert match.mean() > 2 * items[data.genres].to_numpy().mean()
    assert data.y[match].mean() > data.y[~match].mean() + 0.2


@pytest.mark.parametrize("seed", range(5))
def test_two_factors_find_the_tastes_in_100_rows(seed):
    data = make_interactions(20, 16, 100, n_tastes=2, random_state=seed)
    left = np.linalg.svd(pd.crosstab(data.X["user"], data.X["item"]).to_numpy())[0][:, :2]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    taste = data.users["favorite_genre"].to_numpy()
    same, cosine = taste[:, None] == taste, left @ left.T
    assert cosine[same].mean() > cosine[~same].mean() + 0.4


def test_items_is_the_table_also_in_copies(data):
    for other in [data, pickle.loads(pickle.dumps(data)), copy.deepcopy(data)]:
        assert other.items.equals(data["items"])


def test_past_two_billion_cells_where_the_default_integer_has_32_bits(monkeypatch):
    expected, arange = make_interactions(50_000, 50_000, 60_000).X, np.arange
    monkeypatch.setattr(np, "arange", lambda *ends, dtype=np.int32: arange(*ends, dtype=dtype))
    assert (expected == make_interactions(50_000, 50_000, 60_000).X).all(axis=None)


def test_order_moves_items_in_time_and_makes_the_next_one_predictable(data):
    def commonest_share(X):
        steps = X.assign(next=X.groupby("user")["item"].shift(-1)).dropna()
        return steps.value_counts(["item", "next"]).groupby("item").max().sum() / len(steps)

    def triples(log):
        return sorted(zip(log.X["user"], log.X["item"], log.y, strict=True))

    ordered = make_interactions(order=1)
    assert triples(ordered) == triples(data)
    assert ordered.X[["user", "time"]].equals(data.X[["user", "time"]])
    assert commonest_share(ordered.X) > 3 * commonest_share(data.X)


def test_repeats_copy_earlier_rows_of_the_same_user(data):
    repeated = make_interactions(repeats=0.3)
    again = repeated.X.duplicated(["user", "item"])
    assert again.mean() == pytest.approx(0.3, abs=0.02)
    assert repeated.X[~again].equals(data.X[~again])
    assert repeated.X.assign(y=repeated.y).duplicated(["user", "item", "y"]).equals(again)
    with pytest.raises(ValueError, match=r"repeats must be .* <= 1; got 2"):
        make_interactions(repeats=2)


def test_events_are_a_funnel_with_as_many_rows_for_each_user(data):
    X = make_interactions(events=True).X
    assert X["time"].is_monotonic_increasing
    assert X["user"].value_counts().sort_index().equals(data.X["user"].value_counts().sort_index())
    assert X["event"].value_counts().index.tolist() == ["view", "cart", "purchase"]
    when = X.pivot(index=["user", "item"], columns="event", values="time")
    bought = when.dropna(subset="purchase")
    assert 0.8 < (bought["view"] < bought["purchase"]).mean() < 1
    counts = pd.crosstab(X["item"], X["event"]).nlargest(20, "view")
    assert 3 <= (counts["purchase"] == 0).sum() <= 10
    assert len(make_interactions(1, 1, 1, events=True).X) == 1
    with pytest.raises(ValueError, match="events must be True or False"):
        make_interactions(events=["view", "buy"])
