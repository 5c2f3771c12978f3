"""What a backtest is run on: a log, its splits and the criteria."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ..._base import BaseRecommender
from ..._data.event_types import read_types
from ..._data.ids import Ids
from ..._data.log import read_log
from ..._data.table import Table
from ..._utils.threads import Threads
from ..._utils.typing import Column
from ...model_selection import LeaveLastOut, PerUserKFold
from ..evaluation import Criteria
from ..targets import Target, are_among

Splits = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Period:
    """The rows of one split. The times are None if the log has none."""

    n_train: int
    n_test: int
    # The first and the last time of the test rows.
    start: Any
    end: Any
    follows_training: bool


@dataclass(frozen=True)
class Experiment:
    X: Any
    y: np.ndarray | None
    splits: Splits
    criteria: Criteria
    metric: str
    # Each row's time and event type, if the log has them, and whether that type is a target.
    times: np.ndarray | None
    types: Ids | None = None
    is_target: np.ndarray | None = None

    @classmethod
    def of(
        cls, models: Mapping[Any, Any], X: Any, y: Any, cv: Any, criteria: Criteria, metric: str
    ) -> "Experiment":
        """`cv` is a splitter, or the positions of each split's training and test rows."""
        table = Table(X)
        y = None if y is None else np.asarray(y)
        if y is not None and y.shape[:1] != (table.n_rows,):
            raise ValueError(
                f"y must hold one number for each of the {table.n_rows} rows of X; got shape "
                f"{y.shape}."
            )
        criteria.check_has_ratings(y)
        _check_rows(table, y, models)
        inner = {f"the model {name!r}": innermost(model) for name, model in models.items()}
        own = {label: Target.asked_of(model) for label, model in inner.items()}
        target, types, is_target = criteria.target.completed(own, table), None, None
        if target.event_col is not None:
            types = read_types(table, None, target.event_col)
            if target.types is not None:
                found = target.among([types.distinct])
                target = replace(target, found=found)
                is_target = are_among(types.distinct, found)[types.codes]
        if hasattr(cv, "_with_columns") and not isinstance(cv, type):
            names = "user_col", "item_col", "time_col"
            cv = cv._with_columns(table, *(_agreed(table, models, name) for name in names))
        splits, times = _splits(cv, X, y, table.n_rows), _times(table, [cv, *inner.values()])
        return cls(X, y, splits, replace(criteria, target=target), metric, times, types, is_target)

    def take(self, rows: np.ndarray) -> tuple[Any, np.ndarray | None]:
        return _safe_indexing(self.X, rows), None if self.y is None else self.y[rows]

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.is_target is None else rows[self.is_target[rows]]

    def target_names(self) -> list[Any]:
        if self.types is None or self.is_target is None:
            return []
        return self.types[self.is_target].distinct.tolist()

    def sees_only_targets(self, model: Any) -> bool:
        """A model that cannot tell the types apart would take a view for a purchase."""
        if self.is_target is None or hasattr(model, "columns"):
            return False
        return Target.asked_of(innermost(model)).event_col is None

    def periods(self) -> list[Period]:
        periods = []
        for train, test in self.splits:
            start, end, follows = None, None, False
            if self.times is not None:
                start, end = self.times[test].min(), self.times[test].max()
                follows = bool(self.times[train].max() <= start)
            periods.append(Period(len(train), len(test), start, end, follows))
        return periods


def on_targets_note(names: list[Hashable], target: list[Any]) -> str:
    return (
        f"Models that cannot tell event types apart are fitted on the "
        f"{' and '.join(map(repr, target))} rows alone: {', '.join(map(str, names))}."
    )


def hidden_by(cv: Any) -> str | None:
    if isinstance(cv, LeaveLastOut):
        return "each user's last " + ("row" if cv.n == 1 else f"{cv.n} rows")
    return "a random part of each user's items" if isinstance(cv, PerUserKFold) else None


def innermost(model: Any) -> Any:
    """The estimator inside searches and Pipelines that need not be fitted."""
    while not hasattr(model, "columns"):
        if isinstance(model, Pipeline):
            model = model.steps[-1][1]
        elif hasattr(model, "refit") and hasattr(model, "estimator"):
            model = model.estimator
        else:
            return model
    return None  # a frame of lists, whose columns would pass for attributes


def _check_rows(table: Table, y: np.ndarray | None, models: Mapping[Any, Any]) -> None:
    """A bad row would otherwise fail one split as if by a model's fault, under another number."""
    columns = set()
    for model in models.values():
        if isinstance(model, BaseRecommender):
            with suppress(ValueError):  # a wrong column is that model's own failure
                columns.add(table.id_columns(model.user_col, model.item_col))
    with Threads(1) as threads:
        for pair in sorted(columns):
            read_log(table, pair, y, None, threads)


def _agreed(table: Table, models: Mapping[Any, Any], name: str) -> Column:
    """The column that the models' parameter `name` means, if they name just one."""
    found = {}
    for model in models.values():
        column = getattr(inner := innermost(model), name, None)
        # A Pipeline's model reads another table, in which a position may mean another column.
        if column is not None and (inner is model or isinstance(column, str)):
            with suppress(TypeError, ValueError):
                found[table.find(column, name)] = column
    return found.popitem()[1] if len(found) == 1 else None


def _splits(cv: Any, X: Any, y: np.ndarray | None, n_rows: int) -> Splits:
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(
            "cv must be a splitter of sklearn_recsys.model_selection, such as TimeSplit(4, "
            f"test_size='14D') or PerUserKFold(), or a list of (train, test) rows; got {cv!r}."
        )
    if hasattr(cv, "split"):
        cv = cv.split(X, y)
    rows, splits = np.arange(n_rows), []
    for number, sides in enumerate(cv):
        try:
            # Masks become positions.
            train, test = (rows[np.asarray(side) if len(side) else []] for side in sides)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"Split {number} of cv must be a pair (train, test) of positions among the "
                f"{n_rows:,} rows of X, not of index labels. One split is cv=[(train, test)]."
            ) from error
        if not len(train) or not len(test):
            raise ValueError(
                f"Split {number} of cv has no {'test' if len(train) else 'training'} rows."
            )
        splits.append((train, test))
    if not splits:
        raise ValueError("cv gives no splits. If it is a generator, it may have been used up.")
    return splits


def _times(table: Table, readers: list[Any]) -> np.ndarray | None:
    """They only label the result, so a backtest does not fail for want of them."""
    for column in [*(getattr(reader, "time_col", None) for reader in readers), "time"]:
        if column is not None:
            with suppress(ValueError):
                return table.times(column)
    return None
