"""The demo command."""

import argparse
import sys
from typing import Any

import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, MostPopular
from sklearn_recsys._utils.messages import printable
from sklearn_recsys.datasets import load_movielens, make_interactions
from sklearn_recsys.metrics import ranking_scorer
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold

from ._formats import write_table
from ._terminal import count
from ._tuning import grid_for, search, settings

SUMMARY = "Tune WALS, compare it with the hybrid and popularity, and show one user's top 10."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        nargs="?",
        metavar="PATH",
        help="a MovieLens folder or zip (default: generated data)",
    )


def run(args: argparse.Namespace) -> None:
    if args.path is None:
        data, source = (
            make_interactions(),
            "Generated data, as no MovieLens path was given",
        )
    else:
        data, source = load_movielens(args.path), f"MovieLens from {printable(args.path)}"
    X, y = data.X[["user", "item"]], data.y
    print(
        f"{source}: {count(len(X), 'rating')} by {count(X['user'].nunique(), 'user')} "
        f"of {count(X['item'].nunique(), 'film')}."
    )
    print("A fifth of each user's ratings is held out, and plays no part in the search.")
    train, test = next(PerUserKFold(5).split(X))
    X_train, y_train = X.iloc[train], y[train]

    print("\nSearching w0 and reg_lambda of WALS (a first run also compiles it).", flush=True)
    model = WALS(random_state=0)
    validation = [next(PerUserKFold(5).split(X_train))]
    found = search(model, grid_for(model), X_train, y_train, validation, ranking_scorer())
    scores = pd.DataFrame(found.cv_results_["params"]).assign(
        ndcg=found.cv_results_["mean_test_score"]
    )
    grid = scores.pivot(index="w0", columns="reg_lambda", values="ndcg")
    grid = grid.rename(index="w0={:g}".format, columns="reg_lambda={:g}".format)
    write_table([grid.rename_axis("validation NDCG@10").reset_index()], sys.stdout)

    model.set_params(**found.best_params_)
    rivals: dict[str, Any] = {
        "HybridRecommender": HybridRecommender(random_state=0),
        f"WALS {settings(found.best_params_)}": model,
        "MostPopular": MostPopular(),
    }
    held_out = [m.fit(X_train, y_train).score(X.iloc[test], y[test]) for m in rivals.values()]
    print()
    write_table([pd.DataFrame({"model": list(rivals), "held-out NDCG@10": held_out})], sys.stdout)

    if args.path is None:
        _compare_on_last_rows(
            "on generated logs with habits",
            {
                "watched in order": make_interactions(order=0.8).X,
                "watched again": make_interactions(repeats=0.4).X,
            },
        )
    elif "time" in data.X and (data.X.groupby("user")["time"].nunique() > 1).any():
        _compare_on_last_rows("given the times", {"rated next": data.X})

    ratings = X.assign(rating=y)
    _show_user(model, ratings.iloc[train], ratings.iloc[test], data.items)


def _compare_on_last_rows(where: str, logs: dict[str, pd.DataFrame]) -> None:
    """Where the hybrid gains most: it sees order, trends and repeats, and WALS does not."""
    print(f"\nNDCG@10 for each user's last film, {where}:", flush=True)
    rows = []
    for name, X in logs.items():
        train, test = (X.iloc[part] for part in next(LeaveLastOut().split(X)))
        score = ranking_scorer(exclude_seen=not X.duplicated(["user", "item"]).any())
        models = HybridRecommender(random_state=0), WALS(random_state=0), MostPopular()
        scores = {type(model).__name__: score(model.fit(train), test) for model in models}
        rows.append({"films are": name} | scores)
    write_table([pd.DataFrame(rows)], sys.stdout)


def _show_user(model: WALS, train: pd.DataFrame, test: pd.DataFrame, films: pd.DataFrame) -> None:
    # Chosen by activity alone, so that the example is typical and not flattering.
    activity = train.groupby("user").size().sort_values(kind="stable")
    user = activity.index[len(activity) // 2]

    def titled(items: Any) -> pd.DataFrame:
        rows = films.reindex(items)[["title", "genres"]].reset_index(drop=True)
        return rows.fillna({"title": pd.Series([f"film {item}" for item in items])})

    history = train[train["user"] == user].nlargest(10, "rating")
    print(
        f"\nUser {printable(str(user))}, of median activity, rated "
        f"{count(activity[user], 'film')} in training. The favourites:"
    )
    stars = [f"{rating:g}" for rating in history["rating"]]
    write_table([titled(history["item"]).assign(rating=stars)], sys.stdout)

    top = model.recommend(user, n=10)
    hidden = test[test["user"] == user].set_index("item")["rating"]
    outcome = [f"rated {hidden[item]:g}" if item in hidden else "" for item in top["item"]]
    print(f"\nThe top {len(top)} of the rest:")
    table = pd.concat([top[["rank", "score"]], titled(top["item"])], axis=1)
    write_table([table.assign(**{"held out": outcome})], sys.stdout)
