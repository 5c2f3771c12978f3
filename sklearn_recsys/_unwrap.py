"""Reach the recommender inside a search or a Pipeline."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._base import BaseRecommender
from ._base.access import training_log
from ._data.id_arguments import read_ids
from ._data.ids import union
from ._data.rules import read_pairs
from ._data.table import Table
from ._utils.typing import IdsLike, TableLike


def unwrap(
    model: BaseEstimator,
    kind: type = BaseRecommender,
    name: str = "a recommender of sklearn_recsys",
) -> tuple[list[BaseEstimator], BaseEstimator]:
    """The fitted transformers that come before the estimator of this kind, and the estimator."""
    steps, model = peel(model, lambda inner: isinstance(inner, kind), name)
    check_is_fitted(model)
    return steps, model


def peel(
    model: BaseEstimator, is_wanted: Callable[[object], bool], name: str
) -> tuple[list[BaseEstimator], BaseEstimator]:
    steps: list[BaseEstimator] = []
    # A frozen estimator has all the attributes of the one inside it.
    while isinstance(model, FrozenEstimator) or not is_wanted(model):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        elif isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "refit"):
            check_is_fitted(model)
            if not hasattr(model, "best_estimator_"):
                raise ValueError("The search has no best model, because it ran with refit=False.")
            model = model.best_estimator_
        else:
            raise TypeError(
                f"Expected {name}, or a search or Pipeline that ends in one; got "
                f"{type(model).__name__}."
            )
    return steps, model


def apply(steps: list[BaseEstimator], X: TableLike) -> TableLike:
    for step in steps:
        X = step.transform(X)
    return X


def recommend(
    model: BaseEstimator, users: IdsLike | None = None, n: int = 10, **options: Any
) -> pd.DataFrame:
    """List the best items for each user, from a recommender, a fitted search or a Pipeline.

    Parameters
    ----------
    model : recommender, search or Pipeline
        A Pipeline's earlier steps must leave the ids as they are. One that encodes them is
        refused, because the lists would hold its codes.
    users : one id, a list of ids, or None for all users
    n : int, default=10
    **options
        `items`, `exclude`, `candidates` and the other keywords of `WALS.recommend`.

    Returns
    -------
    DataFrame with the columns user, item, score and rank

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_recsys import MostPopular, recommend
    >>> pipeline = make_pipeline(MostPopular()).fit([("u1", "tea"), ("u2", "jam")])
    >>> recommend(pipeline, "u1")
      user item  score  rank
    0   u1  jam    1.0     1
    """
    steps, recommender = unwrap(model)
    options["users"] = users
    if steps:
        ids = {"user": recommender.user_ids_, "item": recommender.item_ids_}
        for name, kind in [("users", "user"), ("items", "item"), ("exclude", "item")]:
            if options.get(name) is not None:
                asked = read_ids(options[name], name, kind, ids[kind])
                options[name], ids[kind] = asked.values, union(ids[kind], asked.distinct, kind)
        for name in ("candidates", "exclude_pairs"):
            if options.get(name) is not None:
                pairs = read_pairs(options[name], name, training_log(recommender).columns)
                sides = dict(zip(ids, pairs, strict=True))
                options[name] = pd.DataFrame({kind: side.values for kind, side in sides.items()})
                ids = {kind: union(ids[kind], side.distinct, kind) for kind, side in sides.items()}
        check_ids_pass(steps, recommender, list(ids.values()))
    return recommender.recommend(n=n, **options)


def keeps_ids(
    steps: list[BaseEstimator], X: TableLike, find: Callable[[Table], tuple[int, int]]
) -> bool:
    """Whether the id columns that `find` picks from the steps' output are columns of X."""
    before, after = Table(X), Table(apply(steps, X))

    def cells(table: Table, position: int) -> list[object]:
        return np.asarray(table.column(position), object).tolist()

    return all(
        any(ids == cells(before, position) for position in range(before.n_columns))
        for ids in (cells(after, position) for position in find(after))
    )


def check_ids_pass(
    steps: list[BaseEstimator], model: BaseRecommender, ids: list[np.ndarray]
) -> None:
    """Send the model's ids, and those asked for, through the steps. Raw ones stay the same."""
    fitted, cause = training_log(model).columns, None
    names = list(getattr(steps[0], "feature_names_in_", ())) or None
    width = getattr(steps[0], "n_features_in_", None)
    if width is None:
        names, width = fitted.names, fitted.n_columns
    n_rows = max(map(len, ids))
    ids = [np.resize(side, n_rows) for side in ids]

    def passes(columns: list[np.ndarray], dtype: type | None) -> bool:
        nonlocal cause
        probe = pd.DataFrame(dict(zip(names or range(width), columns, strict=True)))
        try:
            rows = probe if names else probe.to_numpy(dtype)
            return keeps_ids(steps, rows, lambda table: fitted.find(table, type(model).__name__))
        except Exception as error:  # The steps are the user's own, and may raise anything.
            cause = error
            return False

    # Where the ids enter is not known. Try them in every column, then in the likely ones.
    if all(passes([ids[side]] * width, None) for side in (0, 1)):
        return
    for filler in (np.ones(n_rows, int), np.ones(n_rows, "datetime64[s]")):
        columns = [filler] * width
        for side, position in enumerate([fitted.user, fitted.item]):
            name = fitted.names[position].rpartition("__")[2] if fitted.names else None
            columns[names.index(name) if names and name in names else position % width] = ids[side]
        if passes(columns, object):
            return
    raise ValueError(
        f"The Pipeline's earlier steps ({', '.join(type(step).__name__ for step in steps)}) "
        "changed the ids in a trial, or failed on them, so the lists might hold codes in place of "
        "your ids. Recommenders take raw ids: remove any encoder or other rewriter of them. If "
        "the ids do pass unchanged, call pipeline[-1].recommend(...)."
    ) from cause
