"""The accuracy experiments that need no peer. The tests hold their results to thresholds."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, ContentBasedRegressor, WeightedMF
from sklearn_recsys.datasets import load_movielens, read_interactions

from .harness import data_dir


@cache
def movielens(name):
    return load_movielens(data_dir() / name)


def genres(name):
    return movielens(name)["items"][movielens(name).genres]


def interactions(name):
    if name == "lastfm-2k":
        return read_interactions(data_dir() / name / "user_artists.dat")
    return movielens(name).X[["user", "item"]], movielens(name).y


def holdout(name):
    """X, X_test, y, y_test, with a random 20% held out."""
    return train_test_split(*interactions(name), test_size=0.2, random_state=0)


@cache
def five_folds():
    """MovieLens 100K's own splits, u1 to u5."""
    folder = data_dir() / "ml-100k"
    return [
        [read_interactions(folder / f"u{n}.{part}") for part in ("base", "test")]
        for n in range(1, 6)
    ]


def rmse(model, X, y):
    return root_mean_squared_error(y, model.predict(X))


def five_fold_rmse(model):
    return np.mean([rmse(model.fit(*train), *test) for train, test in five_folds()])


def ndcg(lists, test):
    """NDCG@10 of a frame of lists from any library, against the held-out pairs."""
    hits = lists.merge(test[["user", "item"]])
    best = np.cumsum(1 / np.log2(np.arange(2, 12)))[test["user"].value_counts().clip(upper=10) - 1]
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    return np.mean(gains.reindex(test["user"].value_counts().index, fill_value=0) / best)


def ials_reproduction(model=None):
    """HR@10 and NDCG@10 among 100 sampled items, as in Rendle et al. (2021). A tie is a loss."""
    folder = data_dir() / "ncf-ml-1m"
    movie = pd.read_csv(folder / "item-ids.tsv", sep="\t", index_col=0)["movie_id"].to_numpy()
    user, item = np.loadtxt(folder / "ml-1m.test.rating", int, usecols=[0, 1]).T
    negatives = np.loadtxt(folder / "ml-1m.test.negative.gz", int, usecols=range(1, 100))
    X, _ = interactions("ml-1m")
    held_out = pd.MultiIndex.from_frame(X).isin(list(zip(user + 1, movie[item], strict=True)))
    alpha, penalty = 0.3, 0.007
    ials = WALS(
        confidence="constant",
        w0=alpha / (1 + alpha),
        reg_lambda=penalty * (1 + alpha),
        reg_scaling=1,
        max_iter=12,
        tol=0,
        random_state=0,
    )
    model = (model or ials).fit(X[~held_out])
    candidates = movie[np.column_stack([item, negatives])]
    scores = model.predict(np.column_stack([np.repeat(user + 1, 100), candidates.ravel()]))
    scores = scores.reshape(-1, 100)
    ranks = (scores >= scores[:, :1]).sum(axis=1)
    return np.mean(ranks <= 10), np.mean((ranks <= 10) / np.log2(ranks + 1))


def intervals():
    """The coverage of 90% intervals, and the mean std of users with <25 and >200 ratings."""
    X, X_test, y, y_test = holdout("ml-100k")
    mean, std = BayesianMF().fit(X, y).predict(X_test, return_std=True)
    counts = X_test["user"].map(X["user"].value_counts())
    return (
        np.mean(np.abs(mean - y_test) < 1.645 * std),
        std[counts < 25].mean(),
        std[counts > 200].mean(),
    )


def final_losses():
    """For each objective at k=8, where each solver ends with its defaults, and a long exact run."""
    X, y = interactions("ml-100k")
    seed, long = {"k": 8, "random_state": 0}, {"max_iter": 100, "tol": 0}
    models = {
        "CollaborativeFilter": CollaborativeFilter(**seed),
        "ContentBasedRegressor": ContentBasedRegressor(
            item_features=genres("ml-100k"), random_state=0
        ),
        "weighted": WeightedMF(**seed),
        "observed": WeightedMF(loss="observed", **seed),
        "svd": WeightedMF(loss="svd", **seed),
    }
    direct = {
        "weighted": WALS(confidence=None, **seed),
        "observed": WALS(confidence=None, w0=0, **seed),
    }

    def loss(model, **params):
        return clone(model).set_params(**params).fit(X, y).loss_curve_[-1]

    return {
        name: {solver: loss(model, solver=solver) for solver in ("gd", "sgd", "minibatch")}
        | {"direct": loss(direct.get(name, model)), "long": loss(direct.get(name, model), **long)}
        for name, model in models.items()
    }


def fold_in():
    """NDCG@10 for a tenth of the users: folded into a model without them, and after a refit."""
    X, X_test, y, _ = holdout("ml-100k")
    new, test = (X["user"] % 10 == 0).to_numpy(), X_test[X_test["user"] % 10 == 0]
    folded = WALS(random_state=0).fit(X[~new], y[~new]).recommend_from(X[new], y[new])
    return ndcg(folded, test), ndcg(WALS(random_state=0).fit(X, y).recommend(), test)


def feature_sets():
    true, rng = genres("ml-100k"), np.random.default_rng(0)
    return {
        "none": None,
        "genres": true,
        "shuffled": true.sample(frac=1, random_state=0).set_axis(true.index),
        "noise": pd.DataFrame(rng.normal(size=(len(true), 300)), true.index),
    }


def with_features(X, y, X_test, y_test, items=None):
    found = {}
    for name, features in feature_sets().items():
        lists = WALS(item_features=features, random_state=0).fit(X, y).recommend(items=items)
        ratings = BayesianMF(item_features=features).fit(X, y)
        found[name] = {"ndcg": ndcg(lists, X_test), "rmse": rmse(ratings, X_test, y_test)}
    return found


def without_some_items():
    """X, y, X_test, y_test and the test's items, which are a fifth and never seen in training."""
    X, y = interactions("ml-100k")
    items = X["item"].drop_duplicates().sample(frac=0.2, random_state=0)
    new = X["item"].isin(items).to_numpy()
    return X[~new], y[~new], X[new], y[new], items


def new_items():
    """WALS ranks those among themselves."""
    return with_features(*without_some_items())


def known_items():
    X, X_test, y, y_test = holdout("ml-100k")
    return with_features(X, y, X_test, y_test)


def demographics():
    """Age in decades, sex and occupation, one-hot."""
    names = ["user", "age", "sex", "job", "zip"]
    users = pd.read_csv(data_dir() / "ml-100k/u.user", sep="|", names=names, index_col="user")
    return pd.get_dummies(users.assign(age=users["age"] // 10), columns=names[1:4]).drop(
        columns="zip"
    )


def user_features(model, measure):
    """By features, the measure for a fifth of the users who are never seen, and for the others."""
    X, X_test, y, y_test = holdout("ml-100k")
    (X_all, y_all), true = interactions("ml-100k"), demographics()
    new = true.sample(frac=0.2, random_state=0).index
    train, known, unseen = ~X["user"].isin(new), ~X_test["user"].isin(new), X_all["user"].isin(new)
    shuffled, found = true.sample(frac=1, random_state=0).set_axis(true.index), {}
    others = {"demographics": true, "shuffled": shuffled} if hasattr(model, "user_features") else {}
    for name, features in ({"none": None} | others).items():
        if others:
            model.set_params(user_features=features)
        model.fit(X[train], y[train])
        found[name] = {
            "new": measure(model, X_all[unseen], y_all[unseen]),
            "known": measure(model, X_test[known], y_test[known]),
        }
    return found


def list_quality(model, X, y):
    return ndcg(model.recommend(X["user"].unique()), X)
