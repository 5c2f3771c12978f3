"""X as a table of columns, and which of them hold the ids, the times and the event types."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from .._utils.state import State
from .._utils.typing import Column
from .ids import check_not_rounded
from .roles import (
    MANY_ROWS,
    SAMPLE_ROWS,
    Sample,
    check_not_placeholder,
    find_named_time,
    find_role,
    has_role,
    unit_of,
)
from .time_parts import join_times
from .times import parse_times

AUTO = "auto"
# Between the names in the key of a time that takes several columns: "Date + Time".
_PLUS = " + "
# What libraries call the columns of an array.
_NUMBERED = re.compile(r"(?i)(x|v|f|col|column|feature|field)?_?\d*")
_POINTER = (
    "X needs one interaction a row: a user id and an item id. Convert a users × items matrix "
    "with sklearn_recsys.datasets.interactions_from_matrix(matrix)."
)


def refuse_lazy(name: str, table: Any) -> None:
    """A polars LazyFrame is a query, whose rows may be far too many to run it unasked."""
    if hasattr(type(table), "collect"):
        raise TypeError(
            f"{name} is a {type(table).__name__}, whose rows have not been computed. "
            f"Pass {name}.collect()."
        )


def from_arrow(table: Any) -> Any:
    """A pyarrow table or column as its like in pandas. Anything else is returned as it is."""
    return table.to_pandas() if hasattr(table, "to_pylist") else table


class Table:
    """A frame, an array or a list of rows, read a column at a time so that no id is converted."""

    def __init__(self, X: Any, first_row: int = 0) -> None:
        # For a part of a longer log, so that errors count rows from the start of the whole.
        self.first_row = first_row
        if sparse.issparse(X):
            raise TypeError(f"X is a sparse matrix, and sparse input is not supported. {_POINTER}")
        refuse_lazy("X", X)
        self.is_list = isinstance(X, list | tuple)
        if self.is_list:
            X = np.array(X, object) if len(X) else np.empty((0, 2), object)
        elif not isinstance(X, pd.DataFrame) and not hasattr(X, "to_series"):
            X = X.to_pandas() if hasattr(X, "column_names") else np.asarray(X)
        if len(X.shape) != 2:
            raise ValueError(
                f"X must be a table with a user and an item in each row; got shape {X.shape}. "
                "Reshape your data: one pair is [[user, item]]."
            )
        if isinstance(X, np.ndarray) and X.dtype.kind == "c":
            raise ValueError("Complex data not supported: X must hold strings or real numbers.")
        self._X = X
        self.n_rows, self.n_columns = X.shape
        labels = list(getattr(X, "columns", ()))
        named = any(isinstance(label, str) for label in labels)
        self.names: list[Any] | None = labels if named else None

    def top(self, n_rows: int) -> "Table":
        """The first rows, which spare converting a whole column."""
        return Table(self._X[:n_rows] if isinstance(self._X, np.ndarray) else self._X.head(n_rows))

    def split(self, splitter: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return splitter.split(self._X)

    def column(self, position: int) -> Any:
        if isinstance(self._X, pd.DataFrame):
            # By label is several times faster than by position, and one user's list notices.
            by_label = self.names and self._X.columns.is_unique
            return self._X[self.name(position)] if by_label else self._X.iloc[:, position]
        if isinstance(self._X, np.ndarray):
            return self._X[:, position]
        return self._X.to_series(position).to_numpy()

    def name(self, position: int) -> Any:
        return self.names[position] if self.names else position

    def label(self, position: int) -> str:
        return f"X column {self.name(position)!r}"

    def find(self, wanted: str | int, argument: str) -> int:
        if isinstance(wanted, Integral) and not isinstance(wanted, bool):
            if -self.n_columns <= int(wanted) < self.n_columns:
                return int(wanted) % self.n_columns
        elif self.names and self.names.count(wanted) == 1:
            return self.names.index(wanted)
        raise ValueError(
            f"{argument}={wanted!r} does not pick one column: X has {self.listing()}. "
            f"Set {argument} to a column's name or position."
        )

    def key(self, wanted: str | int, argument: str) -> str | int:
        """What picks this column in a later table: its name if it has one, or its position."""
        position = self.find(wanted, argument)
        return self.name(position) if isinstance(self.name(position), str) else position

    def has(self, key: str | int) -> bool:
        if self.names:
            return isinstance(key, str) and all(part in self.names for part in self.parts(key))
        return not isinstance(key, str) and key < self.n_columns

    def parts(self, key: str) -> list[str]:
        """The columns of a time's key."""
        return [key] if key in (self.names or [key]) else key.split(_PLUS)

    def time_key(self, time_col: Column, taken: Collection[int] = ()) -> Column:
        """The key of the times that `time_col` means, or None. The `taken` columns are others."""
        if time_col == AUTO:
            return self._key_of(find_role(_Head(self), "time", self._free(taken)))
        is_joined = isinstance(time_col, str) and self.has(time_col) and _PLUS in time_col
        return time_col if time_col is None or is_joined else self.key(time_col, "time_col")

    def needed_time_key(self, time_col: Column, taken: Collection[int] = ()) -> str | int:
        if (key := self.time_key(time_col, taken)) is None:
            raise ValueError(
                f"Times are needed, and time_col={time_col!r} gives none: X has {self.listing()}. "
                "Set time_col to the name or position of a column of dates or numbers."
            )
        return key

    def event_key(self, event_col: Column, taken: Collection[int] = ()) -> Column:
        """As `time_key`, for the event types."""
        if event_col == AUTO:
            return self._key_of(find_role(_Head(self), "event", self._free(taken)))
        if event_col is not None and self.find(event_col, "event_col") in taken:
            raise ValueError(f"event_col={event_col!r} is the column of the users or the items.")
        return None if event_col is None else self.key(event_col, "event_col")

    def _free(self, taken: Collection[int]) -> list[int]:
        return [position for position in range(self.n_columns) if position not in taken]

    def _key_of(self, positions: list[int]) -> Column:
        if len(positions) > 1:
            return _PLUS.join(map(self.name, positions))
        return self.key(positions[0], "the column") if positions else None

    def times(self, time_col: Column) -> np.ndarray:
        key = self.needed_time_key(time_col)
        parts = [key] if isinstance(key, int) else self.parts(key)
        columns = [self.column(self.find(part, "time_col")) for part in parts]
        # Parsing would take longer than one visitor's list.
        first = columns[0]
        is_plain = isinstance(first, pd.Series) and isinstance(first.dtype, np.dtype)
        is_ready = is_plain and len(parts) == 1 and first.dtype.kind in "iufM"
        if is_ready and np.isfinite(first.to_numpy()).all():
            return first.to_numpy()
        rows = pd.RangeIndex(self.first_row, self.first_row + self.n_rows)
        cells = [pd.Series(c, name=p).set_axis(rows) for p, c in zip(parts, columns, strict=True)]
        times = join_times(cells, False) if cells[1:] and self.n_rows else cells[0]
        return parse_times(times, str(key), by_label=True)

    def plain_times(self, time_col: Column) -> np.ndarray | None:
        """The times, if they are there and need no parsing. For checks that can do without."""
        with suppress(ValueError):
            if time_col in (None, AUTO):
                time_col = self._key_of(find_named_time(_Head(self), range(self.n_columns)))
            if time_col is None or not self.n_rows:
                return None
            position = self.find(time_col, "time_col")
            if (dtype := self.top(1).column(position).dtype).kind in "iufM":
                is_plain = isinstance(dtype, np.dtype)
                return np.asarray(self.column(position)) if is_plain else self.times(position)
        return None

    def id_columns(
        self, user_col: Column, item_col: Column, remedy: str = "set user_col and item_col"
    ) -> tuple[int, int]:
        """Those asked for, else those with the usual names, else the first that have no names."""
        if self.n_columns < 2:
            raise ValueError(
                f"X has {self.n_columns} feature(s) (shape={self._X.shape}) while a minimum of 2 "
                "is required: a column of users and a column of items."
            )
        head, asked = _Head(self, remedy), {"user": user_col, "item": item_col}
        found = {role: self.find(c, f"{role}_col") for role, c in asked.items() if c is not None}
        if len(set(found.values())) < len(found):
            raise ValueError(f"user_col and item_col are both {self.label(found['user'])}.")
        for role in (role for role in asked if role not in found):
            if named := find_role(head, role, self._free(found.values())):
                found[role] = named[0]
        if lacking := [role for role in asked if role not in found]:
            self._check_ids_are_not_the_index(set(lacking))
            if not found and self._looks_like_a_matrix():
                raise ValueError(
                    f"X, of shape {self._X.shape}, looks like a users × items matrix (NaN or 0 "
                    f"where there is no rating). {_POINTER} If it is not one, set user_col and "
                    "item_col."
                )
        for role, at in zip(lacking, self._free(list(found.values())), strict=False):
            name = head.own_names[at]
            goes_by_place = self.n_columns == 2 or _NUMBERED.fullmatch(name)
            if has_role(name) or unit_of(name) or not goes_by_place:
                raise head.doubt(role, f"Cannot tell which column holds the {role}.")
            found[role] = at
        return found["user"], found["item"]

    def check_ids(self, ids: "IdColumns", users: np.ndarray, items: np.ndarray) -> None:
        """Before a fit, refuse columns whose distinct ids, `users` and `items`, have merged."""
        for role, at, distinct in [("user", ids.user, users), ("item", ids.item, items)]:
            check_not_rounded(distinct, self.label(at))
            if len(distinct) == 1 and self.n_rows > 1 and self.names:
                check_not_placeholder(_Head(self), role, at, distinct[0], self.n_rows)
        if len(items) == 1 and len(users) >= MANY_ROWS and self.names:
            raise _Head(self).doubt("item", f"{self.label(ids.item)} holds one item in every row.")

    def listing(self) -> str:
        return (
            f"the columns {self.names[:40]}" if self.names else f"{self.n_columns} unnamed columns"
        )

    def _check_ids_are_not_the_index(self, missing: set[str]) -> None:
        """As after `groupby` or `set_index`. One level alone may also be a matrix's rows."""
        levels = self._X.index.names if isinstance(self._X, pd.DataFrame) else []
        levels = [name for name in levels if name is not None and name not in self._X.columns]
        misplaced = len(levels) > 1 if len(missing) == 2 else missing & set(levels)
        if misplaced:
            raise ValueError(
                f"X has {levels} in its index, and ids are read from columns only. Pass "
                "X.reset_index(), or set user_col and item_col."
            )

    def _looks_like_a_matrix(self) -> bool:
        if self.n_columns < 3 or not self.n_rows:
            return False
        top = self._X[:: max(self.n_rows // 200, 1)]
        if isinstance(top, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in top.dtypes):
            if top.index.name and top.columns.name:
                return True
            top = top.to_numpy(np.float64, na_value=np.nan)
        top = np.asarray(top)
        if self.is_list and pd.api.types.infer_dtype(top.ravel()) != "string":
            top = np.array(top.tolist())
        if top.dtype.kind not in "biuf":
            return False
        # Gaps both where the ids should be and elsewhere; zeros alone might be small ids.
        gaps = np.isnan(top)
        if gaps[:, :2].mean() > 0.1 and gaps[:, 2:].mean() > 0.1:
            return True
        empty = gaps | (top == 0)
        if self.n_columns > 5 and min(empty[:, :2].mean(), empty.mean()) > 0.6:
            return True
        # A wide table of ratings on a short scale, or mostly of gaps, whose first columns are
        # on the scale of the rest. scikit-learn's checks pass such tables of up to 30 columns.
        values = np.where(gaps, 0, top)
        alike = self.n_columns > 30 and values[:, :2].max() <= values[:, 2:].max()
        short = len(np.unique(values)) in range(3, 22)
        return bool(alike and (short or (self.n_columns > 100 and empty.mean() > 0.6)))


class _Head(Sample):
    """A table as `roles` looks at it. `remedy` is for a doubt about the ids."""

    def __init__(self, table: Table, remedy: str = "set user_col and item_col") -> None:
        self._table, self._remedy = table, remedy
        labels = table.names or [""] * table.n_columns
        self.names = [label if isinstance(label, str) else "" for label in labels]

    @cached_property
    def _top(self) -> Table:
        return self._table.top(SAMPLE_ROWS)

    def head(self, at: int) -> list[str]:
        return list(map(_as_text, self._top.column(at)))

    def cells(self, at: int, most: int | None = None) -> list[str]:
        return list(islice(filter(None, map(_as_text, self._top.column(at))), most))

    def advice(self, role: str) -> str:
        optional = f"set {role}_col to a column's name or position, or to None to go without"
        remedy = self._remedy if role in ("user", "item") else optional
        return f"X has {self._table.listing()}. To choose, {remedy}."


def _as_text(cell: object) -> str:
    """A list, such as a vector of features, has no role and counts as empty."""
    if isinstance(cell, str):
        return cell
    return "" if is_list_like(cell) or pd.isna(cell) else str(cell)


@dataclass(frozen=True)
class IdColumns:
    """Where the ids were in the table given to `fit`."""

    user: int
    item: int
    n_columns: int
    names: list[Any] | None

    @classmethod
    def of(cls, table: Table, user_col: Column, item_col: Column) -> "IdColumns":
        return cls(*table.id_columns(user_col, item_col), table.n_columns, table.names)

    def id_names(self) -> list[list[Any]]:
        """The names that a later table's user and item columns may have, those of `fit` first."""
        fitted = [[self.names[self.user], self.names[self.item]]] if self.names else []
        return [*fitted, ["user", "item"]]

    def find(self, table: Table, owner: str, bare: bool = True) -> tuple[int, int]:
        """Where they are in a later table: under the same names, in the same layout, or bare."""
        if table.names:
            for user, item in self.id_names():
                if user in table.names and item in table.names:
                    return table.find(user, "user_col"), table.find(item, "item_col")
            if self.names:
                raise ValueError(
                    f"X has the columns {table.names}, but {owner} was fitted on the id columns "
                    f"{self.id_names()[0]}. Use those names, or 'user' and 'item'."
                )
        elif self.names and table.n_columns == 2:
            return self._bare(table, owner)
        if table.n_columns == self.n_columns:
            return self.user, self.item
        if table.n_columns == 2 and (bare or table.is_list):
            return self._bare(table, owner)
        raise ValueError(
            f"X has {table.n_columns} features, but {owner} is expecting {self.n_columns} features "
            "as input, or a list of (user, item) pairs."
        )

    def _bare(self, table: Table, owner: str) -> tuple[int, int]:
        if self.user > self.item and not table.is_list:
            raise ValueError(
                f"{owner} was fitted with the item before the user, so the order of two unnamed "
                "columns is ambiguous. Pass a frame with names, or a list of (user, item)."
            )
        return 0, 1

    def state(self) -> dict[str, Any]:
        return {"user": self.user, "item": self.item, "count": self.n_columns, "names": self.names}

    @classmethod
    def from_state(cls, state: State) -> "IdColumns":
        user, item, count, names = (state[name] for name in ("user", "item", "count", "names"))
        whole = all(isinstance(column, Integral) for column in (user, item, count))
        state.require(whole and 0 <= min(user, item) < max(user, item) < count, "user", "is wrong")
        state.require(names is None or len(names) == count, "names", "has the wrong length")
        return cls(user, item, count, names)
