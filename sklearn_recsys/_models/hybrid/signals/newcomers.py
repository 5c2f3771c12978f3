"""What features say of the items that had no rows in fit, or came later: the *newcomers*."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ...._data.ids import IndexUpdate
from ...._solvers.blend import best_places
from ...._solvers.feature_ridge import LinearMap
from ...._solvers.neighbors import diagonal, top_product, transposed
from ...._solvers.wide_ridge import N_STEPS, WideRidge
from ...._utils.state import INTEGERS, State
from ...._utils.threads import Threads, spans
from ...._utils.typing import Matrix

# A newcomer borrows from so many of the known items with the nearest features.
N_LENDERS = 30
# So that the search does not grow with the square of the catalogue, it looks at so many items for
# each sparse feature, and at so many of the most popular items for dense ones.
ITEMS_PER_FEATURE, MAX_DENSE_LENDERS = 300, 20_000
# The regression is of the strongest lanes of the item vectors, and has this penalty.
N_LANES, PENALTY = 64, 2.0


@dataclass(frozen=True)
class Newcomers:
    # From an item's features to three things side by side: the direction of these lanes of its
    # vector of taste, those lanes themselves, and the log of its number of users.
    regression: LinearMap
    lanes: np.ndarray
    # The newcomers' sorted positions, and what the regression gives for each.
    items: np.ndarray
    outputs: np.ndarray
    # Newcomers × items: the squared cosines to their lenders, scaled to sum 1.
    loans: sparse.csr_array

    @classmethod
    def fit(
        cls, features: Matrix, n_users: np.ndarray, vectors: np.ndarray, threads: Threads
    ) -> Self:
        """`features` are unit rows. `vectors` may have no lanes. Newcomers have 0 `n_users`."""
        known, items = np.flatnonzero(n_users), np.flatnonzero(n_users == 0)
        strengths = np.einsum("ij,ij->j", vectors, vectors)
        lanes = np.argsort(-strengths, kind="stable")[: min(N_LANES, np.count_nonzero(strengths))]
        used = vectors[np.ix_(known, lanes)]
        targets = np.column_stack([unit_rows(used), used, np.log(n_users[known])])
        # Dense columns are more alike than words are, which slows the descent.
        n_steps = N_STEPS if sparse.issparse(features) else 2 * N_STEPS
        ridge = WideRidge(features[known])
        regression = LinearMap(*ridge.solve(targets, PENALTY, threads, n_steps))
        loans = _loans(features, items, n_users, threads)
        return cls(regression, lanes, items, regression(features[items]), loans)

    def updated(
        self, items: IndexUpdate, features: Matrix, n_users: np.ndarray, threads: Threads
    ) -> Self:
        """New items join. They, and touched newcomers, are described anew."""
        old, is_new = items.old[self.items], items.grow(np.zeros(len(items.old), bool), True)
        is_newcomer = is_new | (n_users == 0)
        is_newcomer[old] = True
        fresh = items.touched[is_newcomer[items.touched]]
        if not len(fresh):
            return self
        lenders = np.where(is_newcomer, 0, n_users)
        parts = self.loans.data, items.old[self.loans.indices], self.loans.indptr
        loans = [
            _loans(features, fresh, lenders, threads),
            sparse.csr_array(parts, (len(old), len(is_new))),
        ]
        # Of an item that is in both, this finds the fresh row.
        joined, rows = np.unique(np.append(fresh, old), return_index=True)
        outputs = np.vstack([self.regression(features[fresh]), self.outputs])
        return replace(
            self, items=joined, outputs=outputs[rows], loans=sparse.vstack(loans, "csr")[rows]
        )

    def only(self, stays: np.ndarray) -> Self:
        """Without the items that are not in this mask."""
        rows = np.flatnonzero(stays[self.items])
        items, loans = (stays.cumsum() - 1)[self.items[rows]], self.loans[rows][:, stays]
        return replace(self, items=items, outputs=self.outputs[rows], loans=loans)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"regression": self.regression.state()}

    @classmethod
    def from_state(cls, state: State, n_items: int, n_features: int) -> Self:
        lanes, items = (state.array(name, None, dtypes=INTEGERS) for name in ("lanes", "items"))
        gaps = np.diff(items, prepend=-1, append=n_items)
        state.require(gaps.min() > 0, "items", "has an unknown item, or is not in order")
        return cls(
            LinearMap.from_state(state.part("regression"), n_features, 2 * len(lanes) + 1),
            lanes,
            items,
            state.array("outputs", len(items), 2 * len(lanes) + 1),
            state.sparse("loans", len(items), n_items),
        )


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A row of 0 stays so."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def strongest_by_feature(
    features: sparse.csr_array, priorities: np.ndarray, n: int, threads: Threads
) -> sparse.csr_array:
    """Features × items, with the n items of each feature whose |value| · priority is largest."""
    by_feature = transposed(features, threads)
    ones = diagonal(np.ones(features.shape[1]))
    chosen = top_product(ones, abs(by_feature), n, threads, scales=priorities)
    return sparse.csr_array(by_feature * chosen.sign())


def _loans(
    features: Matrix, items: np.ndarray, n_users: np.ndarray, threads: Threads
) -> sparse.csr_array:
    if not len(items):
        return sparse.csr_array((0, len(n_users)), dtype=np.float32)
    if sparse.issparse(features):
        index = strongest_by_feature(features, np.log1p(n_users), ITEMS_PER_FEATURE, threads)
        return normalize(top_product(features[items], index, N_LENDERS, threads).power(2), "l1")
    n_lenders = min(MAX_DENSE_LENDERS, np.count_nonzero(n_users))
    lenders = np.argsort(-n_users, kind="stable")[:n_lenders]
    theirs, n = features[lenders].T, min(N_LENDERS, len(lenders))

    def nearest(part: slice) -> sparse.csr_array:
        cosines = features[items[part]] @ theirs
        # Ties go to the more popular item, on every CPU.
        best = best_places(cosines.astype(np.float32, copy=False), n)
        values = np.take_along_axis(cosines, best, axis=1).clip(0) ** 2
        parts = values.ravel(), lenders[best.ravel()], n * np.arange(len(best) + 1)
        return normalize(sparse.csr_array(parts, (len(best), len(n_users))), "l1")

    return sparse.vstack(threads.map(nearest, spans(len(items), 256)), "csr")
