"""Backtests: whether the pooled test keeps its word, and what one costs."""

import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from scipy import stats

from sklearn_recsys import WALS, HybridRecommender
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import backtest
from sklearn_recsys.model_selection import TimeSplit

from .harness import table
from .logs import read

N_USERS, N_ITEMS, N_PERIODS = 200, 20, 4


class _Guess:
    """Lists each user's favourite for a random half of the users, and the same half each time."""

    def __init__(self, seed):
        self.knows = np.random.default_rng(seed).random(N_USERS) < 0.5

    def fit(self, X):
        return self

    def recommend(self, users, n, *, exclude_seen):
        return pd.DataFrame({"user": users, "item": (users + ~self.knows[users]) % N_ITEMS})


def _p_value(seed):
    rng = np.random.default_rng(seed)
    time, user = np.nonzero(rng.random((N_PERIODS + 1, N_USERS)) < 0.6)
    item = np.where(rng.random(len(user)) < 0.6, user, rng.integers(N_ITEMS, size=len(user)))
    X = pd.DataFrame({"user": user, "item": item % N_ITEMS, "time": time})
    models = {name: _Guess([seed, name]) for name in (1, 2)}
    cv = TimeSplit(N_PERIODS, test_size=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        result = backtest(models, X, cv=cv, n=1, exclude_seen=False, baselines=False)
    return result.summary["p_value"][2]


def false_alarms(n_runs):
    n_rejected = sum(_p_value(seed) < 0.05 for seed in range(n_runs))
    low, high = stats.binomtest(int(n_rejected), n_runs).proportion_ci()
    return [
        f"Two equally good models, each of which suits a random half of {N_USERS} users, on "
        f"{N_PERIODS} periods. Each user comes in 60% of the periods. In {n_runs:,} backtests, "
        f"`p_value` was under 0.05 in {n_rejected / n_runs:.1%} ({low:.1%} to {high:.1%})."
    ]


def _cost(n_users):
    def run(X):
        models = {"WALS": WALS(k=16, random_state=0)}
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return backtest(models, X, cv=TimeSplit(3, test_size="90D")).to_html()

    # This compiles the kernels, and imports the plots.
    run(make_interactions().X)
    X = make_interactions(n_users, 2000, 20 * n_users, n_tastes=20).X
    start = time.process_time()
    page = run(X)
    seconds = time.process_time() - start
    # Resident memory would flatter a small log, which fits in what the process has freed before.
    tracemalloc.start()
    run(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "Users": f"{n_users:,}",
        "Rows": f"{len(X):,}",
        "CPU seconds": f"{seconds:.1f}",
        "Added memory (MB)": f"{peak / 1e6:,.0f}",
        "Page (kB)": f"{len(page.encode()) / 1e3:,.0f}",
    }


def replayed():
    X = read("globo").query("time < '2017-10-11'")
    models, start = {"hybrid": HybridRecommender(random_state=0)}, time.process_time()
    result = backtest(models, X, cv=TimeSplit(1, test_size="1D"), update_every="15min")
    return [
        "NDCG@10 on a day of the news site Globo, 10 October 2017, replayed in steps of 15 minutes "
        f"after a fit on the days before. It takes {time.process_time() - start:.0f} CPU seconds.",
        table([{name: f"{mean:.3f}" for name, mean in result.summary["mean"].items()}]),
    ]


def run(quick):
    if quick:
        return "\n\n".join([*false_alarms(3), table([_cost(500)])])
    return "\n\n".join(
        [
            *false_alarms(400),
            "`backtest` and `to_html` of `WALS(k=16)` and the baselines on three periods of a "
            "generated log with 2,000 items. Memory is the peak that `tracemalloc` sees, beyond "
            "the log.",
            table([_cost(size) for size in (10_000, 100_000)]),
            *replayed(),
        ]
    )
