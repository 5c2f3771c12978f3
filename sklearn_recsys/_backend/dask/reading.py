"""A frame's partitions, checked as `fit` checks a table, and the ids that are in them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import Future

from ..._data.clock import Moments
from ..._data.event_types import read_types
from ..._data.ids import Ids, encode
from ..._data.log import Log, read_log
from ..._data.table import Table
from ..._utils.threads import Threads
from .tasks import Cluster, lazy, measured

# The client gets so many of the last times, and a sample of about so many of all the times.
_N_LAST_TIMES, _N_TIMES = 2000, 100_000
# It chooses the columns by about so many whole rows.
_N_ROWS = 5000


@measured
@dataclass(frozen=True)
class Part:
    log: Log
    times: np.ndarray | None
    types: Ids | None


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """The labels of the columns to read."""

    user: Hashable
    item: Hashable
    y: Hashable | None = None
    time: Hashable | None = None
    event: Hashable | None = None

    def partitions(self, frame: Any) -> list[Delayed]:
        labels = [label for label in vars(self).values() if label is not None]
        return frame[list(dict.fromkeys(labels))].to_delayed()

    def read(self, rows: pd.DataFrame, first_row: int = 0) -> Part:
        table, position = Table(rows, first_row), rows.columns.get_loc
        y = None if self.y is None else rows[self.y]
        log = read_log(table, (position(self.user), position(self.item)), y, None, Threads(1))
        types = None if self.event is None else read_types(table, log, position(self.event))
        return Part(log, None if self.time is None else table.times(position(self.time)), types)


def time_label(X: pd.DataFrame, time_col: str | int) -> Hashable:
    if isinstance(time_col, str) and len(parts := Table(X).parts(time_col)) > 1:
        raise ValueError(
            f"The times are in the columns {parts}, and on a cluster they must be in one. Join "
            "them with dask.dataframe.to_datetime."
        )
    label = X.columns[Table(X).find(time_col, "time_col")]
    if X[label].dtype.kind not in "iufM":
        # Whether the day or the month is first shows only in a column as a whole.
        raise ValueError(
            f"time_col={time_col!r} holds {X[label].dtype}, and on a cluster it must hold "
            "numbers or datetimes. Convert it with dask.dataframe.to_datetime and a format."
        )
    return label


@measured
@dataclass(frozen=True)
class Tally:
    """Sorted ids, and the number of rows of each."""

    ids: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, ids: Ids) -> "Tally":
        return cls(ids.distinct, np.bincount(ids.codes))

    @classmethod
    def merge(cls, tallies: list["Tally"], column: Hashable) -> "Tally":
        label = f"X column {column!r}"
        # NumPy's common type for signed and unsigned integers would round them.
        dtype = None if len({tally.ids.dtype for tally in tallies}) == 1 else object
        ids = encode(np.concatenate([tally.ids for tally in tallies], dtype=dtype), label)
        counts = np.bincount(ids.codes, np.concatenate([tally.counts for tally in tallies]))
        return cls(ids.distinct, counts.astype(np.int64))


@measured
@dataclass(frozen=True)
class FrameSummary:
    users: Tally
    items: Tally
    types: Tally | None
    # The types again, counting only the rows whose y is not 0.
    valued: Tally | None
    # The lowest and the highest y.
    low: float
    high: float
    # The last times, in order, and those of every `step`-th row.
    last_times: np.ndarray | None
    times: np.ndarray | None
    step: int

    def moments(self) -> Moments | None:
        """Exact at the log's end, where the strays are."""
        if self.times is None or self.last_times is None:
            return None
        first = self.last_times[0]
        early = Moments.of(self.times[self.times <= first])
        late = Moments.of(self.last_times[self.last_times > first if len(early.times) else ...])
        return Moments(
            np.append(early.times, late.times), np.append(early.counts * self.step, late.counts)
        )


def some_rows(cluster: Cluster, frame: Any) -> pd.DataFrame:
    """Evenly spaced rows of the first partition that has any, as a filter may leave it none."""
    partitions = frame.to_delayed()
    for batch in (partitions[:1], partitions[1:]):
        for future in cluster.compute([lazy(_spaced_rows, rows) for rows in batch]):
            if len(rows := future.result()):
                return rows
    return frame._meta


def read_parts(cluster: Cluster, frame: Any, reader: PartitionReader) -> tuple[list[Future], int]:
    """A `Part` for each partition that has rows, and their total. A bad row raises its error."""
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
    return parts, first_row


def summarize(
    cluster: Cluster, parts: list[Future], n_rows: int, reader: PartitionReader
) -> Future:
    def merge(summaries: list[Any]) -> FrameSummary:
        has_types, has_times = reader.event is not None, reader.time is not None
        return FrameSummary(
            Tally.merge([one.users for one in summaries], reader.user),
            Tally.merge([one.items for one in summaries], reader.item),
            Tally.merge([one.types for one in summaries], reader.event) if has_types else None,
            Tally.merge([one.valued for one in summaries], reader.event) if has_types else None,
            min(one.low for one in summaries),
            max(one.high for one in summaries),
            _last(np.concatenate([one.last_times for one in summaries])) if has_times else None,
            np.concatenate([one.times for one in summaries]) if has_times else None,
            summaries[0].step,
        )

    return cluster.reduce(merge, cluster.each(_summary, parts, n_rows // _N_TIMES + 1))


def _spaced_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[:: len(rows) // _N_ROWS + 1]


def _attempt(rows: pd.DataFrame, reader: PartitionReader, first_row: int) -> Part | Exception:
    """An error is returned, so that the client can raise the first, with its row's number."""
    try:
        return reader.read(rows, first_row)
    except (TypeError, ValueError) as error:
        return error


def _size(part: Part | Exception) -> int | None:
    return None if isinstance(part, Exception) else len(part.log.users.codes)


def _summary(part: Part, step: int) -> FrameSummary:
    log, times = part.log, part.times
    values = np.ones(1) if log.values is None else log.values
    return FrameSummary(
        Tally.of(log.users),
        Tally.of(log.items),
        None if part.types is None else Tally.of(part.types),
        None if part.types is None else Tally(part.types.distinct, log.count_values(part.types)),
        float(values.min()),
        float(values.max()),
        None if times is None else _last(times),
        None if times is None else times[::step].copy(),
        step,
    )


def _last(times: np.ndarray) -> np.ndarray:
    start = max(len(times) - _N_LAST_TIMES, 0)
    return np.sort(np.partition(times, start)[start:])
