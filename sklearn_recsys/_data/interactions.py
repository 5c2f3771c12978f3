"""What a model holds of its log, and a batch of new rows for it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._utils.state import INTEGERS, State
from .._utils.threads import Threads
from .blocks import Blocks, OneBlock
from .clock import Clock, are_dates
from .coding import Coding
from .event_types import EventTypes
from .events import Events
from .ids import IndexUpdate
from .pairs import Pairs, Pattern
from .store import Store
from .table import IdColumns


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
    coding: Coding = field(default_factory=Coding)
    # The last of the log's times, of shape (1,), if known. An evaluation reads it, to tell test
    # rows that the model was fitted on from later repeats of them.
    latest: np.ndarray | None = None
    # The column that a fit on a cluster read `y` from. Lists there read it too.
    y_col: Any = None

    @property
    def types(self) -> EventTypes | None:
        return self.coding.types

    @property
    def clock(self) -> Clock | None:
        """None unless the model reads times."""
        return self.coding.clock

    def with_coding(self, **changes: Any) -> "TrainingLog":
        return replace(self, coding=replace(self.coding, **changes))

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
        history: Blocks[Any],
        threads: Threads,
        coding: Coding | None = None,
    ) -> "TrainingLog":
        popularity = history.total(lambda block: block.distinct().column_counts(threads))
        store = Store.of(history) if isinstance(history, OneBlock) else None
        return cls(columns, popularity, store, coding or Coding())

    def state(self) -> dict[str, Any]:
        block = self.history and self.history.whole()
        return {
            "columns": self.columns.state(),
            "popularity": self.popularity,
            "history": block and block.state(),
            "coding": self.coding.state(),
            "latest": self.latest,
            "y_col": self.y_col,
        }

    @classmethod
    def from_state(cls, state: State, n_users: int, n_items: int) -> "TrainingLog":
        popularity = state.array("popularity", n_items, dtypes=INTEGERS)
        coding = Coding.from_state(state.part("coding"))
        block: Pairs | Events | None = None
        if state["history"] is not None and coding.keeps_events:
            n_types = len(coding.types.names) if coding.types else 1
            block = Events.from_state(state.part("history"), n_users, n_items, n_types)
        elif state["history"] is not None:
            block = Pairs.from_state(state.part("history"), n_users, n_items)
        if block is not None:
            counts = np.bincount(block.distinct().indices, minlength=n_items)
            state.require((counts == popularity).all(), "history", "does not match popularity")
        columns = IdColumns.from_state(state.part("columns"))
        store = None if block is None else Store.of(block)
        return cls(columns, popularity, store, coding, state["latest"], state["y_col"])
