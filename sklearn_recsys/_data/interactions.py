"""A log as the models see it: positions in place of ids."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.state import INTEGERS, State
from .._utils.threads import Threads
from .ids import locate
from .log import Log, Rows
from .pairs import Pairs
from .table import IdColumns, Table


@dataclass(frozen=True)
class Interactions:
    """The rows given to `fit` or to `recommend_from`."""

    user_ids: np.ndarray
    item_ids: np.ndarray
    # On a cluster, blocks that offer `Pairs.total`, `by_row` and `map` and nothing else.
    pairs: Pairs
    threads: Threads
    table: Table
    # Reads the table again, so that a model that needs only `pairs` does not hold the rows.
    read: Callable[[], Log]
    # The fitted model to start warm from.
    previous: Any = None

    def rows(self, time_col: str | int | None = None) -> Rows:
        """The rows as they were given, without those of weight 0 or of unknown items."""
        log = self.read()
        times = None if time_col is None else log.times(self.table, time_col)
        return log.rows(self.user_ids, self.item_ids, times)

    def carry_over(self, kind: str, old: np.ndarray, new: np.ndarray) -> None:
        """For a warm start, copy the rows of `old` whose ids are still here into `new`."""
        if old.shape[1] != new.shape[1]:
            raise ValueError(
                "warm_start=True needs vectors of the same length as in the previous fit. "
                "Set warm_start=False to change k or the features."
            )
        rows = locate(getattr(self, f"{kind}_ids"), getattr(self.previous, f"{kind}_ids_"), kind)
        new[rows >= 0] = old[rows[rows >= 0]]


@dataclass(frozen=True)
class TrainingLog:
    """What a fitted recommender holds of its log."""

    columns: IdColumns
    # The number of users that each item has.
    popularity: np.ndarray
    # None for a model that was fitted on a cluster.
    history: Pairs | None
    # The last of the log's times, if known. It serves only a warning, and is not stored.
    latest: np.generic | None = None

    @property
    def pairs(self) -> Pairs:
        if self.history is None:
            raise ValueError(
                "This call needs the users' histories, which a model fitted on a cluster does not "
                "hold. For lists, use recommend_from with a user's rows, or "
                "sklearn_recsys.distributed.recommend. recommend and ranking_scorer also work "
                "with exclude_seen=False. To add rows, fit again with warm_start=True."
            )
        return self.history

    @classmethod
    def of(
        cls, columns: IdColumns, pairs: Pairs, threads: Threads, times: np.ndarray | None = None
    ) -> "TrainingLog":
        popularity = pairs.total(lambda block: block.pattern.column_counts(threads))
        latest = None if times is None else np.fmax.reduce(times)
        return cls(columns, popularity, pairs if isinstance(pairs, Pairs) else None, latest)

    def state(self) -> dict[str, Any]:
        return {
            "columns": self.columns.state(),
            "popularity": self.popularity,
            "history": self.history and self.history.state(),
        }

    @classmethod
    def from_state(cls, state: State, n_users: int, n_items: int) -> "TrainingLog":
        popularity, history = state.array("popularity", n_items, dtypes=INTEGERS), None
        if state["history"] is not None:
            history = Pairs.from_state(state.part("history"), n_users, n_items)
            counts = np.bincount(history.pattern.indices, minlength=n_items)
            state.require((counts == popularity).all(), "history", "does not match popularity")
        return cls(IdColumns.from_state(state.part("columns")), popularity, history)
