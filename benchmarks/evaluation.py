"""The baselines on real logs, and the cost of `ranking_comparison`."""

import time
from itertools import product

import numpy as np
import pandas as pd

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.metrics import backtest, ranking_comparison
from sklearn_recsys.model_selection import TimeSplit

from . import protocols
from .harness import data_dir, in_new_process, peak_memory, table

N_ITEMS = 50_000


def _cells(comparison):
    return {
        name: f"{row['mean']:.3f} ± {(row['high'] - row['low']) / 2:.3f}"
        for name, row in comparison.iterrows()
    }


def baselines():
    rows = []
    for name, repeats in [("movietweetings", False), ("online-retail", True)]:
        X = pd.read_parquet(data_dir() / f"logs/{name}.parquet")[["user", "item", "time"]]
        options = {"cv": TimeSplit(1, test_size="14D"), "exclude_seen": not repeats}
        cells = _cells(backtest({"`WALS()`": WALS(random_state=0)}, X, **options).summary)
        row = {"Data": name, "Repeats count": "yes" if repeats else "no"}
        names = ["best sellers", "trending", "buy again", "`WALS()`"]
        rows.append(row | {key: cells.get(key, "") for key in names})
    return [
        "NDCG@10 with its 95% interval on the last 14 days, with no `y`, beside the "
        "[baselines](backtests.md#the-baselines) of `backtest`.",
        table(rows),
    ]


def short_histories(lengths):
    X, y = protocols.interactions("lastfm-2k")
    order = np.random.default_rng(0).permutation(len(X))
    X, y, rows = X.iloc[order], np.asarray(y)[order], []
    place = X.groupby("user").cumcount().to_numpy()
    for (who, every), length in product({"all": 1, "a fifth": 5}.items(), lengths):
        test = (X["user"].to_numpy() % every == 0) & (place >= length)
        models = {"`MostPopular()`": MostPopular(), "`WALS()`": WALS(random_state=0)}
        fitted = {name: model.fit(X[~test], y[~test]) for name, model in models.items()}
        row = {"Users with short histories": who, "Their training rows": length}
        rows.append(row | _cells(ranking_comparison(fitted, X[test])))
    return [
        "Short histories, on `lastfm-2k` with the plays as `y`. All the users, or a fifth of them, "
        "keep a few random rows for training, and NDCG@10 is measured on the rest of theirs.",
        table(rows),
    ]


def _generated(rng, n_users, length):
    """Each user has `length` distinct items, and the rows are shuffled."""
    users, ranks = np.divmod(rng.permutation(n_users * length), length)
    items = (rng.geometric(0.01, n_users)[users] + 7 * ranks) % N_ITEMS
    return pd.DataFrame({"user": users, "item": items, "rank": ranks + 1})


def _compare(n_users):
    def inputs(size):
        rng = np.random.default_rng(0)
        sources = {name: _generated(rng, size, 20) for name in "abcde"}
        return sources, _generated(rng, size, 3), _generated(rng, size, 10)

    # This compiles the kernels.
    sources, test, train = inputs(100)
    ranking_comparison(sources, test, train=train)
    sources, test, train = inputs(n_users)
    start = time.perf_counter()
    result, peak, before = peak_memory(lambda: ranking_comparison(sources, test, train=train))
    seconds = time.perf_counter() - start
    assert (result["low"] > 0).all()
    return {
        "Users": f"{n_users:,}",
        "Seconds": f"{seconds:.1f}",
        "Added memory (MB)": f"{(peak - before) / 1e6:,.0f}",
        "Bytes a listed row": f"{(peak - before) / (100 * n_users):.0f}",
    }


def cost(sizes):
    return [
        "`ranking_comparison` of five frames, each with 20 ranked items a user in shuffled rows, "
        "with 3 test rows and 10 rows of `train` a user. Memory is the peak beyond the inputs.",
        table([in_new_process(_compare, size) for size in sizes]),
    ]


def run(quick):
    if quick:
        return "\n\n".join([*short_histories([1]), table([_compare(1000)])])
    parts = [*baselines(), *short_histories([1, 2, 5]), *cost([250_000, 500_000, 10**6])]
    return "\n\n".join(parts)
