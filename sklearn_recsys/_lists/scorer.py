"""The scores of some users, in every form that predictions and lists need."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from .._utils.threads import Threads, spans
from .filters import ItemFilter
from .placing import lists_under_rules
from .top_n import Lists, block_size, select_by_columns, select_candidates, select_top_n
from .vectors import top_n

# For each pair: the user's own item that adds most to its score, or −1; the signal that lifts it
# most, or −1; and the score.
Reasons = tuple[np.ndarray, np.ndarray | int, np.ndarray]


@dataclass(frozen=True)
class Scorer(ABC):
    """Only `block` must be provided. `pairs` and `top_n` may be replaced by faster equals.

    A *row* is a position in `users`. Several threads may call any method at once.
    """

    has_vectors: ClassVar[bool] = False
    # Whether `top_n` honours `keep.cap`. If not, it is never given one.
    honours_cap: ClassVar[bool] = False

    # The model's own numbers for the users. −1 is one who takes the fallback.
    users: np.ndarray
    # Each item's score for such a user.
    popularity: np.ndarray

    @abstractmethod
    def block(self, rows: np.ndarray) -> np.ndarray:
        """A new float array of these rows, whose users are known, × all items."""

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        """The scores of pairs whose users and items are known."""

        def score(distinct: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return self.block(distinct)[np.repeat(np.arange(len(distinct)), counts), columns]

        return by_rows(score, rows, items, threads, block_size(self.n_items))

    def top_n(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """The lists of known users. `keep` has a query for each of `rows`, and no candidates."""
        shape = len(rows), self.n_items
        return select_top_n(lambda part: self.block(rows[part]), shape, n, keep, threads)

    def fallback(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The scores of pairs whose user is unknown, or whose item is, which is item −1."""
        return np.where(items >= 0, self.popularity[items], 0.0)

    def reasons(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> Reasons:
        """For a model with `explain_lists`. The users and items are known, and `rows` is sorted."""
        raise NotImplementedError

    @property
    def signal_names(self) -> tuple[list[str], str] | None:
        """The signals that `reasons` gives positions in, and the fallback's, if there are any."""
        return None

    # Built on the above.

    @property
    def n_items(self) -> int:
        return len(self.popularity)

    def predict(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        known = (self.users[rows] >= 0) & (items >= 0)
        if known.all():
            return self.pairs(rows, items, threads)
        scores = np.empty(len(rows))
        scores[known] = self.pairs(rows[known], items[known], threads)
        scores[~known] = self.fallback(rows[~known], items[~known])
        return scores

    def lists(self, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """A list for every row, under all the rules."""
        search, shape = partial(self._search, threads=threads), (len(self.users), self.n_items)
        return lists_under_rules(search, shape, n, keep, self.honours_cap)

    def _search(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        if keep.candidates is not None:
            shape = len(rows), self.n_items
            return select_candidates(lambda q, i: self.predict(rows[q], i, threads), shape, n, keep)
        known = self.users[rows] >= 0
        best = self.top_n if self.honours_cap or not keep.cap else partial(Scorer.top_n, self)
        if known.all():
            return best(rows, n, keep, threads)
        lists = Lists.empty(len(known), n, self.n_items, keep)
        lists.put(~known, self.popular_lists(int((~known).sum()), n, keep[~known], threads))
        if known.any():
            lists.put(known, best(rows[known], n, keep[known], threads))
        return lists

    def popular_lists(self, n_queries: int, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """The fallback's lists, as a search of vectors that have no entries but an offset."""
        queries, items = np.empty((n_queries, 0)), np.empty((self.n_items, 0))
        return top_n(queries, items, np.asarray(self.popularity, float), n, keep, threads)

    def top_users(self, items: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """For each item, the rows that score it highest. `keep` chooses among the rows."""

        def score(rows: np.ndarray) -> np.ndarray:
            scores = self.predict(np.repeat(rows, len(items)), np.tile(items, len(rows)), threads)
            return scores.reshape(len(rows), -1).T

        return select_by_columns(score, (len(items), len(self.users)), n, keep)


def runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of sorted `rows`, and the bounds of each one's run."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[starts], np.append(starts, len(rows))


def by_rows(
    score: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    rows: np.ndarray,
    columns: np.ndarray,
    threads: Threads,
    size: int = 128,
) -> np.ndarray:
    """The entries (rows[j], columns[j]) of a matrix, for `size` distinct rows at a time.

    `score` takes those rows, how many columns each has, and the columns end to end.
    """
    order = np.argsort(rows, kind="stable")
    distinct, counts = np.unique(rows, return_counts=True)
    bounds = np.concatenate([[0], np.cumsum(counts)])

    def run(part: slice) -> np.ndarray:
        at = order[bounds[part.start] : bounds[part.stop]]
        return score(distinct[part], counts[part], columns[at])

    found = np.concatenate(threads.map(run, spans(len(distinct), size)) or [np.empty(0)])
    out = np.empty_like(found)
    out[order] = found
    return out
