"""A log as the models see it: positions in place of ids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.state import INTEGERS, State
from .._utils.threads import Threads
from .clock import are_dates
from .event_types import EventTypes
from .events import Events
from .ids import IndexUpdate, locate
from .log import Log
from .pairs import Pairs, Pattern
from .store import Store
from .table import IdColumns, Table


@dataclass(frozen=True)
class Interactions:
    """The rows given to `fit`."""

    user_ids: np.ndarray
    item_ids: np.ndarray
    # On a cluster, blocks that offer `Pairs.total`, `by_row` and `map` and nothing else.
    pairs: Pairs
    threads: Threads
    table: Table
    # The fitted model to start warm from.
    previous: Any = None
    # Only for a model whose history is events: those, and the log that they were summed from.
    events: Events | None = None
    log: Log | None = None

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
class Batch:
    """The rows given to `partial_fit`."""

    users: IndexUpdate
    items: IndexUpdate
    # The touched users' histories, a row each, without and with the new rows: `Pairs` or `Events`.
    before: Any
    after: Any
    # What the model held until now, under the earlier positions.
    earlier: "TrainingLog"
    threads: Threads


@dataclass(frozen=True)
class TrainingLog:
    """What a fitted recommender holds of its log."""

    columns: IdColumns
    # The number of users that each item has.
    popularity: np.ndarray
    # None for a model that was fitted on a cluster.
    history: Store | None
    types: EventTypes | None = None
    # The last of the log's times, of shape (1,), if known. An evaluation reads it, to tell test
    # rows that the model was fitted on from later repeats of them.
    latest: np.ndarray | None = None
    # The column that a fit on a cluster read `y` from. Lists there read it too.
    y_col: Any = None

    def reaching(self, times: np.ndarray | None) -> "TrainingLog":
        """With `latest` moved on to the last of these times."""
        if times is None or not len(times):
            return self
        latest = np.fmax.reduce(times, keepdims=True)
        if self.latest is not None and are_dates(latest) == are_dates(self.latest):
            latest = np.fmax(latest, self.latest)
        return replace(self, latest=latest)

    @property
    def store(self) -> Store:
        if self.history is None:
            raise ValueError(
                "This call needs the users' histories, which a model fitted on a cluster does not "
                "hold. For lists, use recommend_from with a user's rows, or "
                "sklearn_recsys.distributed.recommend. For a factor model, recommend and "
                "ranking_scorer also work with exclude_seen=False. To add rows, fit again."
            )
        return self.history

    @property
    def seen(self) -> Pattern:
        """The pairs that `exclude_seen` leaves out. This may cost a pass over the history."""
        return self.seen_in(self.store.whole())

    def seen_in(self, block: Pairs | Events) -> Pattern:
        """With a target, a pair is seen only if it has a target event."""
        if isinstance(block, Events) and self.types is not None:
            block = block.only(self.types.is_target[block.types])
        return block.distinct()

    def seen_by(self, users: np.ndarray) -> tuple[Pattern, np.ndarray]:
        """A pattern with the seen items of these users, and the row of each in it."""
        if self.store.holds_pairs and self.store.is_one_block:
            return self.seen, users
        return self.seen_in(self.store.take(users)), np.arange(len(users))

    @classmethod
    def of(
        cls,
        columns: IdColumns,
        pairs: Pairs,
        threads: Threads,
        events: Events | None = None,
        types: EventTypes | None = None,
    ) -> "TrainingLog":
        popularity = pairs.total(lambda block: block.distinct().column_counts(threads))
        is_on_cluster = not isinstance(pairs, Pairs)
        history = None if is_on_cluster else Store.of(events or pairs)
        return cls(columns, popularity, history, types)

    def state(self) -> dict[str, Any]:
        block = self.history and self.history.whole()
        return {
            "columns": self.columns.state(),
            "popularity": self.popularity,
            "history": block.state() if isinstance(block, Pairs) else None,
            "event_history": block.state() if isinstance(block, Events) else None,
            "event_types": self.types and self.types.state(),
            "latest": self.latest,
            "y_col": self.y_col,
        }

    @classmethod
    def from_state(cls, state: State, n_users: int, n_items: int) -> "TrainingLog":
        popularity = state.array("popularity", n_items, dtypes=INTEGERS)
        types = state.get("event_types") and EventTypes.from_state(state.part("event_types"))
        block: Pairs | Events | None = None
        if state.get("event_history") is not None:
            n_types = len(types.names) if types else 1
            block = Events.from_state(state.part("event_history"), n_users, n_items, n_types)
        elif state["history"] is not None:
            block = Pairs.from_state(state.part("history"), n_users, n_items)
        if block is not None:
            counts = np.bincount(block.distinct().indices, minlength=n_items)
            state.require((counts == popularity).all(), "history", "does not match popularity")
        columns = IdColumns.from_state(state.part("columns"))
        return cls(
            columns,
            popularity,
            None if block is None else Store.of(block),
            types,
            state.get("latest"),
            state.get("y_col"),
        )
