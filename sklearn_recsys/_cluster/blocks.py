"""The two layouts of a log on the workers: blocks of whole users, and blocks of whole items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from distributed import Future, wait

from .._data.pairs import Pairs, arrange, collect
from .._data.recency import decay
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

    # As in `Pairs`, which is one block.

    def total(self, function: Callable[[Any], Any]) -> Any:
        return self.cluster.reduce(sum, self._apply(function)).result()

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


def user_blocks(
    cluster: Cluster,
    parts: list[Future],
    summary: Future,
    cuts: np.ndarray,
    n_items: int,
    valued: bool,
    half_life: Any,
) -> Blocks:
    """Blocks of `Pairs`. All the repeats of a pair meet in one."""
    floats = {"value": np.float64} if valued else {}
    if half_life is not None:
        floats["weight"] = np.float64
    shared = cluster.put((cuts, half_life))
    frames = exchange([lazy(_to_users, part, summary, shared) for part in parts], cuts, **floats)
    tasks = [
        lazy(user_pairs, rows, *ends, n_items)
        for rows, ends in zip(frames, pairwise(cuts.tolist()), strict=True)
    ]
    return Blocks(cluster, cuts, cluster.compute(tasks))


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


def user_pairs(rows: pd.DataFrame, start: int, stop: int, n_items: int) -> Pairs:
    users, items = _positions(rows, "user", start), _positions(rows, "item", 0)
    values, weights = (np.array(rows[c]) if c in rows else None for c in ("value", "weight"))
    return collect(users, items, values, weights, (stop - start, n_items), Threads(1))


def _to_users(part: Part, summary: LogSummary, shared: tuple[np.ndarray, Any]) -> pd.DataFrame:
    log, (cuts, half_life) = part.log, shared
    columns = {
        "user": log.users.positions_in(summary.users.ids, "user"),
        "item": log.items.positions_in(summary.items.ids, "item"),
    }
    if min(positions.min() for positions in columns.values()) < 0:
        raise RuntimeError(
            "A partition of the frame had other ids when it was read again. Fit on files that do "
            "not change meanwhile."
        )
    if log.values is not None:
        columns["value"] = log.values
    if part.times is not None and summary.latest is not None:
        columns["weight"] = decay(part.times, summary.latest, half_life)
    return addressed(cuts, "user", **columns)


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
