"""Items that the model has never met, in a visitor's rows."""

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys import HybridRecommender, Rules

UNMET = [-5, 1000, 1001, 1002]


@pytest.fixture(scope="module")
def model():
    """Each user views four items, and buys the last or the one before."""
    rng, rows = np.random.default_rng(0), []
    for user in range(300):
        items, start = rng.choice(200, 4, replace=False), 10.0 * user
        rows += [(user, item, start + step, "view") for step, item in enumerate(items)]
        rows.append((user, items[2 + (rng.random() < 0.8)], start + 4, "purchase"))
    X = pd.DataFrame(rows, columns=["user", "item", "time", "event"])
    return HybridRecommender(k=16, random_state=0, n_jobs=1).fit(X)


def visits(**items):
    rows = [
        (user, item, 3000.0 + n, "view") for user in items for n, item in enumerate(items[user])
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time", "event"])


X = visits(ann=[7, -5, 1001, 1000], bob=[1001, 1002, 9], cy=[1002], di=[3, 4])


def items_of(lists):
    return lists.groupby("user")["item"].agg(list).to_dict()


def test_the_item_just_viewed_is_first_and_stays_the_visitors_own(model):
    lists = model.recommend_from(X, n=500)
    assert lists["item"].dtype == model.item_ids_.dtype
    assert [items[0] for items in items_of(lists).values()] == [1000, 9, 1002, 4]
    unmet = lists[lists["item"].isin(UNMET)]
    assert set(zip(unmet["user"], unmet["item"], strict=True)) == set(
        X.loc[X["item"].isin(UNMET), ["user", "item"]].itertuples(index=False, name=None)
    )
    for user, rows in X.groupby("user"):
        alone = lists[lists["user"] == user].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.recommend_from(rows, n=500), alone)


def test_it_scores_as_a_known_item_without_rows(model):
    """The model knows item 1000 from its features alone."""
    features = pd.DataFrame({"size": np.ones(201)}, pd.Index([*range(200), 1000], name="item"))
    store = model._training.store.whole()
    log = pd.DataFrame(
        {
            "user": store.pattern.rows(),
            "item": model.item_ids_[store.pattern.indices],
            "time": store.times,
            "event": model._training.types.names[store.types],
        }
    )
    signals = ["popularity", "trend", "repeats"]
    other = HybridRecommender(signals=signals, item_features=features, random_state=0).fit(log)
    known, unmet = (other.recommend_from(visits(ann=[7, item, 8])) for item in (1000, 1001))
    assert 1000 in other.item_ids_
    pd.testing.assert_frame_equal(known, unmet.replace({"item": {1001: 1000}}))


def test_a_bought_or_disliked_one_is_left_out(model):
    rows = visits(ann=[7, 1000, 1001, 1002]).assign(event=["view", "purchase", "view", "view"])
    listed = model.recommend_from(rows, [1, 1, 0, 1], n=500)["item"]
    assert listed[listed >= 1000].tolist() == [1002]


def test_it_joins_a_known_users_history(model):
    rows = visits(ann=[1000]).assign(user=5)
    lists = model.recommend_from(rows, with_history=True)
    assert 1000 in lists["item"].tolist()
    assert model.explain_lists(lists, rows, with_history=True)["because"].notna().any()


def test_it_is_its_own_reason(model):
    reasons = model.explain_lists(model.recommend_from(X), X)
    unmet = reasons[reasons["item"].isin(UNMET)]
    assert len(unmet) == 6
    assert unmet["because"].tolist() == unmet["item"].tolist()
    assert set(zip(unmet["signal"], unmet["event"], strict=True)) == {("repeats", "view")}


GROUPS = {item: item % 2 for item in [*range(200), 1000, 1001]}
RULES = [
    {"items": [*range(50), 1001]},
    {"exclude": [7, 1000]},
    {"caps": [(GROUPS, 1)]},
    {"caps": [(GROUPS, 3), ({7: "a", 1000: "a", -5: "a"}, 1)], "exclude": [0, 1002]},
    {"quotas": [([20, 21, 1001], 2)]},
    {"boost": {20: 3.0, 1000: 0.1}},
]


@pytest.mark.parametrize("given", RULES, ids="+".join)
def test_rules_hold_as_on_the_whole_ranking(model, given):
    rules = Rules(**given)
    expected = rules.apply(model.recommend_from(X, n=500), n=4)
    pd.testing.assert_frame_equal(model.recommend_from(X, n=4, rules=rules), expected)


def test_the_filters_of_a_call_hold(model):
    whole = model.recommend_from(X, n=500)

    def check(is_kept, **given):
        expected = whole[is_kept].groupby("user").head(4)
        assert items_of(model.recommend_from(X, n=4, **given)) == items_of(expected)

    items, is_ann = whole["item"], whole["user"] == "ann"
    check(items.isin([3, 1001]), items=[3, 1001])
    check(items == 1002, items=iter([1002]))
    check(~items.isin([7, 1000]), exclude=[7, 1000])
    check(~items.isin([7, 9, 1000]), exclude=[7, 1000], rules=Rules(exclude=[9]))
    check(~(is_ann & (items == 1001)), exclude_pairs={"ann": [1001]})
    check(is_ann & items.isin([3, 1001]), candidates={"ann": [3, 1001, 1002]})
    groups = items.map(GROUPS)
    is_kept = groups.isna() | (whole.groupby(["user", groups]).cumcount() < 1)
    check(is_kept, groups=GROUPS, max_per_group=1)


def test_it_counts_toward_max_seen(model):
    bought = X.assign(event="purchase")
    lists = model.recommend_from(bought, n=203, exclude_seen=False, rules=Rules(max_seen=1))
    assert lists.merge(bought, on=["user", "item"])["user"].tolist() == ["ann", "bob", "cy", "di"]
