"""HybridRecommender on logs as shops have them: doubled rows, crawlers, event types, cycles."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sklearn_recsys import HybridRecommender
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import TimeSplit

from .harness import table
from .logs import Task, given, last_rows, last_step, read
from .rivals import best_baseline

FLAWS = """\
NDCG@10 of the hybrid, after a flaw is added to the training rows of a log of [Hybrid](#hybrid).
"Doubled" repeats each row a moment later. "Checkout" ends every user on one more item, which is
left out of the lists. The crawler is one user with 100,000 rows over random items in the last week.
The figures are shares of NDCG@10 on the clean log."""

GENERATED = """\
On a generated log in which each user buys 25 items again and again, each after its own fixed gap,
the next basket has NDCG@10 {cycles[0]:.3f}, against {cycles[1]:.3f} for the best baseline. In
`make_interactions(events=True)`, items that are often viewed and never bought take {typed:.1%} of
the places, and {untyped:.0%} if the hybrid is not given the types."""


def doubled(log):
    return pd.concat([log, log.assign(time=log["time"] + 0.001)])


def with_checkout(log):
    last = log.groupby("user", as_index=False)["time"].max()
    return pd.concat([log, last.assign(item=-1, time=last["time"] + 1)])


def with_crawler(log):
    rng, n = np.random.default_rng(0), 100_000
    times = log["time"].max() - pd.to_timedelta(rng.integers(7 * 86_400, size=n), "s")
    items = rng.choice(log["item"].unique(), n)
    return pd.concat([log, pd.DataFrame({"user": -1, "item": items, "time": times})])


def _flawed(task, flaw):
    model = HybridRecommender(random_state=0).fit(flaw(task.train))
    items = task.train["item"].unique()
    options = {"items": items, "exclude_seen": not task.repeats}
    return ranking_report(model, task.test, **options)["ndcg"]


def flaws(quick):
    by_position = {"Doubled": doubled, "Checkout": with_checkout}
    if quick:
        yield "Last.fm", last_step(read("lastfm-order")), by_position
    else:
        yield "Beauty", last_step(read("beauty")), by_position
        yield "MovieTweetings", last_rows(read("movietweetings")), {"Crawler": with_crawler}


def _eighth():
    log = read("online-retail").query("user % 8 == 0")
    splitter = TimeSplit(1, test_size="14D")
    train, test = (log.iloc[rows] for rows in next(splitter.split(log)))
    return Task(train, test, repeats=True, y=train["quantity"], params={"holdout": splitter})


def _few_users():
    log = read("movietweetings")
    users = log["user"].drop_duplicates().sample(1000, random_state=0)
    return last_rows(log[log["user"].isin(users)])


def _taobao_timed():
    log = read("taobao-timed")
    split = next(TimeSplit(1, test_size="1D").split(log))
    return Task(*(log.iloc[rows] for rows in split), params=PURCHASES)


def _tmall():
    log = read("tmall-brands")
    split = next(TimeSplit(1, test_size="14D").split(log))
    return Task(*(log.iloc[rows] for rows in split), repeats=True, params=PURCHASES)


PURCHASES = {"event_col": "event", "target": "buy"}
TASKS = {
    "Online Retail, eighth 0": _eighth,
    "MovieTweetings, 1,000 users": _few_users,
    "Taobao, carts and purchases": lambda: given(read("taobao-carts"), params=PURCHASES),
    "Taobao with times, last day": _taobao_timed,
    "Tmall, last 14 days": _tmall,
}


def cycles(n_users):
    """NDCG@10 of the hybrid and the best rule, where each item comes again after its own gap."""
    rng, rows = np.random.default_rng(0), []
    gaps = rng.integers(3, 30, 200)
    for user in range(n_users):
        for item in rng.choice(len(gaps), 25, replace=False):
            rows += [(user, item, day) for day in range(rng.integers(gaps[item]), 120, gaps[item])]
    task = last_step(pd.DataFrame(rows, columns=["user", "item", "time"]))
    task = replace(task, repeats=True)
    model = HybridRecommender(random_state=0).fit(task.train)
    return ranking_report(model, task.test, exclude_seen=False)["ndcg"], best_baseline(task)[1]


def never_bought(X, model):
    """The share of the lists' places that go to items which are often viewed and never bought."""
    often = X["item"].value_counts()[lambda counts: counts > counts.median()].index
    unsold = often.difference(X.loc[X["event"] == "purchase", "item"])
    return model.recommend()["item"].isin(unsold).mean()


def generated(size):
    X = make_interactions(size, size // 2, 30 * size, events=True).X
    models = {"event_col": "event", "target": "purchase"}, {}
    typed, untyped = (
        never_bought(X, HybridRecommender(random_state=0, **params).fit(log))
        for params, log in zip(models, [X, X.drop(columns="event")], strict=True)
    )
    return GENERATED.format(cycles=cycles(size // 2), typed=typed, untyped=untyped)


def run(quick):
    row = {}
    for name, task, changes in flaws(quick):
        clean = _flawed(task, lambda log: log)
        row |= {
            f"{name}, {label.lower()}": f"{_flawed(task, flaw) / clean:.0%}"
            for label, flaw in changes.items()
        }
    return "\n\n".join([FLAWS, table([row]), generated(200 if quick else 2000)])
