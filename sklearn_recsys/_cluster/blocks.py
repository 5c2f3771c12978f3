"""The two layouts of a log on the workers: blocks of whole users, and blocks of whole items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import Future, wait

from .._data.clock import check_same_kind, elapsed
from .._data.event_types import EventTypes
from .._data.events import Events, Rows
from .._data.pairs import Pairs, arrange, collect
from .._data.recency import Recency, decay
from .._solvers.objective import Observations
from .._utils.threads import Threads
from .reading import LogSummary, Part
from .tasks import Cluster, addressed, exchange, lazy


@dataclass(frozen=True)
class Blocks:
    """Future b holds the rows from cuts[b] up to cuts[b + 1] of a matrix, and all its columns."""

    cluster: Cluster
    cuts: np.ndarray
    futures: list[Future]

    def rows(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.cuts.tolist())]

    def take(self, rows: np.ndarray, function: Callable[[Any, np.ndarray], Any]) -> list[Any]:
        """function(block, those of the sorted `rows` that it has, as it numbers them)."""
        parts = np.split(rows, rows.searchsorted(self.cuts[1:-1]))
        own = [part - start for part, start in zip(parts, self.cuts, strict=False)]
        return self.cluster.gather(self._apply(function, own))

    # As in `Pairs`, which is one block.

    def total(self, function: Callable[[Any], Any], add: Callable[[list[Any]], Any] = sum) -> Any:
        return self.cluster.reduce(add, self._apply(function)).result()

    def by_row(self, function: Callable[[Any], np.ndarray]) -> np.ndarray:
        return np.concatenate(self.each(function), axis=-1)

    def map(self, function: Callable[[Any, slice], Any]) -> "Blocks":
        return replace(self, futures=self._apply(function, self.rows()))

    # As in `Observations`.

    def each(self, function: Callable[[Any], Any]) -> list[Any]:
        return self.cluster.gather(self._apply(function))

    def loss_at_zero(self) -> float:
        return self.total(Observations.loss_at_zero)

    def _apply(self, function: Callable[..., Any], *columns: list[Any]) -> list[Future]:
        # Sent once, because it may hold an array as long as the catalogue.
        held = [self.cluster.put(function)] * len(self.futures)
        return self.cluster.map(_call, held, self.futures, *columns)


def _call(function: Callable[..., Any], *args: Any) -> Any:
    with Threads(1):
        return function(*args)


@dataclass(frozen=True)
class Coding:
    """How a log's rows become the numbers that are shuffled, and those a block of users."""

    n_items: int
    valued: bool = False
    recency: Recency | None = None
    # Whether blocks are `Events` and not `Pairs`. If so, the time that counts as 0, and the types.
    as_events: bool = False
    origin: np.ndarray | None = None
    types: EventTypes | None = None

    def columns(self, part: Part) -> dict[str, np.ndarray]:
        """Those beside the user and the item."""
        columns = {} if part.log.values is None else {"value": part.log.values}
        if part.times is not None and self.recency is not None:
            columns["weight"] = decay(part.times, self.recency.latest, self.recency.half_life)
        if part.times is not None and self.origin is not None:
            check_same_kind(part.times, self.origin)
            columns["time"] = elapsed(part.times, self.origin)
        if part.types is not None and self.types is not None:
            columns["type"] = self.types.codes(part.types)
        return columns

    def blocks(self, parts: list[Delayed], cuts: np.ndarray) -> list[Delayed]:
        """From `addressed` rows with those columns. All of a user's rows meet in one block."""
        used = {"value": self.valued, "weight": self.recency, "time": self.origin is not None}
        dtypes: dict[str, type] = {name: np.float64 for name in used if used[name]}
        frames = exchange(parts, cuts, **dtypes | ({"type": np.int8} if self.types else {}))
        return [
            lazy(self.user_block, rows, *ends)
            for rows, ends in zip(frames, pairwise(cuts.tolist()), strict=True)
        ]

    def user_block(self, frame: pd.DataFrame, start: int, stop: int) -> Pairs | Events:
        names = "value", "weight", "time", "type"
        others: list[Any] = [np.array(frame[name]) if name in frame else None for name in names]
        rows = Rows(_positions(frame, "user", start), _positions(frame, "item", 0), *others)
        shape = stop - start, self.n_items
        return Events.of(rows, shape) if self.as_events else collect(*rows[:4], shape, Threads(1))


def user_blocks(
    cluster: Cluster, parts: list[Future], summary: Future, cuts: np.ndarray, coding: Coding
) -> Blocks:
    shared = cluster.put((cuts, coding))
    rows = [lazy(_to_users, part, summary, shared) for part in parts]
    return Blocks(cluster, cuts, cluster.compute(coding.blocks(rows, cuts)))


def item_blocks(by_user: Blocks) -> Blocks:
    """The transpose of blocks of `Observations`, once it is in place."""
    cluster = by_user.cluster
    cuts = cluster.cuts(by_user.total(lambda observations: observations.pattern.column_counts()))
    # Otherwise every target is 1.
    with_targets = by_user.total(
        lambda observations: observations.weighted_targets is not observations.weights
    )
    floats = dict.fromkeys(
        ["weight", "weighted_target"] if with_targets else ["weight"], np.float32
    )
    shared, n_users = cluster.put(cuts), int(by_user.cuts[-1])
    parts = [
        lazy(_to_items, observations, rows.start, shared, with_targets)
        for observations, rows in zip(by_user.futures, by_user.rows(), strict=True)
    ]
    tasks = [
        lazy(_item_observations, rows, *ends, n_users)
        for rows, ends in zip(exchange(parts, cuts, **floats), pairwise(cuts.tolist()), strict=True)
    ]
    futures = cluster.compute(tasks)
    wait(futures)
    return Blocks(cluster, cuts, futures)


def _to_users(part: Part, summary: LogSummary, shared: tuple[np.ndarray, Coding]) -> pd.DataFrame:
    log, (cuts, coding) = part.log, shared
    columns = {
        "user": log.users.positions_in(summary.users.ids, "user"),
        "item": log.items.positions_in(summary.items.ids, "item"),
    }
    if min(positions.min() for positions in columns.values()) < 0:
        raise RuntimeError(
            "A partition of the frame had other ids when it was read again. Fit on files that do "
            "not change meanwhile."
        )
    return addressed(cuts, "user", **columns, **coding.columns(part))


def _to_items(
    observations: Observations, start: int, cuts: np.ndarray, with_targets: bool
) -> pd.DataFrame:
    targets = {"weighted_target": observations.weighted_targets} if with_targets else {}
    users, items = observations.pattern.rows() + np.int32(start), observations.pattern.indices
    return addressed(cuts, "item", user=users, item=items, weight=observations.weights, **targets)


def _item_observations(rows: pd.DataFrame, start: int, stop: int, n_users: int) -> Observations:
    items, users = _positions(rows, "item", start), _positions(rows, "user", 0)
    shape = stop - start, n_users
    pattern, order = arrange(items, users, np.arange(len(rows)), shape, Threads(1))
    weights = rows["weight"].to_numpy()[order]
    targets = rows["weighted_target"].to_numpy()[order] if "weighted_target" in rows else weights
    return Observations(pattern, weights, targets)


def _positions(rows: pd.DataFrame, column: str, start: int) -> np.ndarray:
    return rows[column].to_numpy() - np.int32(start)
