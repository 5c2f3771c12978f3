"""`complete_basket`."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_recsys import HybridRecommender, ItemKNN, Rules, load, save
from sklearn_recsys._models.hybrid import baskets


def orders():
    """A basket has three items of one of 15 recipes, and two of its customer's three staples."""
    rng, rows = np.random.default_rng(0), []
    for user in range(120):
        staples = 75 + rng.choice(60, 3, replace=False)
        for week in range(7):
            recipe = 5 * rng.integers(15) + rng.choice(5, 3, replace=False)
            items = rng.permutation([*recipe, *rng.choice(staples, 2, replace=False)])
            rows += [(user, item, 1000 + 7 * week + user / 20) for item in items]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


LOG = orders()
TRAIN, LAST = LOG[LOG["time"] < 1042], LOG.loc[LOG["time"] >= 1042, ["user", "item"]]
OPEN, HIDDEN = LAST[LAST.duplicated("user")], LAST[~LAST.duplicated("user")]


def fit(X, y=None):
    return HybridRecommender(k=16, random_state=0, n_jobs=1).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fit(TRAIN)


def hit_rate(lists):
    return len(lists.merge(HIDDEN)) / len(HIDDEN)


def test_it_beats_item_knn_on_baskets_and_matches_it_for_strangers(model):
    knn = ItemKNN().fit(TRAIN.assign(user=TRAIN.groupby(["user", "time"]).ngroup()))
    rival = hit_rate(knn.recommend_from(OPEN, n=5))
    assert hit_rate(model.complete_basket(OPEN, n=5)) > 1.2 * rival > 0.6
    strangers = model.complete_basket(OPEN.eval("user = user + 1000"), n=5)
    assert hit_rate(strangers.eval("user = user - 1000")) > 0.95 * rival


def test_it_never_lists_the_basket_and_follows_filters(model):
    whole = model.complete_basket(OPEN, n=500)
    assert len(whole) == 120 * (len(model.item_ids_) - 4)
    assert whole.merge(OPEN).empty
    pairs = TRAIN[["user", "item"]].drop_duplicates().assign(seen=True)
    is_seen = whole.merge(pairs, "left")["seen"].notna()
    for is_kept, given in [
        (~is_seen, {"exclude_seen": True}),
        (~is_seen | (is_seen.groupby(whole["user"]).cumsum() <= 1), {"rules": Rules(max_seen=1)}),
        (whole["item"].between(1, 79), {"items": range(80), "exclude": [0]}),
    ]:
        expected = whole[is_kept].groupby("user").head(5).reset_index(drop=True)
        found = model.complete_basket(OPEN, n=5, **given)
        assert_frame_equal(found.drop(columns="rank"), expected.drop(columns="rank"))


def test_only_the_known_ids_of_a_basket_matter(model):
    expected = model.complete_basket(OPEN).query("user == 3").reset_index(drop=True)
    rows = OPEN[OPEN["user"] == 3]
    assert_frame_equal(model.complete_basket(rows.assign(time=range(4))), expected)
    pairs = [*rows.itertuples(index=False, name=None)]
    assert_frame_equal(model.complete_basket([*pairs, pairs[0], (3, 999)]), expected)
    fallback = model.recommend(999)["item"].tolist()
    assert model.complete_basket([(999, 999)])["item"].tolist() == fallback
    assert model.complete_basket(OPEN[:0])["item"].tolist() == fallback


def test_a_returned_item_is_never_listed(model):
    best = model.complete_basket(OPEN)[["user", "item"]][:1]
    other = copy.copy(model).partial_fit(best.assign(time=1042), [-100])
    assert other.complete_basket(OPEN, n=500).merge(best).empty


def test_it_follows_changes_whenever_it_was_first_called(model, tmp_path):
    new = pd.DataFrame([(u, i, 1042.0) for u in range(40) for i in (500, 501)], columns=[*LOG])
    model.complete_basket(OPEN)
    asked, fresh = (
        m.partial_fit(new) for m in (copy.copy(model), pickle.loads(pickle.dumps(model)))
    )
    assert asked.complete_basket([(999, 500)], n=1)["item"].tolist() == [501]
    save(asked, tmp_path / "model")
    for other in (fresh, load(tmp_path / "model")):
        assert_frame_equal(other.complete_basket(OPEN), asked.complete_basket(OPEN))
    lists = asked.forget(users=[3], items=[501]).complete_basket([(3, 500), (999, 500)], n=500)
    assert 501 not in lists["item"].tolist()
    assert lists.query("user == 3")["item"].tolist() == lists.query("user == 999")["item"].tolist()


def test_threads_learn_once_and_a_fit_never_does(monkeypatch):
    calls, learn = [], baskets.fit_baskets
    monkeypatch.setattr(baskets, "fit_baskets", lambda *args: calls.append(1) or learn(*args))
    model = fit(TRAIN)
    assert not calls
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(model.complete_basket, [OPEN] * 3)
    assert len(calls) == 1
    assert all(first.equals(other) for other in others)


def test_views_are_no_baskets():
    views = TRAIN.assign(item=(TRAIN["item"] * 7) % 135, event="view")
    model = fit(pd.concat([TRAIN.assign(event="purchase"), views]))
    assert hit_rate(model.complete_basket(OPEN, n=5)) > 0.8


@pytest.mark.parametrize("has_times", [False, True])
def test_a_log_without_baskets_gives_the_lists_of_a_visit(has_times):
    X = TRAIN.drop_duplicates(["user", "item"]).assign(time=lambda X: 1000.0 + X.index)
    model = fit(X if has_times else X[["user", "item"]])
    assert_frame_equal(model.complete_basket(OPEN), model.recommend_from(OPEN, with_history=True))
