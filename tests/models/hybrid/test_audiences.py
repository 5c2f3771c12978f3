"""The hybrid's `recommend_users`."""

import copy

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_recsys import WALS, HybridRecommender, MostPopular, load, save


def shop():
    """Each user buys within one of four groups of items. Those with odd ids leave halfway."""
    rng = np.random.default_rng(0)
    users = rng.integers(400, size=6000)
    times = 1000 + rng.uniform(0, np.where(users % 2, 50, 100))
    items = 50 * (users // 100) + rng.integers(50, size=len(users))
    return pd.DataFrame({"user": users, "item": items, "time": times})


LOG = shop()
TRAIN, TEST = LOG[LOG["time"] < 1085], LOG.loc[LOG["time"] >= 1085, ["user", "item"]]


def hybrid(**params):
    return HybridRecommender(k=16, random_state=0, n_jobs=1, **params)


@pytest.fixture(scope="module")
def model():
    return hybrid().fit(TRAIN)


def test_it_finds_more_buyers_than_taste_or_activity_alone(model):
    ours, *rivals = (
        len(each.recommend_users(None, 30).merge(TEST.drop_duplicates()))
        for each in (model, WALS(k=4, random_state=0).fit(TRAIN), MostPopular().fit(TRAIN))
    )
    assert ours > 1.4 * max(rivals)


def test_a_pair_whose_y_sums_to_0_is_in_no_audience(model):
    best = model.recommend_users(7, 2)[["user", "item"]]
    rows = best.iloc[[0, 0, 1]].assign(time=[1084.0, 1084.5, 1084.5])
    other = copy.copy(model).partial_fit(rows, [1, -1, -1])
    audience = other.recommend_users(7, 400, exclude_seen=False)
    assert set(range(400)) - set(audience["user"]) == set(best["user"])


def test_it_follows_updates_erasures_and_saving(model, tmp_path):
    assert 1000 not in model.recommend_users(7, 500)["user"].tolist()
    rows = pd.DataFrame({"user": 1000, "item": range(10, 40), "time": np.linspace(1070, 1085, 30)})
    other = copy.copy(model).partial_fit(rows)
    assert 1000 in other.recommend_users(7, 10)["user"].tolist()
    save(other, tmp_path / "model")
    assert_frame_equal(load(tmp_path / "model").recommend_users(7), other.recommend_users(7))
    expected = set(other.recommend_users(7, 500)["user"]) - {1000, 0}
    assert set(other.forget(users=[1000, 0]).recommend_users(7, 500)["user"]) == expected


@pytest.mark.parametrize("as_text", [False, True])
def test_a_new_item_goes_to_the_users_of_items_like_it(as_text):
    groups = pd.Series([*np.arange(200) // 50, 2], pd.Index([*range(200), 900], name="item"))
    texts = "kind" + groups.astype(str) + " model" + groups.index.astype(str)
    features = texts if as_text else pd.get_dummies(groups, dtype=float)
    audience = hybrid(item_features=features).fit(TRAIN).recommend_users(900, 20)
    assert set(audience["user"] // 100) == {2}


def test_those_who_have_just_viewed_an_item_come_first():
    views = TRAIN.assign(time=TRAIN["time"] - 3, event="view")
    waiting = pd.DataFrame({"user": [202, 304], "item": 7, "time": 1084.0, "event": "view"})
    model = hybrid().fit(pd.concat([TRAIN.assign(event="purchase"), views, waiting]))
    assert set(model.recommend_users(7, 2)["user"]) == {202, 304}
