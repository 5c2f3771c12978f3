"""Where a log's times and event types are, and how their values become those of `Events`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from ..._base import Purpose
from ..._data.clock import are_dates, check_same_kind, elapsed
from ..._data.column_kinds import looks_like_times
from ..._data.event_types import EventTypes, find_type_column, read_types, target_mask
from ..._data.ids import locate
from ..._data.interactions import TrainingLog
from ..._data.log import Log
from ..._data.table import IdColumns, Table
from ..._utils.messages import warn
from ..._utils.state import State
from ..._utils.typing import Column
from .settings import Settings

# Numbers this many spans before the log, such as 1, 2, 3 beside Unix times, can only be an order.
_FAR_BEFORE = 10
# As a share of the span: long enough to tell steps apart, and too short for anything to fade.
_MOMENT = 1e-7


@dataclass(frozen=True)
class Timeline:
    """The time column of a fitted model."""

    column: str | int
    # Of shape (1,): the time that counts as 0. None in a model of format 2, which kept only the
    # order of its times: there, a time is the share of the log that has passed.
    origin: np.ndarray | None

    @classmethod
    def of(cls, column: str | int, times: np.ndarray) -> Self:
        # Unlike the first or the last time, the median is never a stray one.
        middle = len(times) // 2
        return cls(column, np.partition(times, middle)[[middle]])

    def read_update(
        self, table: Table, log: Log, columns: IdColumns, now: float, n_events: int
    ) -> np.ndarray:
        column = column_after_fit(table, columns, self.column, "time")
        if column is None:
            raise ValueError(
                f"The model was fitted with the times in column {self.column!r}, which X lacks. "
                "partial_fit needs the time of each row."
            )
        times = log.times(table, column)
        if self.origin is None:
            return now + np.sort(times).searchsorted(times, "right") / n_events
        check_same_kind(times, self.origin)
        return elapsed(times, self.origin)

    def read_query(self, table: Table, log: Log, training: TrainingLog) -> np.ndarray | None:
        """The times of a query's rows, as they were given. Rows of ids and types have none."""
        column = column_after_fit(table, training.columns, self.column, "time")
        has_types = training.types is not None
        if column is None and table.n_columns > 2 + has_types:
            needed = "users, items and types" if has_types else "users and items"
            raise ValueError(
                f"The model was fitted with the times in column {self.column!r}, which X lacks. "
                f"Add it, or pass only {needed}, to take each user's rows as one "
                "basket."
            )
        return None if column is None else log.times(table, column)

    def on_own_scale(self, times: np.ndarray | None, settings: Settings) -> np.ndarray | None:
        """On the model's own scale, or None if they do not compare with its times."""
        if times is None or self.origin is None or are_dates(times) != are_dates(self.origin):
            return None
        found = elapsed(times, self.origin)
        is_order = settings.has_clock and found.max() < -_FAR_BEFORE * settings.span
        return None if is_order and not are_dates(times) else found

    def state(self) -> dict[str, Any]:
        return {"column": self.column, "origin": self.origin}

    @classmethod
    def from_state(cls, state: State) -> Self:
        origin = state["origin"]
        state.require(origin is None or np.shape(origin) == (1,), "origin", "is not one time")
        return cls(state["column"], origin)


def read_for_fit(
    table: Table, log: Log, time_col: Column, event_col: Column, target: Any
) -> tuple[Timeline | None, Log]:
    """The time column, if there is one, and the log with its times and types."""
    taken = list(log.columns)
    event_types, types = fitted_types(table, log, taken, event_col, target)
    timeline, times = None, np.broadcast_to(0.0, len(log.users.codes))
    if (column := fitted_time_col(table, taken, time_col)) is not None:
        given = log.times(table, column)
        timeline = Timeline.of(column, given)
        times = elapsed(given, cast(np.ndarray, timeline.origin))
    return timeline, replace(log, elapsed=times, types=types, event_types=event_types)


def read_after_fit(
    table: Table,
    log: Log,
    purpose: Purpose,
    timeline: Timeline | None,
    training: TrainingLog,
    settings: Settings,
    user_ids: np.ndarray,
) -> Log:
    """The log of an update or a query, with its times and types."""
    times = np.zeros(len(log.users.codes))
    if not len(times):
        return replace(log, elapsed=times)
    if timeline and purpose == "update":
        n_events = training.store.row_counts().sum()
        times = timeline.read_update(table, log, training.columns, settings.now, n_events)
    elif timeline:
        given = timeline.read_query(table, log, training)
        if (scaled := timeline.on_own_scale(given, settings)) is not None:
            times = scaled
        else:
            last = _last_times(log.users.distinct, user_ids, training)
            times = as_latest_steps(given, log.users.codes, last, settings)
    if training.types is not None:
        log = replace(log, types=types_after_fit(table, log, training.columns, training.types))
    elif purpose == "update":
        check_no_types(table, list(log.columns), None)
    return replace(log, elapsed=times)


