"""`explain_lists`, against `explain` for one pair at a time."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from recommenders import ALL, content, dense, frame

from sklearn_recsys import WALS, HybridRecommender, ItemKNN
from sklearn_recsys._factors import scorer
from sklearn_recsys._kernels.reasons import strongest_dots
from sklearn_recsys.datasets import make_interactions

pytestmark = pytest.mark.filterwarnings("error")
STRANGER = 10_000
BY_ITEM = ["WALS", "WeightedMF", "CollaborativeFilter", "BayesianMF", "ItemKNN"]
every_model = pytest.mark.parametrize("name", [*BY_ITEM, "Content", "SparseContent", "Hybrid"])


def reasons(explained):
    return [None if pd.isna(item) else item for item in explained["because"]]


@pytest.mark.parametrize("name", BY_ITEM)
def test_because_is_the_item_that_leads_explain(name, small, monkeypatch):
    monkeypatch.setattr(scorer, "_EXPLAINED", 3)
    model = ALL[name](small.X).fit(small.X[50:], small.y[50:])
    model.partial_fit(small.X[:50], small.y[:50])
    lists = model.recommend([*range(1, 9), STRANGER, 1], 80, exclude_seen=False)
    lists = pd.concat([lists.sample(60, random_state=0), frame([1], [STRANGER])])
    expected = []
    for user, item in zip(lists["user"], lists["item"], strict=True):
        parts = model.explain(user, item).query("kind == 'item' and contribution > 0")
        expected.append(parts["source"].iloc[0] if len(parts) else None)
    found = model.explain_lists(lists)
    assert reasons(found) == expected
    assert_frame_equal(found[lists.columns], lists)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_content_models_reason_is_the_largest_term_of_its_dual_form(sparse, small):
    model = content(small.X, sparse, normalization=None).fit(small.X, small.y)
    features = pd.DataFrame(dense(model.item_factors_), model.item_ids_)
    found = model.explain_lists(model.recommend([1, 2, 3], 20))
    for user, rows in found.groupby("user"):
        is_own = (small.X["user"] == user).to_numpy()
        own, y = features.loc[small.X["item"][is_own]], np.asarray(small.y)[is_own]
        centred = own - own.mean()
        dual = np.linalg.solve(centred @ centred.T + 3 * np.eye(len(y)), y - y.mean())
        shares = features.loc[rows["item"]] @ own.T * dual
        assert reasons(rows) == [s.idxmax() if s.max() > 0 else None for _, s in shares.iterrows()]


@every_model
def test_lists_of_a_history_need_that_history(name, small):
    model = ALL[name](small.X).fit(small.X, small.y)
    is_own = small.X["user"].isin([3, 5]).to_numpy()
    X, y = small.X[is_own], np.asarray(small.y)[is_own]
    stored = model.explain_lists(model.recommend([3, 5], 5))
    visitors = X.assign(user=X["user"] + 500)
    found = model.explain_lists(
        stored.assign(user=stored["user"] + 500)[["user", "item"]], visitors, y
    )
    # A fold-in is exact, where the fit has stopped near it.
    assert np.mean(np.equal(reasons(found), reasons(stored))) >= 0.8

    visit, y = frame([3, 3, 600, 601], [*model.item_ids_[-3:], STRANGER]), [5, 1, 5, 4]
    for with_history in (False, True):
        lists = model.recommend_from(visit, y, with_history=with_history)
        found = model.explain_lists(lists, visit, y, with_history=with_history)
        known = {*visit["item"][:2], *(X["item"][X["user"] == 3] if with_history else [])}
        assert set(found.query("user == 3")["because"].dropna()) <= known
        assert found.query("user == 601")["because"].isna().all()
        with pytest.warns(UserWarning, match="not this model's.*its rows as history"):
            wrong = model.explain_lists(lists).query("user == 3")
        assert with_history or wrong["because"].isna().all()
    with pytest.warns(UserWarning, match="not this model's.*the same rows"):
        model.explain_lists(lists, visit, y, with_history=False)
    with pytest.warns(UserWarning, match="not this model's"):
        assert model.explain_lists(stored[stored["user"] == 5], visit, y)["because"].isna().all()
    assert model.explain_lists(model.recommend_from([]), [])["because"].isna().all()
    assert model.explain_lists(stored[:0]).empty


def test_the_list_of_an_empty_history_may_be_a_polars_frame(small):
    model = ALL["WALS"](small.X).fit(small.X, small.y)
    lists = pytest.importorskip("polars").DataFrame(model.recommend_from([], n=3).to_dict("list"))
    assert model.explain_lists(lists, [])["because"].isna().tolist() == [True] * 3


@every_model
def test_a_visitors_id_may_be_of_another_type(name, small):
    model = ALL[name](small.X).fit(small.X, small.y)
    visits, y = [frame(user, model.item_ids_[:2]) for user in ("guest", STRANGER)], [5, 1]
    found, expected = (model.explain_lists(model.recommend_from(X, y), X, y) for X in visits)
    assert_frame_equal(found.assign(user=STRANGER), expected)
    with pytest.raises(ValueError, match="'guest'"):
        model.recommend_from(visits[0], y, with_history=True)


@pytest.mark.parametrize("ids", [["a", "b", "c"], [2**62 + 1, 2**62 + 2, 3], [2**70, 2**70 + 1, 3]])
def test_ids_keep_their_type(ids):
    a, b, c = ids
    model = ItemKNN().fit([(1, a), (1, b), (2, a), (3, c)])
    found = model.explain_lists(model.recommend(2))
    assert found["item"].tolist() == [b, c]
    assert reasons(found) == [a, None]
    assert found["because"].dtype.kind == found["item"].dtype.kind


def test_other_forms_of_lists(small):
    model = WALS(k=4, random_state=0).fit(small.X)
    lists = model.recommend([1, 2])
    expected = model.explain_lists(lists)
    assert "because" not in lists
    assert_frame_equal(model.explain_lists(pl.from_pandas(lists)), expected)
    assert reasons(model.explain_lists(lists.round(5))) == reasons(expected)
    with pytest.raises(ValueError, match="one column 'user' and one 'item'"):
        model.explain_lists(model.similar_items(1))
    with pytest.raises(ValueError, match="history is None"):
        model.explain_lists(lists, y=[1])


@pytest.mark.parametrize("k", [1, 7, 64, 75])
def test_of_equal_shares_the_first_wins(k):
    """The users have 1 to 10 items, all with the same vector."""
    rng, indptr = np.random.default_rng(k), np.arange(11).cumsum()
    own, because = np.arange(indptr[-1], dtype=np.int32), np.full(50, -1, np.int32)
    shares = np.ones(len(own)), rng.random((1, k), np.float32), np.zeros_like(own)
    strongest_dots(5 * np.arange(11), rng.random((50, k)), indptr, own, *shares, because)
    assert because.tolist() == indptr[:-1].repeat(5).tolist()


@pytest.mark.parametrize("visit", [False, True])
def test_event_is_the_strongest_type_that_the_user_has_with_the_reason(visit):
    X = make_interactions(100, 60, 2000, order=0.5, events=True).X
    model = HybridRecommender(k=4, random_state=0).fit(X)
    if visit:
        X = X[X["user"] > 60].iloc[::2]
        found = model.explain_lists(model.recommend_from(X), X)
    else:
        found = model.explain_lists(model.recommend([*range(1, 40), STRANGER, 1]))
    strongest = X.sort_values("event", key=lambda e: e.astype(str).map(model.event_weights_))
    strongest = strongest.set_index(["user", "item"])["event"].to_dict()
    pairs = zip(found["user"], reasons(found), strict=True)
    assert found["event"].tolist() == [strongest.get(pair) for pair in pairs]
    assert found["event"].nunique() == 3


@pytest.mark.parametrize("ids", [[1, 2], [1.5, 2.5], ["jam", "tea"], [2**70, 2**70 + 1]])
def test_a_missing_reason_is_null_in_json(ids):
    model = ItemKNN().fit([(1, ids[0]), (1, ids[1]), (2, ids[0])])
    rows = model.explain_lists(model.recommend([2, 3], n=1)).to_dict("records")
    assert [row["because"] for row in json.loads(json.dumps(rows, allow_nan=False))] == [
        ids[0],
        None,
    ]
