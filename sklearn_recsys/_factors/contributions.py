"""A factor model's scores, split among the users' own items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._data.features import dense
from .._data.pairs import Pairs, Pattern
from .._kernels.reasons import strongest_dots
from .._lists.vectors import pair_dots
from .._solvers.exact import Regressions
from .._utils.threads import Threads, row_spans
from .._utils.typing import Matrix


@dataclass(frozen=True)
class Explained:
    """The users whose scores are to be split."""

    history: Pairs
    # Where they are among the model's users, or None if their histories were given.
    positions: np.ndarray | None
    vectors: Matrix
    offsets: np.ndarray


@dataclass(frozen=True)
class Contributions:
    """Entry j of `own` adds scales[j] · design[design_rows[j]] · reach to an item's score.

    The *reach* is a vector for a user and an item: usually the item's, through the inverse of the
    matrix of the user's regression.
    """

    # Users × items.
    own: Pattern
    scales: np.ndarray
    design: Matrix
    design_rows: np.ndarray
    # The reach of some pairs: items[bounds[r]:bounds[r + 1]] are those of user r.
    reach: Callable[[np.ndarray, np.ndarray], Matrix]
    # For each user, what the baseline gains beside the model's offsets: priors · reach + shifts.
    priors: np.ndarray | float = 0.0
    shifts: np.ndarray | float = 0.0

    @classmethod
    def of(
        cls, own: Pattern, regressions: Regressions, item_vectors: np.ndarray, threads: Threads
    ) -> "Contributions":
        """For user vectors that solve these regressions, whose entries are those of `own`."""
        reach = partial(regressions.through_inverses, item_vectors, threads=threads)
        design = np.ascontiguousarray(regressions.design), regressions.pattern.indices
        return cls(own, regressions.weighted_targets, *design, reach, regressions.extra)

    def of_one(self, item: int) -> tuple[np.ndarray, float]:
        """For one user, each entry's contribution to this item's score, and the baseline's gain."""
        reach = dense(self.reach(np.arange(2), np.array([item])))[0]
        gain = np.sum(self.priors * reach) + np.sum(self.shifts)
        return self.scales * (self.design[self.design_rows] @ reach), float(gain)

    def strongest(self, bounds: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        """For each pair, the own item with the largest contribution, or −1 if none is above 0."""
        reach, because = self.reach(bounds, items), np.full(len(items), -1, np.int32)
        scales, indptr = self.scales.astype(np.float64), self.own.indptr

        def search(rows: slice) -> None:
            ends = slice(rows.start, rows.stop + 1)
            pairs = slice(bounds[rows.start], bounds[rows.stop])
            own = indptr[ends], self.own.indices, scales, self.design, self.design_rows
            strongest_dots(bounds[ends] - pairs.start, reach[pairs], *own, because[pairs])

        if not sparse.issparse(reach):
            threads.map(search, row_spans(indptr))
            return because
        each, entries = self.own.take(np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)))
        pairs = each.rows()
        contributions = scales[entries] * pair_dots(
            reach, pairs, self.design, self.design_rows[entries]
        )
        best = np.zeros(len(items))
        np.maximum.at(best, pairs, contributions)
        wins = np.flatnonzero((contributions > 0) & (contributions == best[pairs]))
        firsts = wins[np.diff(pairs[wins], prepend=-1) > 0]
        because[pairs[firsts]] = each.indices[firsts]
        return because
