"""A Dask frame as the log of a fit."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.coding import Coding, ExtraColumns, Summary
from ..._data.event_types import TypeCounts, check_few_types
from ..._data.events import Events
from ..._data.periods import period_starts
from ..._data.splitters import with_columns
from ..._data.table import IdColumns, Table
from ..._solvers.cooccurrence import Neighbors
from ..._solvers.objective import Objective
from ..._utils.progress import Progress
from ..._utils.threads import Threads
from ...model_selection import TimeSplit
from ..protocol import Split
from . import als, counts
from .blocks import DaskBlocks, Layout, user_blocks
from .reading import FrameSummary, PartitionReader, read_parts, some_rows, summarize, time_label
from .tasks import Cluster


@dataclass(frozen=True)
class DaskBackend:
    threads: Threads
    # Blocks that are no longer read once the factors are solved for.
    spent: list[DaskBlocks] = field(default_factory=list)

    def count(self, neighbors: Neighbors, baskets: Any, n_users: np.ndarray) -> sparse.csr_array:
        return counts.count(neighbors, baskets, n_users)

    def alternate(self, objective: Objective, progress: Progress, **options: Any) -> None:
        for blocks in self.spent:
            blocks.futures.clear()
        als.alternate(objective, progress, **options)


class DaskLog:
    def __init__(self, frame: Any, y: Hashable | None, cluster: Cluster, threads: Threads) -> None:
        self._frame, self.y_col, self._cluster = frame, y, cluster
        self._X = frame[[name for name in frame.columns if name != y]]
        self.table, self.backend = Table(some_rows(cluster, self._X)), DaskBackend(threads)

    def summarize(self, ids: IdColumns, extra: ExtraColumns) -> Summary:
        labels, table = self._X.columns, self.table
        time = None if extra.time is None else time_label(self._X._meta, extra.time)
        event = None if extra.event is None else labels[table.find(extra.event, "event_col")]
        reader = PartitionReader(labels[ids.user], labels[ids.item], self.y_col, time, event)
        self._parts, n_rows = read_parts(self._cluster, self._frame, reader)
        # The workers need the summary too, to turn ids into positions.
        self._summary = summarize(self._cluster, self._parts, n_rows, reader)
        found: FrameSummary = self._summary.result()
        table.check_ids(ids, found.users.ids, found.items.ids)
        types = None
        if found.types and found.valued:
            types = TypeCounts(found.types.ids, found.types.counts, found.valued.counts)
            check_few_types(found.types.ids, f"X column {extra.event!r}")
        self._cuts, self._moments = self._cluster.cuts(found.users.counts), found.moments()
        return Summary(
            found.users.ids,
            found.items.ids,
            0,  # this process holds no rows
            None if self.y_col is None else (found.low, found.high),
            extra,
            self._moments,
            types,
            self._moments and self._moments.times[-1:],
        )

    def blocks(self, user_ids: np.ndarray, item_ids: np.ndarray, coding: Coding) -> DaskBlocks:
        layout, self._clock = Layout(len(item_ids), self.y_col is not None, coding), coding.clock
        self._blocks = user_blocks(self._cluster, self._parts, self._summary, self._cuts, layout)
        # A worker drops a result once nothing refers to its future.
        del self._parts, self._summary
        self.backend.spent.append(self._blocks)
        return self._blocks

    def split(self, splitter: TimeSplit) -> Split:
        """By the model's times."""
        if not (self._clock and self._moments):
            raise ValueError("The frame has no times to split by. Set time_col.")
        column = self._clock.column
        splitter = with_columns(splitter, self.table, None, None, column)
        if self.table.time_key(splitter.time_col) != column:
            raise ValueError(
                f"holdout={splitter!r} splits by another column than the model's "
                f"{column!r}. On a cluster, give both the same time_col."
            )
        starts = period_starts(self._moments, splitter.n_splits, splitter.test_size)
        start = self._clock.elapsed(starts)[-1]
        train, test = (self._blocks.map(partial(_side, start, late)) for late in (False, True))
        self.backend.spent.extend([train, test])
        return train, test


def _side(start: float, is_late: bool, events: Events, rows: slice) -> Events:
    return events.only((events.times >= start) == is_late)
