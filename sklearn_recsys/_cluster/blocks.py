"""The two layouts of a log on the workers: blocks of whole users, and blocks of whole items."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from distributed import Future

from .._pairs import Pairs, arrange, collect
from .._recency import decay
from .._solvers.objective import Terms
from .._threads import Threads
from .reading import Census, Part
from .tasks import Cluster, addressed, exchange, lazy


@dataclass(frozen=True)
class Blocks:
    """Future b holds the rows from cuts[b] up to cuts[b + 1] of a matrix, and all its columns."""

    cuts: np.ndarray
    futures: list[Future]

    def rows(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.cuts.tolist())]


def user_blocks(
    cluster: Cluster,
    parts: list[Future],
    census: Future,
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
    frames = exchange([lazy(_to_users, part, census, shared) for part in parts], cuts, **floats)
    tasks = [
        lazy(user_pairs, rows, *ends, n_items)
        for rows, ends in zip(frames, pairwise(cuts.tolist()), strict=True)
    ]
    return Blocks(cuts, cluster.compute(tasks))


def item_blocks(cluster: Cluster, by_user: Blocks, cuts: np.ndarray, with_pulls: bool) -> Blocks:
    """The transpose of blocks of `Terms`. Without pulls, every target is 1."""
    floats = dict.fromkeys(["weight", "pull"] if with_pulls else ["weight"], np.float32)
    shared, n_users = cluster.put(cuts), int(by_user.cuts[-1])
    parts = [
        lazy(_to_items, terms, rows.start, shared, with_pulls)
        for terms, rows in zip(by_user.futures, by_user.rows(), strict=True)
    ]
    tasks = [
        lazy(_item_terms, rows, *ends, n_users)
        for rows, ends in zip(exchange(parts, cuts, **floats), pairwise(cuts.tolist()), strict=True)
    ]
    return Blocks(cuts, cluster.compute(tasks))


def total(cluster: Cluster, function: Callable[..., Any], blocks: Blocks, *shared: Any) -> Any:
    """The sum of function(block, *shared) over the blocks."""
    return cluster.reduce(sum, cluster.each(function, blocks.futures, *shared)).result()


def by_row(cluster: Cluster, function: Callable[..., Any], blocks: Blocks) -> np.ndarray:
    """function(block), whose last axis runs over the block's rows, for all the rows."""
    return np.concatenate(cluster.gather(cluster.map(function, blocks.futures)), axis=-1)


def user_pairs(rows: pd.DataFrame, start: int, stop: int, n_items: int) -> Pairs:
    users, items = _positions(rows, "user", start), _positions(rows, "item", 0)
    values, weights = (np.array(rows[c]) if c in rows else None for c in ("value", "weight"))
    return collect(users, items, values, weights, (stop - start, n_items), Threads(1))


def _to_users(part: Part, census: Census, shared: tuple[np.ndarray, Any]) -> pd.DataFrame:
    log, (cuts, half_life) = part.log, shared
    columns = {
        "user": log.users.positions_in(census.users.ids, "user"),
        "item": log.items.positions_in(census.items.ids, "item"),
    }
    if min(positions.min() for positions in columns.values()) < 0:
        raise RuntimeError(
            "A partition of the frame had other ids when it was read again. Fit on files that do "
            "not change meanwhile."
        )
    if log.values is not None:
        columns["value"] = log.values
    if part.times is not None and census.latest is not None:
        columns["weight"] = decay(part.times, census.latest, half_life)
    return addressed(cuts, "user", **columns)


def _to_items(terms: Terms, start: int, cuts: np.ndarray, with_pulls: bool) -> pd.DataFrame:
    pattern, pulls = terms.pattern, {"pull": terms.pulls} if with_pulls else {}
    users = pattern.rows() + np.int32(start)
    return addressed(cuts, "item", user=users, item=pattern.indices, weight=terms.weights, **pulls)


def _item_terms(rows: pd.DataFrame, start: int, stop: int, n_users: int) -> Terms:
    items, users = _positions(rows, "item", start), _positions(rows, "user", 0)
    shape = stop - start, n_users
    pattern, order = arrange(items, users, np.arange(len(rows)), shape, Threads(1))
    weights = rows["weight"].to_numpy()[order]
    return Terms(pattern, weights, rows["pull"].to_numpy()[order] if "pull" in rows else weights)


def _positions(rows: pd.DataFrame, column: str, start: int) -> np.ndarray:
    return rows[column].to_numpy() - np.int32(start)
