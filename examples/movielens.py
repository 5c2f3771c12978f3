"""A tour of sklearn-recsys on MovieLens 100K: explore, fit, compare, tune, and find neighbours.

    python examples/movielens.py [path/to/ml-100k] [--output FOLDER]

Without a path, the data is downloaded from GroupLens, under their terms. The pictures need
`pip install ".[plot]"`.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, cross_validate

from sklearn_recsys import (
    WALS,
    BayesianMF,
    CollaborativeFilter,
    ContentBasedRegressor,
    MostPopular,
    WeightedMF,
)
from sklearn_recsys.datasets import fetch_movielens, load_movielens
from sklearn_recsys.metrics import ranking_scorer
from sklearn_recsys.model_selection import PerUserKFold
from sklearn_recsys.plot import plot_embedding, plot_interactions, plot_loss, plot_search

ALADDIN = 95


def explore(data, output):
    """Step 1. X has a row for each rating, with the raw ids, and y has the stars."""
    counts = data.X["user"].nunique(), data.X["item"].nunique(), len(data.X)
    if counts != (943, 1682, 100_000):
        raise SystemExit(
            f"This is not MovieLens 100K: it has {counts} users, films and ratings in place of "
            "(943, 1682, 100000)."
        )
    print("{:,} users, {:,} films, {:,} ratings".format(*counts))
    # Everyone has rated 20 films or more, but half of the films have under 30 ratings. The
    # spikes at a mean of exactly 1 or 3 stars are films that almost nobody rated.
    axes = plot_interactions(data.X, data.y)
    save(axes[0, 0].figure, output / "interactions.png")


def fit_genres(data, train, test, output):
    """Step 2. Learn each user's taste for the 19 genres, by gradient descent and by SGD."""
    genres = data.items[data.genres]  # A 0/1 column for each genre, indexed by the film's id.
    figure, axes = plt.subplots(1, 2, figsize=(8.4, 3.4), layout="constrained")
    errors = {}
    for ax, reg_lambda in zip(axes, [0, 30], strict=True):
        for solver in ["gd", "sgd", "exact"]:
            model = ContentBasedRegressor(
                item_features=genres,
                reg_lambda=reg_lambda,
                solver=solver,
                max_iter=40,
                tol=0,  # Run every epoch, so that the curves are equally long.
                random_state=0,
            ).fit(data.X.iloc[train], data.y[train])
            errors[reg_lambda, solver] = {
                name: root_mean_squared_error(data.y[rows], model.predict(data.X.iloc[rows]))
                for name, rows in [("train RMSE", train), ("test RMSE", test)]
            }
            if solver == "exact":
                ax.axhline(model.loss_curve_[-1], color="0.3", linestyle=":", label="exact")
            else:
                plot_loss(model, label=solver, ax=ax)
        ax.set_title(f"reg_lambda = {reg_lambda}")
        ax.legend(frameon=False)
    save(figure, output / "loss.png")
    # Without the penalty, 20 numbers for each user fit the training rows better and the test
    # rows worse. The penalty matters far more than the solver.
    return pd.DataFrame(errors).T.rename_axis(["reg_lambda", "solver"])


def compare(data, cv):
    """Step 3. Cross-validate every model on the same folds."""
    genres = data.items[data.genres]
    regressors = {
        "Biases alone": ContentBasedRegressor(),  # With no features, it is only the baseline.
        "ContentBasedRegressor": ContentBasedRegressor(item_features=genres),
        "CollaborativeFilter": CollaborativeFilter(random_state=0),
        "BayesianMF": BayesianMF(item_features=genres),
    }
    rankers = {
        "MostPopular": MostPopular(),
        "WeightedMF": WeightedMF(random_state=0),
        "WALS": WALS(random_state=0),
    }
    # A regressor's own `score` is R² and a ranker's is NDCG, so always pass `scoring`. Here a
    # list is good if it holds films that the user went on to give 4 or 5 stars.
    ranking = {"ndcg": ranking_scorer("ndcg", n=10, min_rating=4)}
    rating = {"rmse": "neg_root_mean_squared_error"}
    table = {}
    for name, model in (regressors | rankers).items():
        # A ranker's scores are not stars, so it has no RMSE.
        scoring = ranking | rating if name in regressors else ranking
        folds = cross_validate(model, data.X, data.y, cv=cv, scoring=scoring)
        table[name] = {"NDCG@10": folds["test_ndcg"].mean()}
        if name in regressors:
            table[name]["RMSE"] = -folds["test_rmse"].mean()
    # The two jobs have different winners. The regressors learn how much someone likes a film
    # that they chose to watch; the rankers also learn from what they did not choose.
    return pd.DataFrame(table).T


def tune(data, cv, output):
    """Step 4. Search over the weight of the unrated pairs, w0, and the penalty."""
    search = GridSearchCV(
        WALS(k=32, random_state=0),
        {"w0": [0.03, 0.1, 0.3, 1], "reg_lambda": [3, 6, 10, 20]},
        scoring={"NDCG@10": ranking_scorer("ndcg", n=10, min_rating=4)},
        refit="NDCG@10",
        cv=cv,
    ).fit(data.X, data.y)
    # Search them together, because the best penalty depends on w0.
    save(plot_search(search).figure, output / "search.png")
    return search


def find_neighbors(data, model, output):
    """Step 5. Each film is now a vector, and similar films have similar vectors."""
    titles = data.items["title"]
    save(plot_embedding(model, labels=titles).figure, output / "embedding.png")
    # Cosine compares directions alone. The dot product favours long vectors, which popular
    # films have, and the Euclidean distance favours vectors of about the same length.
    lists = {}
    for similarity in ["cosine", "dot", "euclidean"]:
        nearest = model.similar_items(ALADDIN, n=5, similarity=similarity)
        lists[similarity] = nearest.set_index("rank")["neighbor"].map(titles)
    return pd.DataFrame(lists)


def save(figure, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    plt.close(figure)


def show(heading, table):
    print(f"\n{heading}\n{table.to_string(float_format='{:.3f}'.format, na_rep='-')}")


def main(path, output):
    data = load_movielens(path) if path else fetch_movielens("100k")
    explore(data, output)

    # PerUserKFold holds out a share of each user's ratings, so that no test user is a stranger.
    cv = PerUserKFold(3)
    errors = fit_genres(data, *next(cv.split(data.X)), output)
    show("The content model on genres", errors)

    scores = compare(data, cv)
    show("Every model at its defaults, over 3 folds", scores)

    search = tune(data, cv, output)
    print(f"\nThe best WALS(k=32) has {search.best_params_}: NDCG@10 {search.best_score_:.3f}")

    neighbors = find_neighbors(data, search.best_estimator_, output)
    show(f"Nearest to {data.items['title'][ALADDIN]}", neighbors)
    print(f"\nThe pictures are in {output}")
    return errors, scores, search, neighbors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", help="the ml-100k folder or zip (default: download it)")
    parser.add_argument("--output", type=Path, default="pictures", help="a folder for the pictures")
    main(**vars(parser.parse_args()))
