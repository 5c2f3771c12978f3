"""What a backtest is run on: a log, its splits and the criteria."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ..._data.event_types import read_types
from ..._data.ids import Ids
from ..._data.log import Log, read_log
from ..._data.splitters import LogSplitter, with_columns
from ..._data.table import AUTO, Table
from ..._utils.threads import Threads
from ..._utils.typing import Column, Duration, TableLike
from ..evaluation import Criteria
from ..targets import Target, are_among
from .splits import Cv, OurSplitter, Splitting
from .steps import check_steps

# A recommender, a search, a Pipeline, or any object with `fit` and `recommend`.
Model: TypeAlias = Any


@dataclass(frozen=True)
class Experiment:
    X: TableLike
    y: np.ndarray | None
    splitting: Splitting
    criteria: Criteria
    metric: str
    # Each row's ids, its time and its event type if the log has them, and whether it counts.
    log: Log
    times: np.ndarray | None
    types: Ids | None
    is_target: np.ndarray
    update_every: Duration | None = None

    @classmethod
    def of(
        cls,
        models: Mapping[Hashable, Model],
        X: TableLike,
        y: np.ndarray | None,
        cv: Cv,
        criteria: Criteria,
        metric: str,
        update_every: Duration | None = None,
    ) -> "Experiment":
        table = Table(X)
        if y is not None and y.shape[:1] != (table.n_rows,):
            raise ValueError(
                f"y must hold one number for each of the {table.n_rows} rows of X; got shape "
                f"{y.shape}."
            )
        criteria.check_has_ratings(y)
        log = _read_log(models, X, y)
        inner = {f"the model {name!r}": innermost(model) for name, model in models.items()}
        own = {label: Target.asked_of(model) for label, model in inner.items()}
        target, types = criteria.target.completed(own, table), None
        is_target = np.ones(table.n_rows, bool)
        if target.event_col is not None:
            types = read_types(table, None, target.event_col)
            if target.types is not None:
                found = target.among([types.distinct])
                target = replace(target, found=found)
                is_target = are_among(types.distinct, found)[types.codes]

        given = cv
        if isinstance(cv, LogSplitter):
            names = "user_col", "item_col", "time_col"
            cv = with_columns(cv, table, *(_agreed(table, models, name) for name in names))
        splitting = Splitting.of(cv, X, y, table.n_rows)
        if isinstance(given, OurSplitter):
            # A hybrid's hold-out is a copy of it, which takes that model's columns.
            splitting = replace(splitting, splitter=given)
        times = _times(table, [getattr(cv, "splitter", cv), *inner.values()])
        if update_every is not None:
            check_steps(update_every, splitting, log.users.codes, times)
        criteria = replace(criteria, target=target)
        return cls(X, y, splitting, criteria, metric, log, times, types, is_target, update_every)

    def take(self, rows: np.ndarray) -> tuple[TableLike, np.ndarray | None]:
        return _safe_indexing(self.X, rows), None if self.y is None else self.y[rows]

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.is_target[rows]]

    def type_names(self, is_target: bool) -> list[Hashable]:
        """The types that count, or the others. There are none unless there is a target."""
        if self.types is None or self.criteria.target.types is None:
            return []
        return self.types[self.is_target == is_target].distinct.tolist()

    def types_counted_alike(self) -> list[Hashable]:
        """The log's event types, if it has several and there is no target to tell them apart."""
        if self.criteria.target.types is not None:
            return []
        types, table = self.types, Table(self.X)
        # Nothing asked for the column, so a flaw in it must not stop the test.
        with suppress(ValueError):
            if types is None and (column := table.event_key(AUTO)) is not None:
                types = read_types(table, None, column)
        return types.distinct.tolist() if types is not None and len(types.distinct) > 1 else []

    def frame(self) -> pd.DataFrame:
        """The log under the usual names, whichever columns the models read it from."""
        columns = {"user": self.log.users.values, "item": self.log.items.values}
        if self.times is not None:
            columns["time"] = self.times
        if self.types is not None:
            columns["event"] = self.types.values
        return pd.DataFrame(columns, copy=False)

    def under_usual_names(self) -> "Experiment":
        target = replace(self.criteria.target, event_col=None if self.types is None else "event")
        return replace(self, X=self.frame(), criteria=replace(self.criteria, target=target))


def layers(model: Model) -> tuple[list[Model], Model]:
    """The earlier steps of Pipelines, and the estimator inside. None of them need be fitted."""
    steps = []
    while not hasattr(model, "columns"):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        elif hasattr(model, "refit") and hasattr(model, "estimator"):
            model = model.estimator
        else:
            return steps, model
    return steps, None  # a frame of lists, whose columns would pass for attributes


def innermost(model: Model) -> Model:
    return layers(model)[1]


def as_read_by(model: Model, X: TableLike, y: np.ndarray | None) -> Table:
    """The rows as they would reach the estimator inside."""
    for step in layers(model)[0]:
        X = clone(step).fit(X, y).transform(X)
    return Table(X)


def _read_log(models: Mapping[Hashable, Model], X: TableLike, y: np.ndarray | None) -> Log:
    """From the columns of the first model that finds any. Another's are its own failure.

    A bad row would otherwise fail one split as if by a model's fault, under another number.
    """
    problems = []
    for model in sorted(models.values(), key=lambda model: not hasattr(model, "user_col")):
        inner = innermost(model)
        try:
            table = as_read_by(model, X, y)
            chosen = [getattr(inner, name, None) for name in ("user_col", "item_col")]
            columns = table.id_columns(chosen[0], chosen[1])
        except Exception as error:  # The steps are the user's own, and may raise anything.
            problems.append(error)
            continue
        with Threads(1) as threads:
            return read_log(table, columns, y, None, threads)
    raise problems[0]


def _agreed(table: Table, models: Mapping[Hashable, Model], name: str) -> Column:
    """The column that the models' parameter `name` means, if they name just one."""
    found = {}
    for model in models.values():
        column = getattr(inner := innermost(model), name, None)
        # A Pipeline's model reads another table, in which a position may mean another column.
        if column is not None and (inner is model or isinstance(column, str)):
            with suppress(TypeError, ValueError):
                found[table.find(column, name)] = column
    return found.popitem()[1] if len(found) == 1 else None


def _times(table: Table, readers: list[object]) -> np.ndarray | None:
    """Those of the splitter or a model. One that needs them says itself what is wrong."""
    for column in [*(getattr(reader, "time_col", None) for reader in readers), "auto"]:
        if column is not None:
            with suppress(ValueError):
                return table.times(column)
    return None
