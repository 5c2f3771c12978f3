"""Backtests: whether the pooled test keeps its word, and what one costs."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from sklearn_recsys import HybridRecommender
from sklearn_recsys.metrics import backtest
from sklearn_recsys.model_selection import TimeSplit

from .harness import seconds_of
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
        f"Two equally good models each suit a random half of {N_USERS} users, over "
        f"{N_PERIODS} periods. Each user comes in 60% of the periods. In {n_runs:,} backtests, "
        f"`p_value` was under 0.05 in {n_rejected / n_runs:.1%} ({low:.1%} to {high:.1%})."
    ]


def replayed():
    X = read("globo").query("time < '2017-10-11'")
    models, cv = {"hybrid": HybridRecommender(random_state=0)}, TimeSplit(1, test_size="1D")
    seconds, result = seconds_of(lambda: backtest(models, X, cv=cv, update_every="15min"))
    found = result.summary["mean"]
    ours = found.pop("hybrid")
    return [
        "A backtest of the hybrid and the baselines on Globo's 10 October 2017, with "
        f'`update_every="15min"`, takes {seconds:.0f} s. NDCG@10 is {ours:.3f} for the hybrid, and '
        f"{found.max():.3f} for {found.idxmax()}, the best baseline."
    ]


def run(quick):
    return "\n\n".join(false_alarms(3) if quick else false_alarms(400) + replayed())
