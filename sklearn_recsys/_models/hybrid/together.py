"""What the users of the same items have."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..._solvers.neighbors import item_similarities, top_product, transposed
from ..._utils.state import State
from .history import History, normalize_rows
from .signal import Settings, Signal
from .terms import N_MIDDLES, Paths, Term

# Similar users are looked for among this many of each item's, so a list's cost has a bound.
USERS_PER_ITEM = 300


@dataclass(frozen=True)
class Together(Signal):
    # Those of ItemKNN.
    similarities: sparse.csr_array
    # Items × users: 1 / √(the item's users · the user's items), for the users with fewest items.
    users: sparse.csr_array
    # Users × items, all ones.
    likes: sparse.csr_array

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        pattern, threads = history.pairs.pattern, history.threads
        similarities = item_similarities(pattern, settings.n_neighbors, 0.5, 0.5, threads)
        likes = pattern.matrix(np.ones(len(pattern.indices), np.float32))
        rarity = sparse.diags_array((history.popularity**-0.5).astype(np.float32), format="csr")
        scales = pattern.row_counts().clip(1) ** -0.5
        users = top_product(
            rarity, transposed(likes, threads), USERS_PER_ITEM, threads, scales=scales
        )
        return cls(similarities, users, likes)

    @cached_property
    def _squares(self) -> sparse.csr_array:
        matrix = self.similarities
        return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)

    def terms(self, history: History) -> list[Term]:
        query, threads = history.query("all"), history.threads
        nearest = top_product(query, self.users, N_MIDDLES, threads)
        nearest.data **= 2
        return [
            Paths(query, self.similarities),
            Paths(query, self._squares),
            Paths.two_hops(query, self.similarities, threads),
            Paths(normalize_rows(nearest), self.likes, (query, self.users)),
        ]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        users = state.sparse("users", n_items, None)
        likes = state.sparse("likes", users.shape[1], n_items)
        similarities = state.sparse("similarities", n_items, n_items)
        return cls(similarities, users, likes)
