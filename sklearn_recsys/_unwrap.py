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
from ._data.id_arguments import read_ids
from ._data.ids import union
from ._data.rules import read_pairs
from ._data.table import Table
from ._utils.typing import IdsLike


def unwrap(
    model: Any, kind: type = BaseRecommender, name: str = "a recommender of sklearn_recsys"
) -> tuple[list[Any], Any]:
    """The fitted transformers that come before the estimator of this kind, and the estimator."""
    steps, model = peel(model, lambda inner: isinstance(inner, kind), name)
    check_is_fitted(model)
    return steps, model


def peel(model: Any, is_wanted: Callable[[Any], bool], name: str) -> tuple[list[Any], Any]:
    steps: list[Any] = []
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


def apply(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def recommend(
    model: BaseEstimator, users: IdsLike | None = None, n: int = 10, **options: object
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
                pairs = read_pairs(options[name], name, recommender._training_log().columns)
                sides = dict(zip(ids, pairs, strict=True))
                options[name] = pd.DataFrame({kind: side.values for kind, side in sides.items()})
                ids = {kind: union(ids[kind], side.distinct, kind) for kind, side in sides.items()}
        check_ids_pass(steps, recommender, list(ids.values()))
    return recommender.recommend(n=n, **options)


def check_ids_pass(steps: list[Any], model: BaseRecommender, ids: list[np.ndarray]) -> None:
    """Send the model's ids, and those asked for, through the steps. Raw ones stay the same."""
    fitted, cause = model._training_log().columns, None
    names = list(getattr(steps[0], "feature_names_in_", ())) or None
    width = getattr(steps[0], "n_features_in_", None)
    if width is None:
        names, width = fitted.names, fitted.n_columns
    n_rows = max(map(len, ids))
    ids = [np.resize(side, n_rows) for side in ids]

    def passes(columns: list[np.ndarray], sides: list[int]) -> bool:
        nonlocal cause
        probe = pd.DataFrame(dict(zip(names or range(width), columns, strict=True)))
        try:
            table = Table(
                apply(steps, probe if names else probe.to_numpy(object if len(sides) > 1 else None))
            )
            found = fitted.find(table, type(model).__name__)
            return all(list(table.column(found[side])) == ids[side].tolist() for side in sides)
        except Exception as error:  # The steps are the user's own, and may raise anything.
            cause = error
            return False

    # Where the ids enter is not known. Try them in every column, then in the likely ones.
    if all(passes([ids[side]] * width, [side]) for side in (0, 1)):
        return
    for filler in (np.ones(n_rows, int), np.ones(n_rows, "datetime64[s]")):
        columns = [filler] * width
        for side, position in enumerate([fitted.user, fitted.item]):
            name = fitted.names[position].rpartition("__")[2] if fitted.names else None
            columns[names.index(name) if names and name in names else position % width] = ids[side]
        if passes(columns, [0, 1]):
            return
    raise ValueError(
        f"The Pipeline's earlier steps ({', '.join(type(step).__name__ for step in steps)}) "
        "changed the ids in a trial, or failed on them, so the lists might hold codes in place of "
        "your ids. Recommenders take raw ids: remove any encoder or other rewriter of them. If "
        "the ids do pass unchanged, call pipeline[-1].recommend(...)."
    ) from cause
