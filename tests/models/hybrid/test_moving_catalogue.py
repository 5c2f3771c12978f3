"""Logs whose items are born and die, and others that a careless hold-out learns wrongly."""

import numpy as np
import pandas as pd
import pytest
from hybrid_logs import history_of
from recommenders import frame

from benchmarks import replay
from sklearn_recsys import HybridRecommender
from sklearn_recsys._models.hybrid.fit import replay as holdouts
from sklearn_recsys.datasets import make_interactions

START = pd.Timestamp("2024-01-01")
seeds = pytest.mark.parametrize("seed", range(3))


def news(n_visits=5000, n_hours=100):
    """Two items are born an hour, and fade in a few hours. Each reader prefers one of 3 topics."""
    rng = np.random.default_rng(0)
    births, appeal = rng.uniform(-10, n_hours, 220), rng.lognormal(0, 1, 220)
    users, hours = rng.integers(800, size=n_visits), rng.uniform(0, n_hours, n_visits)
    ages = hours[:, None] - births
    logs = np.log(appeal) - ages / 3 + 1.5 * (users[:, None] % 3 == np.arange(220) % 3)
    items = np.where(ages > 0, -logs - rng.gumbel(size=logs.shape), np.inf).argsort()[:, :2]
    times = START + pd.to_timedelta((hours[:, None] + [0, 0.02]).ravel(), "h")
    return frame(users.repeat(2), items.ravel()).assign(time=times)


def test_it_keeps_up_with_items_that_are_born_and_die():
    train, steps = replay.steps_of(news(), START + pd.Timedelta("88h"), "1h", 12)
    model = HybridRecommender(k=4, random_state=0)
    shares = replay.replay(model, train, steps) / replay.trending(train, steps, "1h")
    next_step, next_click, unknown_users = shares
    assert next_step > 1
    assert next_click > 0.98
    assert unknown_users > 0.85


def test_a_list_is_made_from_what_came_before_its_visit_or_step():
    X = news(600).drop_duplicates(["user", "item"])
    X = X.assign(time=(X["time"] - START).dt.total_seconds(), y=1)
    history, start = history_of(X, (800, 220)), X["time"].median()
    gap = holdouts.visit_gap(history)
    assert 72 < gap < 3600
    held = holdouts.replay(history, start, gap, np.random.default_rng(0))
    assert len(np.unique(held.moments)) == holdouts.N_MOMENTS
    n_returns = 0
    for row, user in enumerate(held.users):
        rows, n_before = (
            X[X["user"] == user].sort_values("time"),
            held.histories.pattern.row_counts()[row],
        )
        earlier, later = rows[:n_before], rows[n_before:]
        assert held.histories.take(np.array([row])).times.tolist() == earlier["time"].tolist()
        assert start <= held.moments[row] <= later["time"].iloc[0]
        n_returns += (is_return := later["time"].iloc[0] - earlier["time"].iloc[-1] > gap)
        expected = later["item"][(later["time"].diff() > gap * is_return).cumsum() == 0]
        assert held.test.take(np.array([row]))[0].indices.tolist() == sorted(expected)
    assert 30 < n_returns < len(held.users) - 30


@seeds
def test_histories_of_two_rows_teach_order(seed):
    first = np.random.default_rng(seed).integers(60, size=200)
    seconds = (300 * np.arange(200)[:, None] + [0, 20]).ravel()
    X = frame(np.arange(200).repeat(2), (first[:, None] + [0, 1]).ravel())
    visits = frame(np.unique(first), np.unique(first))
    for times in (START + pd.to_timedelta(seconds, "s"), np.tile([0, 1], 200)):
        model = HybridRecommender(k=8, random_state=seed).fit(X.assign(time=times))
        lists = model.recommend_from(visits, n=2)
        assert (lists["item"] == lists["user"] + 1).sum() > 0.9 * len(visits)


def viewed_and_then(types, seed, n_users=60):
    X = make_interactions(n_users, 80, 8 * n_users, random_state=seed).X
    then = np.random.default_rng(seed).choice(types, len(X))
    later = X.assign(event=then, time=X["time"] + pd.Timedelta("1min"))
    return pd.concat([X.assign(event="view"), later], ignore_index=True)


@seeds
def test_what_followed_a_view_counts(seed):
    X = viewed_and_then(["like", "dislike"], seed)
    model, disliked = (
        HybridRecommender(k=8, target="like", random_state=seed),
        X[X["event"] == "dislike"],
    )
    assert len(model.fit(X).recommend().merge(disliked)) < 0.02 * len(disliked)
    model.fit(X, X["event"].map({"view": 1, "like": 5, "dislike": -5}))
    for exclude_seen in (True, False):
        assert model.recommend(n=99, exclude_seen=exclude_seen).merge(disliked).empty


@seeds
def test_items_that_everyone_views_and_nobody_buys_are_seldom_listed(seed):
    X = viewed_and_then(["buy"], seed, n_users=300)
    times = X.groupby("user")["time"].sample(20, replace=True, random_state=seed)
    unsold = frame(X["user"][times.index].to_numpy(), np.tile(range(1000, 1020), 300))
    unsold = unsold.assign(time=times.to_numpy() - pd.Timedelta("1D"), event="view")
    model = HybridRecommender(k=8, target="buy", random_state=seed).fit(pd.concat([X, unsold]))
    assert (model.recommend()["item"] >= 1000).mean() < 0.02
