"""What the users of the same items have."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..._solvers.cooccurrence import Baskets, Neighbors
from ..._solvers.neighbors import (
    diagonal,
    scale_columns,
    top_product,
    transposed,
    with_data,
)
from ..._utils.state import State
from .history import History, normalize_rows
from .signal import Settings, Signal
from .terms import Paths, Term

N_NEAREST = 100
# The nearest users are looked for among so many in all, and so many of each item's. The cost of
# a list then has a bound, however many users there are.
MAX_USERS, USERS_PER_ITEM = 100_000, 300


@dataclass(frozen=True)
class Together(Signal):
    # Its few large values would otherwise outweigh everything.
    prior = 0.15

    # Those of ItemKNN.
    similarities: sparse.csr_array
    # 1 / √(the number of users of each item, plus 1).
    rarity: np.ndarray
    # Items × users: rarity / √(the user's number of items), for the users with fewest items.
    users: sparse.csr_array
    # Users × items, all ones.
    likes: sparse.csr_array

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        pattern, threads = history.pairs.pattern, history.threads
        similarities = Neighbors(settings.n_neighbors, 0.5, 0.5).count(
            Baskets.of_users(pattern, 0.5), pattern.column_counts(), threads
        )
        if pattern.n_rows > MAX_USERS:
            pattern = pattern.take(np.arange(MAX_USERS) * pattern.n_rows // MAX_USERS)[0]
        likes = pattern.matrix(np.ones(len(pattern.indices), np.float32))
        rarity, scales = history.popularity**-0.5, pattern.row_counts().clip(1) ** -0.5
        users = top_product(
            diagonal(rarity), transposed(likes, threads), USERS_PER_ITEM, threads, scales=scales
        )
        return cls(similarities, rarity, users, likes)

    @cached_property
    def _squares(self) -> sparse.csr_array:
        return with_data(self.similarities, self.similarities.data**2)

    def terms(self, history: History) -> list[Term]:
        query, threads = history.query("all"), history.threads
        nearest = top_product(query, self.users, N_NEAREST, threads)
        nearest.data **= 2
        return [
            Paths(query, self.similarities),
            Paths(query, self._squares),
            Paths(scale_columns(query, self.rarity), self.similarities),
            Paths.two_hops(query, self.similarities, threads),
            Paths(normalize_rows(nearest), self.likes, (query, self.users)),
        ]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        users = state.sparse("users", n_items, None)
        likes = state.sparse("likes", users.shape[1], n_items)
        similarities = state.sparse("similarities", n_items, n_items)
        return cls(similarities, state.array("rarity", n_items), users, likes)