def _last_times(users: np.ndarray, user_ids: np.ndarray, training: TrainingLog) -> np.ndarray:
    """Of these users' stored events, or −inf."""
    if training.history is not None:
        # Visitors' ids need not be of the users' type.
        with suppress(ValueError):
            return training.history.take(locate(users, user_ids, "user")).last_times()
    return np.full(len(users), -np.inf)


def as_latest_steps(
    times: np.ndarray | None, users: np.ndarray, last: np.ndarray, settings: Settings
) -> np.ndarray:
    """Times for rows that have only an order, or not even that. `last` is by user, or −inf."""
    steps = np.ones(len(users), int)
    if times is not None:
        keys = users.astype(np.int64) << 32 | np.unique(times, return_inverse=True)[1]
        distinct, places = np.unique(keys, return_inverse=True)
        # Each row's rank among its user's distinct times.
        steps += places - distinct.searchsorted(keys >> 32 << 32)
    if settings.has_clock:
        return np.maximum(last, settings.now)[users] + steps * (_MOMENT * settings.span)
    # Without a clock, the span is a hundred steps.
    return np.where(last > -np.inf, last, 0)[users] + steps * (settings.span / 100)


def fitted_time_col(table: Table, taken: list[int], time_col: Column) -> Column:
    """What picks the times in `fit`'s table, or None. Only the default may be absent."""
    if time_col is None:
        return None
    if time_col != "time" or table.has("time"):
        return table.key(time_col, "time_col")
    for position in range(table.n_columns):
        if position not in taken and _looks_like_times(table, position):
            warn(
                f"{table.label(position)} looks like times, and is not used. To learn order and "
                f"trends from it, pass time_col={table.key(position, 'time_col')!r}. To ignore it "
                "without this warning, pass time_col=None."
            )
            break
    return None


def _looks_like_times(table: Table, position: int) -> bool:
    sample = pd.Series(table.column(position)).iloc[:: table.n_rows // 100 + 1].dropna()
    return looks_like_times(str(table.name(position)), list(map(str, sample)))


def check_event_col(table: Table, taken: list[int], event_col: str | int) -> int:
    if (position := table.find(event_col, "event_col")) in taken:
        raise ValueError(f"event_col={event_col!r} is the column of the users or the items.")
    return position


def fitted_types(
    table: Table, log: Log | None, taken: list[int], event_col: Column, target: Any
) -> tuple[EventTypes | None, np.ndarray | None]:
    """The types of `fit`'s table, and each row's code."""
    if event_col is not None:
        check_event_col(table, taken, event_col)
        given = read_types(table, log, event_col)
        is_target = target_mask(given.distinct, target)
        types = EventTypes(table.key(event_col, "event_col"), given.distinct, is_target)
        if log is not None and log.values is not None:
            _mention_zero_types(given.distinct[np.bincount(given.codes, log.values != 0) == 0])
        return types, given.codes.astype(np.int8)
    check_no_types(table, taken, target)
    return None, None


def check_no_types(table: Table, taken: list[int], target: Any) -> None:
    """For a model without `event_col`: refuse a target, and point out a column of types."""
    hint = "Set event_col to the column of each row's type."
    if found := find_type_column(table, taken):
        key = table.key(found[0], "event_col")
        hint = f"{table.label(found[0])} has the types {found[1]}. Fit with event_col={key!r}."
    if target is not None:
        raise ValueError(f"target={target!r} needs event_col. {hint}")
    if found:
        warn(
            f"All rows count alike. {hint} Set target to the type to predict. To do without this "
            "warning, drop the column."
        )


def _mention_zero_types(names: np.ndarray) -> None:
    """An export often has the quantity 0 for a view."""
    if len(names):
        warn(
            f"y is 0 in every row of the types {names.tolist()}, so the model learns nothing from "
            "them. To use those rows, give them y=1. Otherwise drop them."
        )


def types_after_fit(table: Table, log: Log, columns: IdColumns, types: EventTypes) -> np.ndarray:
    column = column_after_fit(table, columns, types.column, "event")
    if column is None:
        raise ValueError(
            f"The model was fitted with the event types in column {types.column!r}, which X "
            "lacks. Add it, so that each row says what the user did."
        )
    return types.codes(read_types(table, log, column))


def column_after_fit(table: Table, columns: IdColumns, fitted: str | int, usual: str) -> Column:
    """As with the ids: under the fitted name, the usual one, or in the same layout."""
    if table.n_columns == 2:
        return None
    for key in (fitted, usual):
        if table.has(key):
            return key
    if table.n_columns == columns.n_columns and not (table.names and columns.names):
        return columns.names.index(fitted) if columns.names else fitted
    return None
