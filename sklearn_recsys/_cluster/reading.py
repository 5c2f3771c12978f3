"""A frame's partitions, checked as `fit` checks a table, and the ids that are in them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import Future

from .._data.ids import encode
from .._data.log import Log, read_log
from .._data.table import Table
from .._utils.threads import Threads
from .tasks import Cluster, lazy, measured

_N_LAST_TIMES = 2000


@measured
@dataclass(frozen=True)
class Part:
    log: Log
    times: np.ndarray | None


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """The labels of the columns to read."""

    user: Hashable
    item: Hashable
    y: Hashable | None = None
    time: Hashable | None = None

    def partitions(self, frame: Any) -> list[Delayed]:
        labels = [label for label in vars(self).values() if label is not None]
        return frame[list(dict.fromkeys(labels))].to_delayed()

    def read(self, rows: pd.DataFrame, first_row: int = 0) -> Part:
        table, position = Table(rows, first_row), rows.columns.get_loc
        y = None if self.y is None else rows[self.y]
        log = read_log(table, (position(self.user), position(self.item)), y, None, Threads(1))
        return Part(log, None if self.time is None else table.times(position(self.time)))


@measured
@dataclass(frozen=True)
class Tally:
    """Sorted ids, and the number of rows of each."""

    ids: np.ndarray
    counts: np.ndarray

    @classmethod
    def merge(cls, tallies: list["Tally"], label: str) -> "Tally":
        # NumPy's common type for signed and unsigned integers would round them.
        dtype = None if len({tally.ids.dtype for tally in tallies}) == 1 else object
        ids = encode(np.concatenate([tally.ids for tally in tallies], dtype=dtype), label)
        counts = np.bincount(ids.codes, np.concatenate([tally.counts for tally in tallies]))
        return cls(ids.distinct, counts.astype(np.int64))


@measured
@dataclass(frozen=True)
class LogSummary:
    users: Tally
    items: Tally
    # The lowest and the highest y.
    low: float
    high: float
    # The last times, in order: enough to show whether the very last are strays.
    last_times: np.ndarray | None

    @property
    def latest(self) -> np.ndarray | None:
        return None if self.last_times is None else self.last_times[-1:]


def read_parts(cluster: Cluster, frame: Any, reader: PartitionReader) -> list[Future]:
    """A `Part` for each partition that has rows. The first bad row raises its error here."""
    partitions = reader.partitions(frame)
    attempts = cluster.compute([lazy(_attempt, rows, reader, 0) for rows in partitions])
    parts, first_row = [], 0
    for rows, part, size in zip(partitions, attempts, cluster.map(_size, attempts), strict=True):
        n_rows = size.result()
        if n_rows is None:
            # Only now is it known how many rows come before this partition.
            raise cluster.compute([lazy(_attempt, rows, reader, first_row)])[0].result()
        parts += [part] * bool(n_rows)
        first_row += n_rows
    if not parts:
        raise ValueError("frame has 0 rows, and a model needs at least 1 interaction to fit.")
    return parts


def summarize(cluster: Cluster, parts: list[Future], labels: tuple[str, str]) -> Future:
    def merge(summaries: list[LogSummary]) -> LogSummary:
        times = [summary.last_times for summary in summaries if summary.last_times is not None]
        return LogSummary(
            Tally.merge([summary.users for summary in summaries], labels[0]),
            Tally.merge([summary.items for summary in summaries], labels[1]),
            min(summary.low for summary in summaries),
            max(summary.high for summary in summaries),
            _last(np.concatenate(times)) if times else None,
        )

    return cluster.reduce(merge, cluster.map(_summary, parts))


def _attempt(rows: pd.DataFrame, reader: PartitionReader, first_row: int) -> Part | Exception:
    try:
        return reader.read(rows, first_row)
    except (TypeError, ValueError) as error:
        return error


def _size(part: Part | Exception) -> int | None:
    return None if isinstance(part, Exception) else len(part.log.users.codes)


def _summary(part: Part) -> LogSummary:
    log = part.log
    users, items = (Tally(ids.distinct, np.bincount(ids.codes)) for ids in (log.users, log.items))
    values = np.ones(1) if log.values is None else log.values
    times = None if part.times is None else _last(part.times)
    return LogSummary(users, items, float(values.min()), float(values.max()), times)


def _last(times: np.ndarray) -> np.ndarray:
    start = max(len(times) - _N_LAST_TIMES, 0)
    return np.sort(np.partition(times, start)[start:])
