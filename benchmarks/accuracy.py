"""Accuracy on real data."""

from itertools import product

import numpy as np
from sklearn.model_selection import GridSearchCV, train_test_split

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, ContentBasedRegressor, MostPopular
from sklearn_recsys.model_selection import LeaveLastOut

from . import peers, protocols, rivals
from .harness import table


def tuned_implicit(X, y, X_test, quick):
    """NDCG@10 with the settings that are best on a part of the training rows."""

    def score(X, y, test, w0, scale):
        values = np.log1p(y) / np.log1p(y).mean()
        fitted = peers.fit_implicit(X, 64, scale * peers.penalty(X), w0=w0, values=values)
        return protocols.ndcg(peers.top_10(fitted, X), test)

    inner, validation, y_inner, _ = train_test_split(X, y, test_size=0.1, random_state=0)
    grid = list(product([0.05, 0.1, 0.2, 0.4], [0.5, 0.7, 1, 1.4]))[: 1 if quick else None]
    return score(
        X, y, X_test, *max(grid, key=lambda pair: score(inner, y_inner, validation, *pair))
    )


def ranking(quick):
    rows = []
    for name in ["ml-100k"] if quick else ["ml-100k", "ml-1m", "lastfm-2k", "ml-latest-small"]:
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
                "Difference": f"{ours / theirs - 1:+.1%}",
                "Best sellers": f"{rivals.rules(X, X_test).max():.3f}",
            }
        )
    return [
        "NDCG@10 over the whole catalogue, with a random 20% held out. `WALS` has its defaults. "
        "`implicit` has k = 64, log confidences, and the best of 16 settings of `alpha` and "
        "`regularization` on a tenth of the training rows.",
        table(rows),
    ]


def ratings(quick):
    models = {
        "`BayesianMF`": BayesianMF(),
        "`CollaborativeFilter`": CollaborativeFilter(random_state=0),
        "`ContentBasedRegressor` on genres": ContentBasedRegressor(
            item_features=protocols.genres("ml-100k")
        ),
        "Surprise SVD": peers.SurpriseSVD(n_epochs=1) if quick else peers.SurpriseSVD(),
        "The mean and biases": rivals.biases(),
    }
    rows = [
        {"Model": name, "RMSE": f"{protocols.five_fold_rmse(m):.4f}"} for name, m in models.items()
    ]
    X, X_test, y, y_test = protocols.holdout("ml-100k" if quick else "ml-1m")
    large = protocols.rmse(BayesianMF(k=32).fit(X, y), X_test, y_test)
    coverage, light, heavy = protocols.intervals()
    return [
        "Mean RMSE on ML-100k's folds u1 to u5, with default parameters.",
        table(rows),
        f"With a random 20% held out, `BayesianMF(k=32)` reaches {large:.4f} on ML-1M, and "
        f"the mean and biases {rivals.rmse_of_biases(X, X_test, y, y_test):.4f}. On "
        f"ML-100k, its 90% intervals cover {coverage:.1%} of the ratings. Their mean standard "
        f"deviation is {light:.3f} for users with under 25 ratings, and {heavy:.3f} for those "
        "with over 200.",
    ]


def solvers():
    rows = [
        {"Objective": name}
        | {s: f"{losses[s] / min(losses.values()) - 1:.2%}" for s in list(losses)[:-1]}
        for name, losses in protocols.final_losses().items()
    ]
    hit_rate, ndcg = protocols.ials_reproduction()
    simple = protocols.ials_reproduction(MostPopular())
    return [
        "How far above the best loss found each solver ends, on ML-100k with k = 8 and its default "
        'steps and iterations. "direct" is ALS (`WALS` for the weighted and observed losses), the '
        "exact ridge solve, or the SVD.",
        table(rows),
        "With the iALS settings of Rendle et al. (2021) on He et al.'s split of ML-1M, `WALS` "
        f"reaches HR@10 {hit_rate:.3f} and NDCG@10 {ndcg:.3f}, counting ties as losses. They "
        f"report 0.722 and 0.445. Best sellers reach {simple[0]:.3f} and {simple[1]:.3f}.",
    ]


def cold_start():
    folded, refitted = protocols.fold_in()
    new, known = protocols.new_items(), protocols.known_items()
    rows = [
        {
            "Item features": name,
            "New items: `WALS` NDCG@10": f"{new[name]['ndcg']:.3f}" if name != "none" else "",
            "New items: `BayesianMF` RMSE": f"{new[name]['rmse']:.3f}",
            "Known items: NDCG@10": f"{known[name]['ndcg']:.3f}",
            "Known items: RMSE": f"{known[name]['rmse']:.3f}",
        }
        for name in new
    ]
    rows.append(dict(zip(rows[0], ["simple rival", *rivals.for_items()], strict=True)))
    return [
        "A tenth of ML-100k's users, left out of a `WALS` fit and then folded in, get NDCG@10 "
        f"{folded:.3f}: {folded / refitted:.0%} of the {refitted:.3f} that a refit gives them. "
        f"Best sellers give them {rivals.for_folded_users():.3f}. "
        "Below, new items are a fifth of ML-100k's, never seen in training and ranked among "
        "themselves. Noise is 300 columns. The simple rival for ratings is the mean and biases. "
        "For lists it is best sellers or, of new items, those with the genres of the user's own.",
        table(rows),
    ]


def new_users():
    lists = protocols.user_features(WALS(random_state=0), protocols.list_quality)
    ratings = protocols.user_features(BayesianMF(), protocols.rmse)
    rows = [
        {
            "User features": name,
            "New users: `WALS` NDCG@10": f"{lists[name]['new']:.3f}",
            "New users: `BayesianMF` RMSE": f"{ratings[name]['new']:.3f}",
            "Known users: NDCG@10": f"{lists[name]['known']:.3f}",
            "Known users: RMSE": f"{ratings[name]['known']:.3f}",
        }
        for name in lists
    ]
    rows.append(dict(zip(rows[0], ["simple rival", *rivals.for_users()], strict=True)))
    return [
        "New users are a fifth of ML-100k's, never seen in training and tested on all their rows. "
        "Demographics are age in decades, sex and occupation, one-hot.",
        table(rows),
    ]


def recency():
    data, lives = protocols.movielens("ml-latest-small"), [None, "3650D", "1000D", "365D", "90D"]
    search = GridSearchCV(
        WALS(random_state=0), {"half_life": lives}, cv=LeaveLastOut(), refit=False
    )
    scores = search.fit(data.X, data.y).cv_results_["mean_test_score"]
    simple = rivals.rules(*(data.X.iloc[rows] for rows in next(LeaveLastOut().split(data.X))))
    return [
        "NDCG@10 on ml-latest-small under `LeaveLastOut()`, by `half_life`. There is about one "
        "test row for each of 610 users, so a difference under 0.01 is within the noise. The best "
        f"simple rule scores {simple.max():.4f}.",
        table([{str(life): f"{score:.4f}" for life, score in zip(lives, scores, strict=True)}]),
    ]


def run(quick):
    return "\n\n".join(
        ranking(quick) + ratings(quick) + solvers() + cold_start() + new_users() + recency()
    )
