"""HybridRecommender on logs as shops have them: doubled rows, crawlers, event types, cycles."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, ItemKNN
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import TimeSplit

from . import protocols
from .harness import table
from .logs import Task, last_rows, last_step, read
from .rivals import best_rule, rules

FLAWS = """\
NDCG@10 of the hybrid with its defaults, after a flaw is added to the training rows alone. "Doubled"
follows each row with the same row a moment later. "Checkout" ends every user on one more item,
which is left out of the lists. The crawler is one user with 100,000 rows over random items in the
log's last week. Each figure is of one seed, and the seed alone moves that of Online Retail, whose
lists are of new items, by up to 6%."""

RIVALS = """\
NDCG@10 beside the best simple rule, as in [Hybrid](#hybrid), and the better of `WALS` and
`ItemKNN`. The ratio is to the higher of the two. An eighth of Online Retail is the users whose id
leaves that remainder, tested on the last 14 days, with the quantity as `y` and
`holdout=TimeSplit(1, test_size="14D")`. "New items" leaves each user's own items out of the lists
and of the test. With event types, only purchases are relevant, and `WALS` and `ItemKNN` are fitted
on purchases alone. **The hybrid's constants were chosen on these logs.**"""

GENERATED = """\
On a generated log in which each user buys 25 items again and again, each after its own fixed gap,
the next basket has NDCG@10 {cycles[0]:.3f}, against {cycles[1]:.3f} for the best simple rule. In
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
    yield "Last.fm", last_step(read("lastfm-order")), by_position
    if not quick:
        yield "Beauty", last_step(read("beauty")), by_position
        yield "MovieTweetings", last_rows(read("movietweetings")), {"Crawler": with_crawler}
        yield "Online Retail", last_rows(read("online-retail")), {"Crawler": with_crawler}


def _eighth(remainder):
    log = read("online-retail").query(f"user % 8 == {remainder}")
    splitter = TimeSplit(1, test_size="14D")
    train, test = (log.iloc[rows] for rows in next(splitter.split(log)))
    return Task(train, test, repeats=True, y=train["quantity"], params={"holdout": splitter})


def _untimed(task):
    return replace(task, train=task.train[["user", "item"]], test=task.test[["user", "item"]])


def _few_users():
    log = read("movietweetings")
    users = log["user"].drop_duplicates().sample(1000, random_state=0)
    return last_rows(log[log["user"].isin(users)])


def _by_month():
    log = protocols.movielens("ml-100k").X
    months = log["time"].dt.to_period("M").dt.start_time
    return last_step(log.assign(time=months))


def _taobao():
    log = read("taobao-carts")
    return Task(log[log["split"] == "train"], log[log["split"] != "train"], params=PURCHASES)


def _taobao_timed():
    log = read("taobao-timed")
    split = next(TimeSplit(1, test_size="1D").split(log))
    return Task(*(log.iloc[rows] for rows in split), params=PURCHASES)


def _tmall(repeats):
    log = read("tmall-brands")
    late = log["time"] > "2013-07-16"
    return Task(log[~late], log[late], repeats=repeats, params=PURCHASES)


def _retail(**options):
    return last_rows(read("online-retail"), **options)


def _tafeng(**options):
    log = read("tafeng")
    return Task(log[log["split"] == "train"], log[log["split"] != "train"], **options)


PURCHASES = {"event_col": "event", "target": "buy"}
TASKS = {
    **{f"Online Retail, eighth {number}": partial(_eighth, number) for number in range(8)},
    "Online Retail, new items": _retail,
    "Online Retail without times": lambda: _untimed(_retail(repeats=True)),
    "Online Retail without times, new items": lambda: _untimed(_retail()),
    "Ta-Feng, new items": _tafeng,
    "Ta-Feng without times": lambda: _untimed(_tafeng(repeats=True)),
    "MovieTweetings, 1,000 users": _few_users,
    "ML-100k, last month": _by_month,
    "Taobao, carts and purchases": _taobao,
    "Taobao with times, last day": _taobao_timed,
    "Tmall, four event types": partial(_tmall, True),
    "Tmall, new items": partial(_tmall, False),
}


def ndcg(model, task):
    train, test, y = task.train, task.test, task.y
    if "event" in train:
        test = test[test["event"] == "buy"]
        train = train if isinstance(model, HybridRecommender) else train[train["event"] == "buy"]
    with warnings.catch_warnings():
        # The lists of new items leave repeats out on purpose.
        warnings.filterwarnings("ignore", ".* were seen in training and do not count")
        model.fit(train, y)
        return ranking_report(model, test, exclude_seen=not task.repeats)["ndcg"]


def cycles(n_users):
    """NDCG@10 of the hybrid and the best rule, where each item comes again after its own gap."""
    rng, rows = np.random.default_rng(0), []
    gaps = rng.integers(3, 30, 200)
    for user in range(n_users):
        for item in rng.choice(len(gaps), 25, replace=False):
            rows += [(user, item, day) for day in range(rng.integers(gaps[item]), 120, gaps[item])]
    task = last_step(pd.DataFrame(rows, columns=["user", "item", "time"]))
    task = replace(task, repeats=True)
    return ndcg(HybridRecommender(random_state=0), task), best_rule(task)[1]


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
    flawed = []
    for name, task, changes in flaws(quick):
        clean = _flawed(task, lambda log: log)
        simple = rules(task.train, task.test, items=task.train["item"].unique()).max()
        for label, flaw in changes.items():
            found = _flawed(task, flaw)
            flawed.append(
                {"Data": name, "Flaw": label, "Clean": f"{clean:.4f}", "Flawed": f"{found:.4f}"}
                | {"Kept": f"{found / clean:.0%}", "Simple rule, clean": f"{simple:.4f}"}
            )
    rows = []
    for name in ["Online Retail, eighth 0"] if quick else TASKS:
        task = TASKS[name]()
        ours = ndcg(HybridRecommender(random_state=0, **task.params), task)
        rule, simple = best_rule(task)
        others = {type(m).__name__: ndcg(m, task) for m in (WALS(random_state=0), ItemKNN())}
        other = max(others, key=others.get)
        rows.append(
            {"Data": name, "Hybrid": f"{ours:.4f}", "Simple rule": f"{simple:.4f} {rule}"}
            | {"Other model": f"{others[other]:.4f} `{other}`"}
            | {"Ratio": f"{ours / max(simple, others[other]):.2f}"}
        )
    last = generated(200 if quick else 2000)
    return "\n\n".join([FLAWS, table(flawed), RIVALS, table(rows), last])
