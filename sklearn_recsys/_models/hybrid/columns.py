"""Where a log's times and event types are, and how their values become those of `Events`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._base import Purpose
from ..._data.clock import are_dates
from ..._data.coding import Coding, ExtraColumns, Summary, column_after_fit, times_after_fit
from ..._data.column_kinds import looks_like_times
from ..._data.event_types import EventTypes, find_type_column, read_types, target_mask
from ..._data.events import Events
from ..._data.ids import locate
from ..._data.interactions import TrainingLog
from ..._data.log import Log
from ..._data.table import IdColumns, Table
from ..._utils.messages import warn
from ..._utils.typing import Column
from .facts import Facts

# Numbers this many spans before the log, such as 1, 2, 3 beside Unix times, can only be an order.
_FAR_BEFORE = 10
# No position is this many times a hundred steps.
_FAR_STEPS = 1000
# As a share of the span: long enough to tell steps apart, and too short for anything to fade.
_MOMENT = 1e-7


def extra_columns(
    table: Table, ids: IdColumns, time_col: Column, event_col: Column, target: Any
) -> ExtraColumns:
    taken = [ids.user, ids.item]
    if event_col is None:
        check_no_types(table, taken, target)
    elif table.find(event_col, "event_col") in taken:
        raise ValueError(f"event_col={event_col!r} is the column of the users or the items.")
    event = None if event_col is None else table.key(event_col, "event_col")
    return ExtraColumns(fitted_time_col(table, taken, time_col), event)


def coding_of(summary: Summary, target: Any) -> Coding:
    names, types = summary.type_names, None
    if summary.columns.event is not None and names is not None:
        types = EventTypes(summary.columns.event, names, target_mask(names, target))
        _mention_zero_types(names[~np.asarray(summary.type_has_values)])
    return Coding(summary.clock(), None, types, keeps_events=True)


def read_after_fit(
    table: Table,
    log: Log,
    purpose: Purpose,
    training: TrainingLog,
    facts: Facts,
    user_ids: np.ndarray,
) -> Log:
    """The log of an update or a query, with its times and types."""
    log = replace(log, elapsed=np.zeros(len(log.users.codes)))
    if not len(log.users.codes):
        return log
    if training.types is not None:
        log = replace(log, types=types_after_fit(table, log, training.columns, training.types))
    elif purpose == "update":
        check_no_types(table, list(log.columns), None)
    if (clock := training.clock) is None:
        return log
    times: np.ndarray | None
    if purpose == "update":
        given = times_after_fit(table, log, training.columns, clock)
        times = clock.elapsed(given)
    else:
        given, times = query_times(table, log, training, facts)
    if times is None or (facts.counts_steps and _starts_again(times, log, user_ids, training)):
        last = _last_times(log.users.distinct, user_ids, training)
        times = as_latest_steps(given, log.users.codes, last, facts)
    if purpose == "query":
        return replace(log, elapsed=times)
    if facts.counts_steps:
        if np.median(times) > _FAR_STEPS * facts.span:
            clock.check_unit(times)
        return replace(log, elapsed=times)
    clock = clock.after(times)
    return replace(log, elapsed=times.clip(max=clock.now), clock=clock)


def query_times(
    table: Table, log: Log, training: TrainingLog, facts: Facts
) -> tuple[Any, np.ndarray | None]:
    """A query's times as given and as elapsed, each if there are such.

    Rows of ids and types have neither, and times that do not compare with the model's give only
    an order.
    """
    columns, clock = training.columns, training.clock
    is_bare = table.n_columns <= 2 + (training.types is not None)
    if clock is None or (
        is_bare and column_after_fit(table, columns, clock.column, "time") is None
    ):
        return None, None
    given = times_after_fit(table, log, columns, clock)
    if clock.origin is None or are_dates(given) != clock.has_dates:
        return given, None
    times = clock.elapsed(given)
    if facts.has_clock and not clock.has_dates and times.max() < -_FAR_BEFORE * facts.span:
        return given, None
    return given, times


def _starts_again(times: np.ndarray, log: Log, user_ids: np.ndarray, training: TrainingLog) -> bool:
    """Whether most known users' positions begin where their stored ones do, as a new file's do."""
    held = _held_events(log.users.distinct, user_ids, training)
    if held is None or not len(held.times):
        return False
    firsts, is_known = np.full(len(log.users.distinct), np.inf), held.pattern.row_counts() > 0
    np.minimum.at(firsts, log.users.codes, times)
    return bool(np.mean(firsts[is_known] <= held.times[held.pattern.indptr[:-1][is_known]]) > 0.5)


def _held_events(users: np.ndarray, user_ids: np.ndarray, training: TrainingLog) -> Events | None:
    if training.history is not None:
        # Visitors' ids need not be of the users' type.
        with suppress(ValueError):
            return training.history.take(locate(users, user_ids, "user"))
    return None


def _last_times(users: np.ndarray, user_ids: np.ndarray, training: TrainingLog) -> np.ndarray:
    """Of these users' stored events, or −inf."""
    held = _held_events(users, user_ids, training)
    return np.full(len(users), -np.inf) if held is None else held.last_times()


def as_latest_steps(
    times: np.ndarray | None, users: np.ndarray, last: np.ndarray, facts: Facts
) -> np.ndarray:
    """Times for rows that have only an order, or not even that. `last` is by user, or −inf."""
    steps = np.ones(len(users), int)
    if times is not None:
        keys = users.astype(np.int64) << 32 | np.unique(times, return_inverse=True)[1]
        distinct, places = np.unique(keys, return_inverse=True)
        # Each row's rank among its user's distinct times.
        steps += places - distinct.searchsorted(keys >> 32 << 32)
    if facts.has_clock:
        return np.maximum(last, facts.now)[users] + steps * (_MOMENT * facts.span)
    # Without a clock, the span is a hundred steps.
    return np.where(last > -np.inf, last, 0)[users] + steps * (facts.span / 100)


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
