"""A fit on this machine, where the log is one block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._data.clock import Moments
from .._data.coding import Coding, ExtraColumns, Summary
from .._data.event_types import TypeCounts, read_types
from .._data.events import Events, Rows
from .._data.log import read_log
from .._data.pairs import Pairs
from .._data.splitters import with_columns
from .._data.table import IdColumns, Table
from .._solvers import als
from .._solvers.cooccurrence import Baskets, Neighbors
from .._solvers.objective import Objective
from .._utils.progress import Progress
from .._utils.threads import Threads
from .._utils.typing import Column, Splitter, TableLike
from .protocol import Split


@dataclass(frozen=True)
class LocalBackend:
    threads: Threads

    def count(
        self, neighbors: Neighbors, baskets: Baskets, n_users: np.ndarray
    ) -> sparse.csr_array:
        return neighbors.count(baskets, n_users, self.threads)

    def alternate(self, objective: Objective, progress: Progress, **options: Any) -> None:
        als.alternate(objective, progress, self.threads, **options)


class LocalLog:
    """The arguments of `fit`. `time_col` is for `Summary.latest`."""

    y_col = None

    def __init__(
        self,
        X: TableLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        time_col: Column,
        threads: Threads,
    ) -> None:
        self.table, self.backend = Table(X), LocalBackend(threads)
        self._values, self._time_col = (y, sample_weight), time_col

    def summarize(self, ids: IdColumns, extra: ExtraColumns) -> Summary:
        table, self._columns = self.table, (ids, extra.time)
        if not table.n_rows:
            raise ValueError("X has 0 rows, and a model needs at least 1 interaction to fit.")
        log = read_log(table, (ids.user, ids.item), *self._values, self.backend.threads)
        table.check_ids(ids, log.users.distinct, log.items.distinct)
        types = None if extra.event is None else read_types(table, log, extra.event)
        times = None if extra.time is None else log.times(table, extra.time)
        self._read = log, times, types
        counts = None
        if types is not None:
            counts = TypeCounts(types.distinct, np.bincount(types.codes), log.count_values(types))
        known_times = table.plain_times(self._time_col) if times is None else times
        return Summary(
            log.users.distinct,
            log.items.distinct,
            table.n_rows,
            log.value_range(),
            extra,
            None if times is None else Moments.of(times),
            counts,
            None if known_times is None else np.fmax.reduce(known_times, keepdims=True),
        )

    def blocks(self, user_ids: np.ndarray, item_ids: np.ndarray, coding: Coding) -> Pairs | Events:
        log = coding.coded(*self._read)
        # This frees the rows before the fit, unless a splitter may ask for them.
        del self._read
        if coding.keeps_events:
            self._coded = log, user_ids, item_ids
        return log.block(user_ids, item_ids, self.backend.threads)

    def split(self, splitter: Splitter) -> Split:
        log, user_ids, item_ids = self._coded
        shape = len(user_ids), len(item_ids)
        rows = log.rows(user_ids, item_ids)
        return split_rows(splitter, self.table, *self._columns, rows, shape, log.kept)


def split_rows(
    splitter: Splitter,
    table: Table,
    ids: IdColumns,
    time_col: Column,
    rows: Rows,
    shape: tuple[int, int],
    kept: np.ndarray | None = None,
) -> Split:
    """The events on each side of the last split. `rows` are the table's rows that are `kept`."""
    splitter = with_columns(splitter, table, ids.user, ids.item, time_col)
    *_, last_split = table.split(splitter)
    masks = (np.isin(np.arange(table.n_rows), part) for part in last_split)
    train, test = (Events.of(rows.only(m if kept is None else m[kept]), shape) for m in masks)
    return train, test
