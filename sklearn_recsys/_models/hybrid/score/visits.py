"""Scores for visitors whose rows have items that the model has never met.

Such an item is numbered past the model's. It has its own features, and the biases of an item
without rows. It also moves the own features of the visitor's other items, which it makes older.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...._data.events import Events
from ...._data.pairs import Pattern
from ...._lists.filters import ItemFilter, ItemSets
from ...._lists.scorer import Reasons, Scorer
from ...._lists.top_n import Lists, select_candidates
from ...._lists.unmet import known_part
from ...._utils.threads import Threads, spans
from ..facts import Facts
from ..history import History, likes
from ..mixture import Mixture
from .scorer import BLOCK_USERS, HybridScorer
from .terms import ByPair


def known_events(events: Events, n_known: int) -> Events:
    events = events.only(events.pattern.indices < n_known)
    return replace(events, pattern=replace(events.pattern, n_columns=n_known))


class _Visit(History):
    """The known items of a history, with the own features that they have in the whole of it."""

    def __init__(self, whole: Events, facts: Facts) -> None:
        super().__init__(known_events(whole, facts.n_items), facts)
        self._whole = History(whole, facts)
        self._is_known = self._whole.pairs.indices < facts.n_items

    def own(self, values: ByPair) -> np.ndarray:
        return values(self._whole)[self._is_known]


@dataclass(frozen=True)
class _KnownItems(HybridScorer):
    whole: Events

    def history(self, rows: np.ndarray) -> History:
        return _Visit(self.whole.take(rows), self.mixture.facts)


@dataclass(frozen=True)
class VisitScorer(Scorer):
    """Scores the unmet items itself, and leaves the others, and the fallback, to `known`."""

    known: HybridScorer
    # Rows × their unmet items, and for those pairs each signal's part of the score.
    unmet: Pattern
    parts: np.ndarray

    @classmethod
    def of(cls, known: HybridScorer, given: Events) -> Self:
        """`known` scores the same rows without their unmet items."""
        whole, rows = likes(given), np.arange(len(known.users))
        blocks = [
            _unmet_parts(known.mixture, whole.take(rows[part]))
            for part in spans(len(rows), 8 * BLOCK_USERS)
        ]
        unmet, parts = Pattern.stack([b[0] for b in blocks]), np.vstack([b[1] for b in blocks])
        if (is_stranger := unmet.repeat_by_row(known.users < 0)).any():
            # The other items get the fallback's scores. Over the best of those, an unmet item
            # keeps the lead that it would have over the best by the biases.
            mixture = known.mixture
            column = list(mixture.signals).index(mixture.fallback.signal)
            parts[is_stranger, column] += mixture.fallback_lead
        return cls(rows, known.popularity, _KnownItems(**vars(known), whole=whole), unmet, parts)

    @property
    def n_items(self) -> int:
        return self.unmet.n_columns

    @property
    def signal_names(self) -> tuple[list[str], str]:
        return self.known.signal_names

    def block(self, rows: np.ndarray) -> np.ndarray:
        cells = np.repeat(rows, self.n_items), np.tile(np.arange(self.n_items), len(rows))
        return self.pairs(*cells, Threads(1)).reshape(len(rows), -1)

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        scores, is_known = np.zeros(len(rows)), items < self.known.n_items
        if is_known.any():
            scores[is_known] = self.known.predict(rows[is_known], items[is_known], threads)
        at = self.unmet.find(rows, items)
        scores[at >= 0] = self.parts[at[at >= 0]].sum(axis=1)
        return scores

    def reasons(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> Reasons:
        (because, signals), scores = np.full((2, len(rows)), -1), np.zeros(len(rows))
        (names, fallback), is_known = self.signal_names, items < self.known.n_items
        if (at := is_known & (self.known.users[rows] >= 0)).any():
            because[at], signals[at], scores[at] = self.known.reasons(rows[at], items[at], threads)
        at = is_known & ~at
        signals[at], scores[at] = names.index(fallback), self.popularity[items[at]]
        places = self.unmet.find(rows, items)
        at, own = places >= 0, self.known.mixture.plan.features[-1].signal
        because[at], signals[at] = items[at], names.index(own)
        scores[at] = self.parts[places[at]].sum(axis=1)
        return because, signals, scores

    def lists(self, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        if self.known.dislikes is not None:
            keep = keep.hiding(self.known.dislikes, self.users)
        return Scorer.lists(self, n, keep, threads)

    def _search(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        def score(queries: np.ndarray, items: np.ndarray) -> np.ndarray:
            scores = self.pairs(rows[queries], items, threads)
            is_foreign = (items >= n_known) & (self.unmet.find(rows[queries], items) < 0)
            return np.where(is_foreign, -np.inf, scores)

        shape, n_known = (len(rows), self.n_items), self.known.n_items
        lists = Lists.empty(len(rows), n, self.n_items, keep)
        if keep.candidates is not None:
            found = [select_candidates(score, shape, n, keep)]
        else:
            offered = replace(keep, candidates=ItemSets.of(self.unmet, rows))
            found = [
                self.known._search(rows, n, known_part(keep, n_known), threads),
                select_candidates(score, shape, n, offered),
            ]
        items, scores = np.hstack([f.items for f in found]), np.hstack([f.scores for f in found])
        best = np.arange(len(rows))[:, None], np.argsort(-scores, kind="stable")[:, :n]
        lists.put(best[0][:, 0], Lists(np.where(scores > -np.inf, items, -1)[best], scores[best]))
        return lists


def _unmet_parts(mixture: Mixture, events: Events) -> tuple[Pattern, np.ndarray]:
    plan, history = mixture.plan, History(events, mixture.facts)
    is_unmet = history.pairs.indices >= plan.n_items
    features = np.zeros((np.count_nonzero(is_unmet), len(plan.features)))
    features[:, plan.at_biases] = [bias.without_rows() for bias in plan.biases]
    features[:, plan.at_own] = np.array([term.values(history)[is_unmet] for term in plan.own]).T
    return history.pairs.only(is_unmet), mixture.by_signal(features, np.array(True))
