"""The accuracy of the factor models: against a tuned peer, a paper, and from a cold start."""

import warnings
from itertools import product

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

from sklearn_recsys import WALS, BayesianMF, ContentBasedRegressor, MostPopular

from . import peers, protocols
from .harness import table
from .protocols import rmse
from .rivals import baselines

PAPER = """\
With the iALS settings of Rendle et al. (2021) on He et al.'s split of ML-1M, `WALS` reaches HR@10
{:.3f} and NDCG@10 {:.3f}, counting ties as losses. They report 0.722 and 0.445. Best sellers reach
{:.3f} and {:.3f}."""
FOLDED = """\
A tenth of ML-100k's users, left out of a `WALS` fit and then given to `recommend_from`, get NDCG@10
{:.3f}. A refit gives them {:.3f}, and the best baseline {:.3f}."""
COLD = """\
Below, a fifth of ML-100k's items or users is never seen in training. New items are ranked among
themselves. The features are genres, or age, sex and occupation. The simple rival for ratings is the
mean and biases. For lists it is best sellers or, among new items, the cosine of genres."""


def tuned_implicit(X, y, X_test, quick):
    """NDCG@10 with the settings that are best on a part of the training rows."""

    def ndcg(X, y, test, w0, scale):
        values = np.log1p(y) / np.log1p(y).mean()
        fitted = peers.fit_implicit(X, 64, scale * peers.penalty(X), w0=w0, values=values)
        return protocols.ndcg(peers.top_10(fitted, X), test)

    inner, validation, y_inner, _ = train_test_split(X, y, test_size=0.1, random_state=0)
    grid = list(product([0.1, 0.2, 0.4], [0.7, 1, 1.4]))[: 1 if quick else None]
    return ndcg(X, y, X_test, *max(grid, key=lambda pair: ndcg(inner, y_inner, validation, *pair)))


def ranking(quick):
    rows = []
    for name in ["ml-100k"] if quick else ["ml-100k", "ml-1m", "lastfm-2k"]:
        X, X_test, y, _ = protocols.holdout(name)
        ours = protocols.ndcg(
            WALS(random_state=0).fit(X, y).recommend(X_test["user"].unique()), X_test
        )
        theirs = tuned_implicit(X, y, X_test, quick)
        rows.append(
            {
                "Data": name,
                "`WALS()`": f"{ours:.3f}",
                "tuned `implicit`": f"{theirs:.3f}",
                "Best baseline": f"{baselines(X, X_test).max():.3f}",
            }
        )
    return [
        "NDCG@10 over the whole catalogue, with a random 20% held out. `WALS` has its defaults. "
        "`implicit` has k = 64, log confidences, and the best of nine settings of `alpha` and "
        "`regularization` on a tenth of the training rows.",
        table(rows),
    ]


def folded_in():
    X, X_test, _, _ = protocols.holdout("ml-100k")
    return FOLDED.format(*protocols.fold_in(), baselines(X, X_test[X_test["user"] % 10 == 0]).max())


def rivals_for_new_items():
    X, y, X_new, y_new, items = protocols.without_some_items()
    # Each new item's cosine with the sum of the user's own items' genres.
    genres = protocols.genres("ml-100k").astype(float)
    genres[:] = normalize(genres)
    tastes = genres.loc[X["item"]].groupby(X["user"].to_numpy()).sum()
    scores = (tastes @ genres.loc[items].T).rename_axis(index="user", columns="item").stack()
    ranks = scores.groupby("user").rank(method="first", ascending=False).rename("rank")
    return {
        "ndcg": protocols.ndcg(ranks[ranks <= 10].reset_index(), X_new),
        "rmse": rmse(ContentBasedRegressor().fit(X, y), X_new, y_new),
    }


def cold_start():
    items, rivals = protocols.new_items(), rivals_for_new_items()
    measures = {
        "`WALS` NDCG@10": ("ndcg", WALS(random_state=0), MostPopular(), protocols.list_quality),
        "`BayesianMF` RMSE": ("rmse", BayesianMF(), ContentBasedRegressor(), rmse),
    }
    rows = {}
    for label, (metric, model, rival, measure) in measures.items():
        users = protocols.user_features(model, measure)
        rows[f"New items, {label}"] = [
            *(items[kind][metric] for kind in ("genres", "shuffled")),
            rivals[metric],
        ]
        rows[f"New users, {label}"] = [
            *(users[kind]["new"] for kind in ("demographics", "shuffled")),
            protocols.user_features(rival, measure)["none"]["new"],
        ]
    headings = "With features", "Shuffled features", "Simple rival"
    return table(
        [
            {"Test": test} | {h: f"{value:.3f}" for h, value in zip(headings, values, strict=True)}
            for test, values in rows.items()
        ]
    )


def run(quick):
    ials = *protocols.ials_reproduction(), *protocols.ials_reproduction(MostPopular())
    # The models remark that the new users are unknown.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        cold = cold_start()
    return "\n\n".join([*ranking(quick), PAPER.format(*ials), folded_in(), COLD, cold])
