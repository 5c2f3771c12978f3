"""Scores of the form offsets + user vector · item vector."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data.features import dense
from .._lists.filters import ItemFilter
from .._lists.scorer import Reasons, Scorer, runs
from .._lists.top_n import Lists
from .._lists.vectors import most_similar, pair_dots, pair_similarities, top_n
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix
from .contributions import Contributions
from .offsets import Offsets

# The users whose contributions are held at once.
_EXPLAINED = 2048


@dataclass(frozen=True)
class VectorScorer(Scorer):
    has_vectors = honours_cap = True

    # For each row.
    vectors: Matrix
    user_offsets: np.ndarray
    item_vectors: Matrix
    item_norms: np.ndarray
    offsets: Offsets
    # If set, items are ranked by this measure between the vectors, without the offsets.
    similarity: str | None
    # Splits the scores of some rows among their own items.
    contributions: Callable[[np.ndarray, Threads], Contributions]

    def block(self, rows: np.ndarray) -> np.ndarray:
        products = dense(self.vectors[rows].astype(np.float64) @ self.item_vectors.T)
        return products + (self.user_offsets[rows, None] + self.offsets.item)

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        pairs = self.vectors, rows, self.item_vectors, items
        if self.similarity is not None:
            return pair_similarities(*pairs, self.similarity, self.item_norms)
        return self.user_offsets[rows] + self.offsets.item[items] + pair_dots(*pairs)

    def top_n(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        users = self.vectors if len(rows) == len(self.users) else self.vectors[rows]
        items, norms = self.item_vectors, self.item_norms
        if self.similarity is not None:
            return most_similar(users, items, self.similarity, n, keep, threads, norms)
        user_offsets = self.user_offsets[rows]
        return top_n(users, items, self.offsets.item, n, keep, threads, user_offsets, norms)

    def reasons(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> Reasons:
        (distinct, bounds), because = runs(rows), []
        for part in spans(len(distinct), _EXPLAINED):
            ends, contributions = (
                bounds[part.start : part.stop + 1],
                self.contributions(distinct[part], threads),
            )
            because.append(
                contributions.strongest(ends - ends[0], items[ends[0] : ends[-1]], threads)
            )
        return np.concatenate(because), -1, self.pairs(rows, items, threads)

    def fallback(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.offsets.at(self.users[rows], items)

    def lists(self, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        lists = super().lists(n, keep, threads)
        if self.similarity == "euclidean":
            # Items are ranked by minus the distance, and listed with the distance.
            lists.scores[self.users >= 0] *= -1
        return lists

    def top_users(self, items: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        users = self.scoring_vectors()
        item_offsets = self.offsets.item[items]
        return top_n(
            self.item_vectors[items], users, self.user_offsets, n, keep, threads, item_offsets
        )

    def scoring_vectors(self) -> Matrix:
        """The rows' vectors, with the fallback's for those who take it."""
        unknown = self.users < 0
        if not unknown.any():
            return self.vectors
        fallback = np.asarray(self.offsets.new_user_vector, self.vectors.dtype)
        return np.where(unknown[:, None], fallback, self.vectors)
