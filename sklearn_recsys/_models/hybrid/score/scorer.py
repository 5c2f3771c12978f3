"""The hybrid's scores, lists and reasons, for blocks of users at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...._data.events import Events
from ...._data.pairs import Pattern
from ...._lists.filters import ItemFilter
from ...._lists.scorer import Reasons, Scorer, by_rows
from ...._lists.top_n import Lists
from ...._utils.threads import Threads, spans
from ..history import History
from ..mixture import Mixture
from .contributions import ScoreParts

BLOCK_USERS = 128
# A signal's lift is measured from the mean of this many of the user's best new items.
N_RIVALS = 20


@dataclass(frozen=True)
class HybridScorer(Scorer):
    # A row for each of `users`.
    events: Events
    mixture: Mixture
    exact: bool
    # Whether lists leave out all of a user's own items, whose features are then not needed.
    hides_own: bool
    # The pairs whose `y` sums to 0 or less, if there are any.
    dislikes: Pattern | None

    def lists(self, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        if self.dislikes is not None:
            keep = keep.hiding(self.dislikes, np.arange(len(self.users)))
        return Scorer.lists(self, n, keep, threads)

    def history(self, rows: np.ndarray) -> History:
        # A call for one user skips the copy.
        events = self.events if len(rows) == len(self.users) == 1 else self.events.take(rows)
        return History(events, self.mixture.facts)

    def block(self, rows: np.ndarray) -> np.ndarray:
        items = np.tile(np.arange(self.n_items, dtype=np.int32), len(rows))
        given = Pattern(np.arange(len(rows) + 1) * self.n_items, items, self.n_items)
        return self._scores(self.history(rows), given).reshape(len(rows), -1)

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        return self._for_pairs(self._scores, rows, items, threads)

    def top_n(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        lists, plan = Lists.empty(len(rows), n, self.n_items, keep), self.mixture.plan
        shortlist = plan.allows_shortlist and not self.exact

        def rank(part: slice) -> None:
            users = plan.users(self.history(rows[part]), with_own=not self.hides_own)
            n_best = lists.items.shape[1]
            found = plan.score(users, n_best=n_best, keep=keep[part], shortlist=shortlist)
            lists.items[part] = found.best_items
            lists.scores[part] = np.where(found.best_items >= 0, found.best[:, :, 0], -np.inf)
            lists.sort(part)

        if lists.items.size:
            threads.map(rank, spans(len(rows), BLOCK_USERS))
        return lists

    def by_signal(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        """Pairs × signals, which sum to `predict`."""
        names, known = list(self.mixture.signals), (self.users[rows] >= 0) & (items >= 0)
        parts = np.zeros((len(rows), len(names)))
        if known.any():
            parts[known] = self._for_pairs(self._parts, rows[known], items[known], threads)
        parts[~known, names.index(self.mixture.fallback.signal)] = self.fallback(
            rows[~known], items[~known]
        )
        return parts

    def contributions(self, row: int, item: int) -> tuple[np.ndarray, np.ndarray]:
        """A known user's own items, and signals × those: what each adds to one item's score."""
        history, plan = self.history(np.array([row])), self.mixture.plan
        users = plan.users(history)
        given = Pattern(np.array([0, 1]), np.array([item], np.int32), self.n_items)
        features = plan.score(users, given, with_features=True).given[:, 1:]
        groups = [list(self.mixture.signals).index(feature.signal) for feature in plan.features]
        parts = ScoreParts(plan, history, users, given, features, np.array(groups, np.int64))
        return history.pairs.indices, parts.of_all(len(self.mixture.signals))

    def reasons(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> Reasons:
        keys, copies = np.unique(rows.astype(np.int64) << 32 | items, return_inverse=True)
        found = self._for_pairs(self._reasons, keys >> 32, keys.astype(np.int32), threads)[copies]
        because, signals, scores = found.T
        return because.astype(np.int64), signals.astype(np.int64), scores

    @property
    def signal_names(self) -> tuple[list[str], str]:
        return list(self.mixture.signals), self.mixture.fallback.signal

    def _for_pairs(
        self,
        function: Callable[[History, Pattern], np.ndarray],
        rows: np.ndarray,
        items: np.ndarray,
        threads: Threads,
    ) -> np.ndarray:
        def of_block(distinct: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
            indptr = np.concatenate([[0], np.cumsum(counts)])
            given = Pattern(indptr, columns.astype(np.int32), self.n_items)
            return function(self.history(distinct), given)

        # A few pairs cost less than a list, so the work of each block in Python counts for more.
        size = min(max(len(self.users) // 64, BLOCK_USERS), 8 * BLOCK_USERS)
        return by_rows(of_block, rows, items, threads, size)

    def _scores(self, history: History, given: Pattern) -> np.ndarray:
        plan = self.mixture.plan
        return plan.score(plan.users(history), given).given[:, 0]

    def _parts(self, history: History, given: Pattern) -> np.ndarray:
        plan = self.mixture.plan
        features = plan.score(plan.users(history), given, with_features=True).given[:, 1:]
        return self.mixture.by_signal(features, _is_own(history, given))

    def _reasons(self, history: History, given: Pattern) -> np.ndarray:
        plan, n_users = self.mixture.plan, given.n_rows
        users, keep = plan.users(history), ItemFilter().hiding(history.pairs, np.arange(n_users))
        # The rivals only set a level, for which a shortlist is always near enough.
        found = plan.score(
            users, given, n_best=N_RIVALS, keep=keep, shortlist=True, with_features=True
        )
        n_rivals = (found.best_items >= 0).sum(axis=1, keepdims=True).clip(1)
        usual = self.mixture.by_signal(found.best[:, :, 1:].sum(axis=1) / n_rivals, np.array(False))
        features = found.given[:, 1:]
        lifts = self.mixture.by_signal(features, _is_own(history, given)) - usual[given.rows()]
        groups = np.zeros(len(plan.features), np.int64)
        because = ScoreParts(plan, history, users, given, features, groups).largest()
        return np.column_stack([because, lifts.argmax(axis=1), found.given[:, 0]])


def _is_own(history: History, given: Pattern) -> np.ndarray:
    return history.pairs.find(given.rows(), given.indices) >= 0
