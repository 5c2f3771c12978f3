"""The two layouts of a log on the workers: blocks of whole users, and blocks of whole items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import Future, wait

from ..._data.coding import Coding
from ..._data.events import Events, Rows
from ..._data.pairs import Pairs, arrange, collect
from ..._solvers.objective import Observations
from ..._utils.threads import Threads
from .reading import FrameSummary, Part
from .tasks import Cluster, addressed, exchange, lazy


@dataclass(frozen=True)
class DaskBlocks:
    """`Blocks` in which future b holds a matrix's rows from cuts[b] up to cuts[b + 1]."""

    cluster: Cluster
    cuts: np.ndarray
    futures: list[Future]

    def rows(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.cuts.tolist())]

    def total(self, function: Callable[[Any], Any], add: Callable[[list[Any]], Any] = sum) -> Any:
        return self.cluster.reduce(add, self._apply(function)).result()

    def by_row(self, function: Callable[[Any], np.ndarray]) -> np.ndarray:
        return np.concatenate(self.each(function), axis=-1)

    def map(self, function: Callable[[Any, slice], Any]) -> "DaskBlocks":
        return replace(self, futures=self._apply(function, self.rows()))

    def of_users(self, users: np.ndarray, function: Callable[[Any, np.ndarray], Any]) -> list[Any]:
        parts = np.split(users, users.searchsorted(self.cuts[1:-1]))
        own = [part - start for part, start in zip(parts, self.cuts, strict=False)]
        return self.cluster.gather(self._apply(function, own))

    # What `Observations` has beside the methods of `Blocks`.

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
class Layout:
    """How a log's rows become the numbers that are shuffled, and those a block of users."""

    n_items: int
    has_values: bool
    coding: Coding

    def columns(self, part: Part) -> dict[str, np.ndarray]:
        """Those beside the user and the item."""
        log = self.coding.coded(part.log, part.times, part.types)
        return {name: getattr(log, name) for name in self._dtypes()}

    def _dtypes(self) -> dict[str, type]:
        """By the field of `Log`."""
        coding, has_times = self.coding, self.coding.clock is not None
        used = {
            "values": self.has_values,
            "weights": has_times and not coding.keeps_events,
            "elapsed": has_times and coding.keeps_events,
            "types": coding.types is not None,
        }
        return {name: np.int8 if name == "types" else np.float64 for name in used if used[name]}

    def blocks(self, parts: list[Delayed], cuts: np.ndarray) -> list[Delayed]:
        """From `addressed` rows with those columns. All of a user's rows meet in one block."""
        frames = exchange(parts, cuts, **self._dtypes())
        return [
            lazy(self.user_block, rows, *ends)
            for rows, ends in zip(frames, pairwise(cuts.tolist()), strict=True)
        ]

    def user_block(self, frame: pd.DataFrame, start: int, stop: int) -> Pairs | Events:
        names = "values", "weights", "elapsed", "types"
        others: list[Any] = [np.array(frame[name]) if name in frame else None for name in names]
        rows = Rows(_positions(frame, "user", start), _positions(frame, "item", 0), *others)
        shape = stop - start, self.n_items
        if self.coding.keeps_events:
            return Events.of(rows, shape)
        return collect(*rows[:4], shape, Threads(1))


def user_blocks(
    cluster: Cluster, parts: list[Future], summary: Future, cuts: np.ndarray, layout: Layout
) -> DaskBlocks:
    shared = cluster.put((cuts, layout))
    rows = [lazy(_to_users, part, summary, shared) for part in parts]
    return DaskBlocks(cluster, cuts, cluster.compute(layout.blocks(rows, cuts)))


def item_blocks(by_user: DaskBlocks) -> DaskBlocks:
    """The transpose of blocks of `Observations`, once it is in place."""
    cluster = by_user.cluster
    cuts = cluster.cuts(by_user.total(lambda observations: observations.pattern.column_counts()))
    # Where every target is 1, the two are one array, which is then sent once.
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
    return DaskBlocks(cluster, cuts, futures)


def _to_users(part: Part, summary: FrameSummary, shared: tuple[np.ndarray, Layout]) -> pd.DataFrame:
    log, (cuts, layout) = part.log, shared
    columns = {
        "user": log.users.positions_in(summary.users.ids, "user"),
        "item": log.items.positions_in(summary.items.ids, "item"),
    }
    if min(positions.min() for positions in columns.values()) < 0:
        raise RuntimeError(
            "A partition of the frame had other ids when it was read again. Fit on files that do "
            "not change meanwhile."
        )
    return addressed(cuts, "user", **columns, **layout.columns(part))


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
