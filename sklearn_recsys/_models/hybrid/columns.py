"""Where a log's times and event types are, and how their values become those of `Events`."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._base import Purpose
from ..._data.clock import are_dates
from ..._data.coding import Coding, ExtraColumns, Summary, column_after_fit, times_after_fit
from ..._data.event_types import (
    EventTypes,
    TypeCounts,
    check_few_types,
    default_target,
    lacks_target,
    listed_types,
    met_target,
    read_types,
)
from ..._data.events import Events
from ..._data.ids import locate, union
from ..._data.interactions import TrainingLog
from ..._data.log import Log
from ..._data.roles import means_purchase
from ..._data.store import Store
from ..._data.table import AUTO, IdColumns, Table
from ..._utils.typing import Column, IdsLike
from .facts import Facts

# Numbers this many spans before the log, such as 1, 2, 3 beside Unix times, can only be an order.
_FAR_BEFORE = 10
# In a log of positions, a time of this many spans is no position. A span is a hundred steps there.
_FAR_STEPS = 1000
# As a share of the span: long enough to tell steps apart, and too short for anything to fade.
_MOMENT = 1e-7
# The first batches of a log may lack the target, until they have this many rows.
_ROWS_TO_TARGET = 10_000


def extra_columns(
    table: Table, ids: IdColumns, time_col: Column, event_col: Column, target: IdsLike | None
) -> ExtraColumns:
    taken = ids.user, ids.item
    event = table.event_key(event_col, taken)
    if event is None and target is not None:
        raise ValueError(
            f"target={target!r} needs event types, and event_col={event_col!r} gives none: X has "
            f"{table.listing()}. Set event_col to the column of each row's type."
        )
    # time_col="time" is only the usual name, so a table may lack it.
    time_col = AUTO if time_col == "time" and not table.has("time") else time_col
    return ExtraColumns(table.time_key(time_col, taken), event)


def coding_of(summary: Summary, event_col: Column, target: IdsLike | None) -> Coding:
    column, types = summary.columns.event, None
    if column is not None and summary.types is not None:
        types = _types_of(column, summary.types, event_col, target, summary.is_batch)
    return Coding(summary.clock(), None, types, keeps_events=True)


def _types_of(
    column: str | int, found: TypeCounts, event_col: Column, target: IdsLike | None, is_open: bool
) -> EventTypes:
    names, has_target = found.names, target is not None or event_col == AUTO
    is_early = is_open and found.n_rows.sum() < _ROWS_TO_TARGET
    if is_early and has_target and lacks_target(names, target):
        # Until it comes, the lists lead to any type.
        types = EventTypes.of(column, found, None)
        return replace(types, is_unvalued=found.n_valued == 0, is_open=True)
    if is_open:
        target = met_target(names, target) or target
    if target is None and event_col == AUTO:
        target = default_target(names, column)
    return replace(EventTypes.of(column, found, target), is_open=is_open)


def with_new_types(
    table: Table, log: Log, training: TrainingLog, event_col: Column, target: IdsLike | None
) -> TrainingLog | None:
    """For an update of a model that began with a batch. None if its types stay as they are."""
    types = training.types
    if types is None or not types.is_open or not len(log.users.codes):
        return None
    if (column := _type_column(table, log, training.columns, types)) is None:
        return None
    given = read_types(table, log, column)
    is_new = types.unmet(given.distinct)
    if not is_new.any():
        if lacks_target(types.names, target):
            # Only to refuse a log that has grown long without it.
            n_rows = np.array([training.store.row_counts().sum() + len(given.codes)])
            found = TypeCounts(types.names, n_rows, ~types.is_unvalued)
            _types_of(types.column, found, event_col, target, True)
        return None
    names = union(types.names, given.distinct[is_new], "event")
    check_few_types(names, f"X column {column!r}")
    old, new = locate(types.names, names, "event"), locate(given.distinct[is_new], names, "event")
    events = training.store.whole()
    events = replace(events, types=old.astype(np.int8)[events.types])
    found = TypeCounts(names, np.bincount(events.types, None, len(names)), np.zeros(len(names)))
    found.n_rows[new] = np.bincount(given.codes, None, len(is_new))[is_new]
    found.n_valued[old], found.n_valued[new] = ~types.is_unvalued, log.count_values(given)[is_new]
    types = _types_of(types.column, found, event_col, target, True)
    return replace(training, history=Store.of(events)).with_coding(types=types)


def check_no_types(table: Table, log: Log, event_col: Column) -> None:
    """For an update of a model that has no types, and so would take a view for a purchase."""
    if event_col == AUTO and (column := table.event_key(AUTO, log.columns)) is not None:
        names = read_types(table, log, column).distinct
        if not all(means_purchase(str(name)) for name in names):
            raise ValueError(
                f"X column {column!r} has the event types {listed_types(names)}, and the model was "
                "fitted without types. Fit again with them, or drop the column."
            )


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
        log = _typed(table, log, purpose, training.columns, training.types)
    if (clock := training.clock) is None:
        return log
    given: np.ndarray | None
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


def _typed(table: Table, log: Log, purpose: Purpose, columns: IdColumns, types: EventTypes) -> Log:
    """A query's rows that have no type take the commonest. An update's must have one."""
    fill = types.names[types.commonest] if purpose == "query" else None
    column = _type_column(table, log, columns, types)
    if column is None and fill is None:
        raise ValueError(
            f"The model was fitted with the event types in column {types.column!r}, which X "
            "lacks. Add it, so that each row says what the user did."
        )
    return types.typed(log, None if column is None else read_types(table, log, column, fill))


def _type_column(table: Table, log: Log, columns: IdColumns, types: EventTypes) -> Column:
    """Types under another name than in `fit` must not pass for no types."""
    column = column_after_fit(table, columns, types.column, "event")
    return table.event_key(AUTO, log.columns) if column is None else column


def query_times(
    table: Table, log: Log, training: TrainingLog, facts: Facts
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """A query's times as given and as elapsed, each if there are such.

    Rows of ids and types have neither, and times that do not compare with the model's give only
    an order.
    """
    columns, clock = training.columns, training.clock
    if clock is None:
        return None, None
    if column_after_fit(table, columns, clock.column, "time") is None:
        types = training.types
        has_types = types and _type_column(table, log, columns, types) is not None
        if table.n_columns <= 2 + bool(has_types):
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
        # A key has the user in its high half, and the rank of the time in its low half.
        keys = users.astype(np.int64) << 32 | np.unique(times, return_inverse=True)[1]
        distinct, places = np.unique(keys, return_inverse=True)
        # Each row's rank among its user's distinct times.
        steps += places - distinct.searchsorted(keys >> 32 << 32)
    if facts.has_clock:
        return np.maximum(last, facts.now)[users] + steps * (_MOMENT * facts.span)
    # Without a clock, the span is a hundred steps.
    return np.where(last > -np.inf, last, 0)[users] + steps * (facts.span / 100)
