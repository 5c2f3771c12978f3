"""The strongest simple rivals, which stand beside the accuracy figures."""

import warnings

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from sklearn_recsys import ContentBasedRegressor, MostPopular
from sklearn_recsys.metrics import backtest

from . import protocols
from .protocols import rmse

RULE = """\
The simple rule is the best on the test of the [baselines](backtests.md#the-baselines) that
`backtest` adds, whose half-lives it chooses on the training rows."""


def rules(train, test, **options):
    """By name, the figure of each of `backtest`'s baselines on this split."""
    log = pd.concat([train, test])
    cv = [np.split(np.arange(len(log)), [len(train)])]
    # It remarks on the split, which is given.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return backtest({"best sellers": MostPopular()}, log, cv=cv, **options).summary["mean"]


def best_rule(task):
    """Its name and its figure."""
    options = {"n": task.n, "metric": task.metric, "exclude_seen": not task.repeats}
    events = {name: task.params.get(name) for name in ("event_col", "target")}
    found = rules(task.train, task.test, **options, **events)
    return found.idxmax(), found.max()


def biases():
    """For ratings: the mean plus a bias for the user and one for the item."""
    return ContentBasedRegressor()


def rmse_of_biases(X, X_test, y, y_test):
    return rmse(biases().fit(X, y), X_test, y_test)


def for_folded_users():
    X, X_test, _, _ = protocols.holdout("ml-100k")
    return rules(X, X_test[X_test["user"] % 10 == 0]).max()


def for_items():
    """NDCG@10 and RMSE on new items, and then on known ones, as text."""
    X, y, X_new, y_new, items = protocols.without_some_items()
    # Each new item's cosine with the sum of the user's own items' genres.
    genres = protocols.genres("ml-100k").astype(float)
    genres[:] = normalize(genres)
    tastes = genres.loc[X["item"]].groupby(X["user"].to_numpy()).sum()
    scores = (tastes @ genres.loc[items].T).rename_axis(index="user", columns="item").stack()
    ranks = scores.groupby("user").rank(method="first", ascending=False).rename("rank")
    known = protocols.holdout("ml-100k")
    figures = [
        protocols.ndcg(ranks[ranks <= 10].reset_index(), X_new),
        rmse_of_biases(X, X_new, y, y_new),
        rules(*known[:2]).max(),
        rmse_of_biases(*known),
    ]
    return [f"{figure:.3f}" for figure in figures]


def for_users():
    """The same for new users, and for known ones."""
    lists = protocols.user_features(MostPopular(), protocols.list_quality)["none"]
    ratings = protocols.user_features(biases(), rmse)["none"]
    return [f"{found[who]:.3f}" for who in ("new", "known") for found in (lists, ratings)]
