"""The rows that signals learn from: a whole log, or an update."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._data.ids import IndexUpdate
from ..._data.pairs import Pattern
from ..._data.store import Store
from ..._solvers.als import alternate
from ..._solvers.cooccurrence import Baskets, Neighbors
from ..._solvers.objective import Objective, Observations
from ..._utils.progress import Progress
from ..._utils.threads import Threads
from ..._utils.typing import Matrix
from .history import History
from .settings import Settings

Sums = dict[str, np.ndarray]
# The baskets of a history, given which of its events are new in an update, or None in a fit.
BasketsOf = Callable[[History, np.ndarray | None], Baskets]


@dataclass(frozen=True)
class Training:
    """A log on this machine. A signal reaches it only through the methods, as on a cluster."""

    history: History
    features: Matrix | None
    threads: Threads

    @property
    def settings(self) -> Settings:
        return self.history.settings

    def total(self, function: Callable[[History], Sums]) -> Sums:
        """The sums of function(history) over blocks of whole users."""
        return function(self.history.fresh())

    def count(
        self, neighbors: Neighbors, baskets: BasketsOf, n_users: np.ndarray
    ) -> sparse.csr_array:
        return neighbors.count(baskets(self.history.fresh(), None), n_users, self.threads)

    def by_user(self, function: Callable[[History, Threads], np.ndarray]) -> np.ndarray:
        """What function(history, threads) gives for each user, along its first axis."""
        return function(self.history.fresh(), self.threads)

    def sizes(self) -> np.ndarray:
        """Each user's number of likes."""
        return self.history.pairs.row_counts()

    def likes(self, users: np.ndarray) -> Pattern:
        return self.history.pairs.take(users)[0]

    def observations(self, function: Callable[[History], Observations]) -> Observations:
        """For the objective of `alternate`."""
        return function(self.history.fresh())

    def alternate(self, objective: Objective, progress: Progress) -> None:
        alternate(objective, progress, self.threads)


@dataclass(frozen=True)
class Change:
    """An update. The items have their new positions throughout."""

    users: IndexUpdate
    items: IndexUpdate
    # The histories of `users.touched`: without the new rows under the earlier settings, and with.
    before: History
    after: History
    # By event of `after`: whether `before` lacks it.
    is_new: np.ndarray
    # The whole log, if counting it afresh costs little beside the update.
    whole: Training | None
    features: Matrix | None
    threads: Threads


@dataclass(frozen=True)
class Saved:
    """What a signal that is being loaded may use of the rest of the model."""

    settings: Settings
    n_users: int
    history: Store | None
    features: Matrix | None
