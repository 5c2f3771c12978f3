"""A small grid search around a model's defaults."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid

from ._terminal import progress

Splits = list[tuple[np.ndarray, np.ndarray]]

# The values of reg_lambda are multiples of what "auto" chooses for the data.
_IMPLICIT = {"w0": [0.05, 0.2, 0.5], "reg_lambda": [0.25, 0.5, 1, 2]}
GRIDS: dict[str, dict[str, Any]] = {
    "WALS": _IMPLICIT,
    "WeightedMF": _IMPLICIT,
    "CollaborativeFilter": {"k": [8, 32, 64], "reg_lambda": [0.5, 0.75, 1, 1.5]},
    "BayesianMF": {"k": [8, 16, 32]},
    "ItemKNN": {"n_neighbors": [20, 200], "popularity_power": [0.2, 0.35, 0.5, 0.65]},
}


def grid_for(model: Any, fixed: Collection[str] = ()) -> dict[str, list]:
    grid = GRIDS.get(type(model).__name__, {})
    return {name: values for name, values in grid.items() if name not in fixed}


def search(
    model: Any, grid: dict[str, list], X: pd.DataFrame, y: Any, splits: Splits, scorer: Callable
) -> GridSearchCV:
    """Score each setting of `grid`. The best is not refitted."""
    with progress("Searching", len(ParameterGrid(grid)) * len(splits), "fit") as bar:
        if "reg_lambda" in grid:
            auto = clone(model).set_params(max_iter=1).fit(X, y).reg_lambda_
            grid = grid | {"reg_lambda": [float(f"{auto * m:.2g}") for m in grid["reg_lambda"]]}

        def score(*args: Any) -> float:
            bar.update()
            return scorer(*args)

        with warnings.catch_warnings():
            # A setting that is too strong just loses.
            warnings.filterwarnings("ignore", "The factors are all but zero")
            return GridSearchCV(
                model, grid, scoring=score, cv=splits, refit=False, error_score="raise"
            ).fit(X, y)


def settings(params: dict[str, Any]) -> str:
    return " ".join(f"{name}={value:g}" for name, value in params.items())
