"""What the signals learn from: a survey, a whole log, an update, or a saved file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from ..._backend import Backend
from ..._data.blocks import Blocks
from ..._data.events import Events
from ..._data.ids import IndexUpdate
from ..._data.pairs import Pattern
from ..._data.store import Store
from ..._solvers.cooccurrence import Baskets, Neighbors
from ..._utils.threads import Threads
from ..._utils.typing import Matrix
from .facts import Facts
from .history import History

Sums = dict[str, np.ndarray]
Total = TypeVar("Total", bound=Mapping[str, Any])
# The baskets of a history, given which of its events are new in an update, or None in a fit.
BasketsOf = Callable[[History, np.ndarray | None], Baskets]


@dataclass(frozen=True)
class Survey:
    """What a signal may go by, to say whether it is possible and to choose its parameters."""

    # Some of the users, with the log's facts.
    sample: History
    n_users: int
    # Each item's number of users.
    popularity: np.ndarray
    has_repeats: bool
    has_features: bool
    # From the estimator's parameters. `k` is None for "auto".
    k: int | None
    n_neighbors: int
    seed: int
    # How long a list must last: the length of a hold-out that is later than all the other rows.
    horizon: float = 0.0

    @property
    def facts(self) -> Facts:
        return self.sample.facts

    @property
    def n_middles(self) -> int:
        """How many items two hops go on from. With times there are three such paths, not one."""
        return 40 if self.facts.has_times else 100


@dataclass(frozen=True)
class Training:
    """A log as the signals read it, on this machine or on a cluster."""

    blocks: Blocks[History]
    facts: Facts
    features: Matrix | None
    backend: Backend

    @classmethod
    def of(
        cls, events: Blocks[Events], facts: Facts, features: Matrix | None, backend: Backend
    ) -> Self:
        return cls(events.map(partial(_history, facts)), facts, features, backend)

    @property
    def threads(self) -> Threads:
        return self.backend.threads

    def total(self, function: Callable[[History], Total]) -> Total:
        """The sums of function(history) over the blocks."""
        return self.blocks.total(self._on_copy(function), _add)

    def by_user(self, function: Callable[[History], np.ndarray]) -> np.ndarray:
        """What function(history) gives for each user, along its last axis."""
        return self.blocks.by_row(self._on_copy(function))

    def map(self, function: Callable[[History], Any]) -> Any:
        """function(history) of each block, kept where the block is, for the back end's solvers."""
        on_copy = self._on_copy(function)
        return self.blocks.map(lambda history, _: on_copy(history))

    def count(
        self, neighbors: Neighbors, baskets: BasketsOf, n_users: np.ndarray
    ) -> sparse.csr_array:
        blocks = self.map(lambda history: baskets(history, None))
        return self.backend.count(neighbors, blocks, n_users)

    def sizes(self) -> np.ndarray:
        """Each user's number of likes."""
        return self.blocks.by_row(lambda history: history.pairs.row_counts())

    def likes(self, users: np.ndarray) -> Pattern:
        return Pattern.stack(self.blocks.of_users(users, lambda h, rows: h.pairs.take(rows)[0]))

    def with_events(self, users: np.ndarray, theirs: Events) -> Self:
        """The same log, in which these sorted users have other events."""
        return replace(self, blocks=self.blocks.map(partial(_with_events, users, theirs)))

    def _on_copy(self, function: Callable[[History], Any]) -> Callable[[History], Any]:
        """The function, on a copy of its history, so that the arrays it caches are then freed."""
        facts = self.facts
        return lambda history: function(history.fresh(facts))


def _history(facts: Facts, events: Events, rows: slice) -> History:
    return History.to_learn_from(events, facts)


def _add(parts: list[Sums]) -> Sums:
    return {name: reduce(add, (part[name] for part in parts)) for name in parts[0]}


def _with_events(users: np.ndarray, theirs: Events, history: History, rows: slice) -> History:
    order = np.arange(history.pairs.n_rows)
    is_here = (users >= rows.start) & (users < rows.start + len(order))
    order[users[is_here] - rows.start] = len(order) + np.flatnonzero(is_here)
    return History(Events.stack([history.events, theirs]).take(order), history.facts)


@dataclass(frozen=True)
class Change:
    """An update. The items have their new positions throughout."""

    users: IndexUpdate
    items: IndexUpdate
    # The histories of `users.touched`: without the new rows under the earlier facts, and with.
    before: History
    after: History
    # By event of `after`: whether `before` lacks it.
    is_new: np.ndarray
    # The whole log, if counting it afresh costs little beside the update.
    whole: Training | None
    features: Matrix | None
    threads: Threads


@dataclass(frozen=True)
class Removal:
    """Users and items that are forgotten."""

    # Under the earlier positions: which users and items stay, and the histories of those who lose
    # rows, before and after. A model that was fitted on a cluster has no histories.
    users: np.ndarray
    items: np.ndarray
    histories: list[History]
    # The rest is under the new positions. `whole` is as in `Change`.
    facts: Facts
    whole: Training | None
    features: Matrix | None
    threads: Threads


@dataclass(frozen=True)
class Saved:
    """What a signal that is being loaded may use of the rest of the model."""

    facts: Facts
    n_users: int
    history: Store | None
    features: Matrix | None
