"""HybridRecommender's accuracy and cost on real logs, beside baselines, a peer and papers."""

import warnings
from functools import partial

import irspack
import numpy as np
import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, ItemKNN
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import LeaveLastOut

from . import logs, raw_logs
from .harness import figure, seconds_of, table
from .peers import Coded
from .rivals import best_baseline

METHOD = """\
NDCG@10 unless a row says otherwise, over the whole catalogue, for every test user who has training
rows. Models have their defaults and no `y`. "Random" holds out a fifth of the rows and has no
times. On Ta-Feng, Online Retail and Tmall, repeat purchases count. Taobao and Tmall have event
types: only purchases count, and `WALS` and `ItemKNN` are fitted on purchases alone.

EASE is `irspack`'s, not tuned, with a penalty of 30 √(an item's mean number of users). It inverts
an items × items matrix, so it is left out above {most:,} items, and with event types. The last
column is one fit of the hybrid on two threads, and its ratio to one of `WALS`."""

NOTES = """\
Published figures, from the authors' repositories, were not measured here. BSARec has 0.061 on
Beauty and 0.044 on Last.fm, and keeps each user's second last row for validation, where we train on
it. On ML-1M, HSTU has 0.172 and HSTU-large 0.189. On Gowalla, LightGCN has 0.155 and ChebyCF 0.162.

Beauty's published sequences put the rows of one day in catalogue order, which any model of order
can exploit. So compare with papers by position, and with a shop by date. Most users' last days are
years before the log's end, so that row also gives, in brackets, `holdout=LeaveLastOut()`."""

MOST_EASE_ITEMS = 5000
# The tests use the eighth, whose `y` and hold-out are not the defaults.
TASKS = {name: make for name, make in (logs.TASKS | raw_logs.TASKS).items() if "eighth" not in name}


def purchases(rows):
    return rows[rows["event"] == "buy"] if "event" in rows else rows


def ease(task):
    data, lists = Coded(task.train[["user", "item"]].drop_duplicates()), []
    if len(data.items) > MOST_EASE_ITEMS or "event" in task.train:
        return None
    penalty = 30 * np.sqrt(data.matrix.nnz / len(data.items))
    model = irspack.DenseSLIMRecommender(data.matrix, reg=penalty).learn()
    users = data.users.get_indexer(task.test["user"].unique())
    for part in np.array_split(users, len(users) // 500 + 1):
        scores = np.asarray(model.get_score(part))
        if not task.repeats:
            scores[data.matrix[part].nonzero()] = -np.inf
        best = np.argpartition(-scores, task.n)[:, : task.n]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        listed = {"user": data.users[part].repeat(task.n), "item": data.items[best.ravel()]}
        lists.append(pd.DataFrame(listed))
    return measure(pd.concat(lists), task, train=task.train)


def measure(source, task, **options):
    test = purchases(task.test)
    with warnings.catch_warnings():
        # Lists of unseen items leave repeats out on purpose.
        warnings.filterwarnings("ignore", ".* were seen in training and do not count")
        report = ranking_report(source, test, n=task.n, exclude_seen=not task.repeats, **options)
    return report[task.metric]


def row(name, task):
    hybrid, wals = HybridRecommender(random_state=0, **task.params), WALS(random_state=0)
    fits = {
        "Hybrid": partial(hybrid.fit, task.train),
        "`WALS`": partial(wals.fit, purchases(task.train)),
        "`ItemKNN`": partial(ItemKNN().fit, purchases(task.train)),
    }
    found = {label: measure(fit(), task) for label, fit in fits.items()} | {"EASE": ease(task)}
    baseline, found["Best baseline"] = best_baseline(task)
    best = max(filter(None, found.values()))
    cells = {
        label: "" if value is None else f"**{value:.4f}**" if value == best else f"{value:.4f}"
        for label, value in found.items()
    }
    if name == "Beauty, last day by date":
        matched = HybridRecommender(holdout=LeaveLastOut(), random_state=0).fit(task.train)
        cells["Hybrid"] += f" ({measure(matched, task):.4f})"
    cells["Best baseline"] += f" {baseline}"
    ours, theirs = (seconds_of(fits[label])[0] for label in ("Hybrid", "`WALS`"))
    cells["Fit (s)"] = figure(ours) + f" ({ours / theirs:.0f}×)" * ("event" not in task.train)
    metric = f"{'NDCG' if task.metric == 'ndcg' else 'Recall'}@{task.n}"
    return {"Data": name if metric == "NDCG@10" else f"{name} ({metric})"} | cells


def run(quick):
    rows = [row(name, TASKS[name]()) for name in (["ML-100k, random"] if quick else TASKS)]
    return "\n\n".join([METHOD.format(most=MOST_EASE_ITEMS), table(rows), NOTES])
