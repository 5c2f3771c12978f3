"""From X, y and sample_weight to a checked log of interactions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from .._utils.messages import warn
from .._utils.threads import Threads
from .catalogue import Catalogue
from .clock import Clock
from .events import Events, Rows
from .ids import Ids, encode_all
from .pairs import Pairs, collect
from .table import Table

# The solvers square values in float32 after scaling them, and store factors of their size.
MAX_VALUE = 1e30


@dataclass(frozen=True)
class Log:
    """Checked interactions, one a row. `values` or `weights` of None stand for all ones."""

    users: Ids
    items: Ids
    values: np.ndarray | None
    weights: np.ndarray | None
    # Which rows of the table these are, if not all.
    kept: np.ndarray | None = None
    # The table's columns of users and of items.
    columns: tuple[int, int] = (0, 1)

    # `Coding` adds these. With `elapsed`, the model's history is events and not pairs.
    elapsed: np.ndarray | None = None
    types: np.ndarray | None = None
    # In an update, the model's clock once it has these rows.
    clock: Clock | None = None
    # The share of its weight that the model's history keeps, now that these rows are the latest:
    # in an update one number, and in a query one for each distinct user.
    kept_share: float | np.ndarray = 1.0

    def weighted(self, weights: np.ndarray) -> "Log":
        return replace(self, weights=weights if self.weights is None else weights * self.weights)

    def value_range(self) -> tuple[float, float] | None:
        return None if self.values is None else (float(self.values.min()), float(self.values.max()))

    def count_values(self, groups: Ids) -> np.ndarray:
        """For each of the rows' groups, how many of its rows have a y that is not 0."""
        return np.bincount(groups.codes, None if self.values is None else self.values != 0)

    def times(self, table: Table, time_col: str | int) -> np.ndarray:
        times = table.times(time_col)
        return times if self.kept is None else times[self.kept]

    def only(self, mask: np.ndarray) -> "Log":
        """Some rows of a log as `read_log` gives it."""
        values, weights = (None if a is None else a[mask] for a in (self.values, self.weights))
        kept = np.ones(len(mask), bool) if self.kept is None else self.kept.copy()
        kept[np.flatnonzero(kept)] = mask
        return Log(self.users[mask], self.items[mask], values, weights, kept, self.columns)

    def rows(self, user_ids: np.ndarray, item_ids: np.ndarray) -> Rows:
        """The rows whose items are among `item_ids`. All the users must be among `user_ids`."""
        users = self.users.positions_in(user_ids, "user")
        items = self.items.positions_in(item_ids, "item")
        rows = Rows(users, items, self.values, self.weights, self.elapsed, self.types)
        all_known = item_ids is self.items.distinct or items.min(initial=0) >= 0
        return rows if all_known else rows.only(items >= 0)

    def pairs(self, user_ids: np.ndarray, item_ids: np.ndarray, threads: Threads) -> Pairs:
        users, items, values, weights, *_ = self.rows(user_ids, item_ids)
        return collect(users, items, values, weights, (len(user_ids), len(item_ids)), threads)

    def visits(self, catalogue: Catalogue) -> Events:
        """The rows of the log's own users. All its items must be in the catalogue."""
        items = catalogue.locate(self.items.distinct)[self.items.codes]
        rows = Rows(self.users.codes, items, self.values, self.weights, self.elapsed, self.types)
        return Events.of(rows, (len(self.users.distinct), len(catalogue)))

    def block(self, user_ids: np.ndarray, item_ids: np.ndarray, threads: Threads) -> Any:
        """The rows as the model's history holds them: as `Pairs`, or as `Events`."""
        if self.elapsed is None:
            return self.pairs(user_ids, item_ids, threads)
        return Events.of(self.rows(user_ids, item_ids), (len(user_ids), len(item_ids)))


def read_log(
    table: Table, columns: tuple[int, int], y: Any, sample_weight: Any, threads: Threads
) -> Log:
    """Check every row, then drop those of weight 0."""
    values = None if y is None else _numbers(y, "y", table.n_rows, table.first_row)
    users, items = encode_all(
        [(table.column(position), table.label(position)) for position in columns],
        table.first_row,
        threads,
    )
    if sample_weight is None:
        return Log(users, items, values, None, columns=columns)
    if np.isscalar(sample_weight):
        sample_weight = np.full(table.n_rows, sample_weight)
    weights = _numbers(sample_weight, "sample_weight", table.n_rows)
    if (weights < 0).any():
        row = (weights < 0).argmax()
        raise ValueError(f"sample_weight must not be negative; got {weights[row]} at row {row}.")
    kept = weights > 0
    if kept.all():
        return Log(users, items, values, weights, columns=columns)
    if not kept.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return Log(users, items, values, weights, columns=columns).only(kept)


def _numbers(column: Any, name: str, n_rows: int, first_row: int = 0) -> np.ndarray:
    label = f"{name} ({column.name!r})" if getattr(column, "name", None) else name
    values = np.asarray(column)
    if name == "y" and values.shape == (n_rows, 1):
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
        )
        values = values[:, 0]
    if values.shape != (n_rows,):
        raise ValueError(
            f"{label} must hold one number for each of the {n_rows} rows of X; got shape "
            f"{values.shape}."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label} must hold real numbers.")
    if values.dtype.kind in "mM":
        raise ValueError(f"{label} must hold numbers; got {values.dtype}. Convert it first.")
    numbers = values if values.dtype.kind in "biuf" else pd.to_numeric(values, errors="coerce")
    numbers = np.ascontiguousarray(numbers, np.float64)
    if n_rows and not -MAX_VALUE <= numbers.min() <= numbers.max() <= MAX_VALUE:
        row = int((np.abs(numbers) <= MAX_VALUE).argmin())
        value = "NaN" if pd.isna(values[row]) else repr(values[row : row + 1].tolist()[0])
        raise ValueError(
            f"Input {name} contains {value} at row {first_row + row}, but {label} must hold "
            f"finite numbers (no infinity, at most {MAX_VALUE:g} in size). Drop or fill such rows."
        )
    return numbers
