"""The baselines of `backtest`, the best of which stands beside the accuracy figures."""

import warnings

import numpy as np
import pandas as pd

from sklearn_recsys import MostPopular
from sklearn_recsys.metrics import backtest


def baselines(train, test, **options):
    """By name, the accuracy of each of `backtest`'s baselines on this split."""
    log = pd.concat([train, test])
    cv = [np.split(np.arange(len(log)), [len(train)])]
    # It remarks on the split, which is given.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return backtest({"best sellers": MostPopular()}, log, cv=cv, **options).summary["mean"]


def best_baseline(task):
    """Its name and its accuracy."""
    options = {"n": task.n, "metric": task.metric, "exclude_seen": not task.repeats}
    events = {name: task.params.get(name) for name in ("event_col", "target")}
    found = baselines(task.train, task.test, **options, **events)
    return found.idxmax(), found.max()
