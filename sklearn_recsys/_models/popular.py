"""The baselines: what is popular, what is trending, and what each user has had before."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._backend import Interactions
from .._base import BaseRecommender, ForgetMixin, HalfLifeMixin, PartialFitMixin, Purpose, Query
from .._data.clock import Moments, Pace
from .._data.erasure import Erasure
from .._data.events import Events
from .._data.interactions import Batch
from .._data.log import Log
from .._data.pairs import MAX_HALVINGS, Pattern, collect
from .._data.store import Store
from .._data.table import Table
from .._evaluation.mixin import RankingMixin
from .._lists.filters import ItemFilter, ItemSets
from .._lists.scorer import Scorer
from .._lists.top_n import Lists, select_candidates
from .._utils.messages import Argument, Message, warn
from .._utils.params import check_flag
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, Duration


@dataclass(frozen=True)
class PopularityScorer(Scorer):
    """Each row's own items score above all others, which score their popularity."""

    own: Pattern
    own_scores: np.ndarray

    @classmethod
    def plain(cls, n_rows: int, popularity: np.ndarray) -> "PopularityScorer":
        """Every row takes the fallback."""
        nothing = Pattern(np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32), len(popularity))
        return cls(np.full(n_rows, -1), popularity, nothing, np.empty(0))

    def block(self, rows: np.ndarray) -> np.ndarray:
        scores = np.tile(self.popularity.astype(float), (len(rows), 1))
        own, entries = self.own.take(rows)
        scores[own.rows(), own.indices] = self.own_scores[entries]
        return scores

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        scores, entries = self.popularity[items].astype(float), self.own.find(rows, items)
        scores[entries >= 0] = self.own_scores[entries[entries >= 0]]
        return scores

    def top_n(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        # Only a user's own items and the n most popular can make the list.
        popular, own = self.popular_lists(len(rows), n, keep, threads).items, self.own.take(rows)[0]
        queries = np.concatenate([own.rows(), np.nonzero(popular >= 0)[0]], dtype=np.int32)
        items = np.concatenate([own.indices, popular[popular >= 0]])
        either = collect(queries, items, None, None, (len(rows), self.n_items), threads).pattern
        keep = replace(keep, candidates=ItemSets.of(either, np.arange(len(rows))))
        shape = len(rows), self.n_items
        return select_candidates(lambda at, i: self.pairs(rows[at], i, threads), shape, n, keep)


class MostPopular(RankingMixin, HalfLifeMixin, PartialFitMixin, ForgetMixin, BaseRecommender):
    """Rank items by their number of distinct users, whatever `y` is.

    With `half_life` it lists what is trending, and with `per_user` what to buy again. After
    `partial_fit` or `forget`, it is the model that a fit on the rows it then has would give.

    Parameters
    ----------
    half_life : float, str or timedelta, default=None
        A row counts half as much for each half-life between its time and the end of the log.
        Each user still counts once for an item, by their latest row. A duration such as "30D"
        for dates, or a number in the unit of a numeric time column.
    time_col : str or int, default="auto"
        The column of `X` that `half_life` reads. "auto" finds it by its name.
    per_user : bool, default=False
        Put each user's own items first, by their (faded) number of rows. The overall order breaks
        ties and fills the list. `recommend` and `score` then count repeats by default. Own items
        score 1, 2, 3 and so on above the most popular item, with the user's favourite highest.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.
    n_jobs : int, default=-1
        The number of threads; -1 is all cores.

    Attributes
    ----------
    user_ids_, item_ids_ : ndarray
        The ids, sorted.

    Examples
    --------
    >>> from sklearn_recsys import MostPopular
    >>> X = [("u1", "tea"), ("u2", "tea"), ("u2", "jam"), ("u3", "egg")]
    >>> MostPopular().fit(X).recommend("u3", n=2)
      user item  score  rank
    0   u3  tea    2.0     1
    1   u3  jam    1.0     2
    >>> MostPopular(per_user=True).fit(X).recommend("u3")["item"].tolist()
    ['egg', 'tea', 'jam']
    """

    _KEEPS_TIMES = True
    _per_user: bool
    # With a half-life, each item's faded number of users.
    _trend: np.ndarray | None
    # What the lists are ordered by.
    _overall: np.ndarray

    def __init__(
        self,
        *,
        half_life: Duration | None = None,
        time_col: Column = "auto",
        per_user: bool = False,
        user_col: Column = None,
        item_col: Column = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.half_life = half_life
        self.time_col = time_col
        self.per_user = per_user
        self.user_col = user_col
        self.item_col = item_col
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("per_user", self.per_user)

    def _prepare(self, table: Table, log: Log, purpose: Purpose) -> Log:
        if purpose == "update" and self._trend is not None and self._training.clock is None:
            raise ValueError(
                "This MostPopular holds no times, and its half_life needs them for an update. Fit "
                "it again on all the rows."
            )
        return super()._prepare(table, log, purpose)

    def _fit(self, data: Interactions) -> None:
        self._per_user = bool(self.per_user)
        self._set_trend(self._users_by_item(data.history) if self._training.clock else None)

    def _update(self, batch: Batch) -> None:
        trend = self._trend
        if trend is not None and (then := batch.earlier.clock):
            before, after = map(self._users_by_item, [batch.before, batch.after])
            trend = batch.items.grow(trend) * self._faded(then.now) + (after - before)
        self._set_trend(trend)

    def _forget(self, erasure: Erasure) -> None:
        trend, clock = self._trend, self._training.clock
        if trend is None or clock is None:
            self._set_trend(None if trend is None else trend[erasure.items])
            return
        events = self._training.store.whole()
        if events.times.max() < clock.now <= erasure.before.times.max(initial=-np.inf):
            # The log ends earlier without their rows.
            clock = replace(clock, pace=Pace.of(Moments.of(events.times)))
            events = events.until(clock.now)
            self._training = replace(self._training, history=Store.of(events))
            self._training = self._training.with_coding(clock=clock)
            self._set_trend(self._users_by_item(events))
            return
        before, after = map(self._users_by_item, [erasure.before, erasure.after])
        left = (trend - (before - after))[erasure.items]
        # Where little is left, the difference is mostly rounding.
        if (is_small := left < 0.01 * trend[erasure.items]).any():
            counted = self._users_by_item(events.only(is_small[events.pattern.indices]))
            left[is_small] = counted[is_small]
        self._set_trend(left)

    def _faded(self, times: np.ndarray | float) -> np.ndarray:
        """The share of its weight that a row of each time has left."""
        clock, half_life = self._training.clock, self._training.coding.half_life
        assert clock is not None
        assert half_life is not None
        return 0.5 ** ((clock.now - times) / half_life)

    def _users_by_item(self, events: Events) -> np.ndarray:
        """Each user counts once for an item, by their latest row."""
        pairs, places = events.index_pairs()
        latest = np.zeros(len(pairs.indices))
        np.maximum.at(latest, places, self._faded(events.times))
        return pairs.column_sums(latest).astype(float)

    def _set_trend(self, trend: np.ndarray | None) -> None:
        self._trend, self._overall = trend, self._training.popularity
        if trend is not None:
            # Items whose rows have all faded away are ordered by their numbers of users.
            self._overall = _rounded(np.maximum(trend, 0.5**MAX_HALVINGS * self._overall))

    @property
    def _scores_from_history(self) -> bool:
        return self._per_user

    def _lists_own_items(self) -> bool:
        return self._per_user

    def _scorer(self, query: Query) -> PopularityScorer:
        overall = self._overall
        if not self._per_user:
            return PopularityScorer.plain(len(query.users), overall)
        if query.exclude_seen:
            problem = "per_user=True puts users' own items first, and those are left out. Pass "
            warn(Message(problem, Argument("exclude_seen=False"), "."))
        history = self._histories(query).take(query.users)
        own, counts = history.pattern, history.weights
        if self._training.clock:
            own, counts = _log_faded_counts(history, self._training.coding.half_life)
        scores = overall.max() + _places(own, counts, overall)
        return PopularityScorer(query.users, overall, own, scores)

    def _audiences(self, items: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """As the lists, with the sides swapped: the most active users, after an item's own."""
        history = self._training.store.whole()
        pairs, counts = history.pattern, history.weights
        if isinstance(history, Events):
            pairs, places = history.index_pairs()
            counts = np.bincount(
                places, counts * self._faded(history.times).clip(0.5**MAX_HALVINGS)
            )
        activity = _rounded(pairs.row_sums(counts))
        if not self._per_user:
            return PopularityScorer.plain(len(items), activity).lists(n, keep, threads)
        by_item, counts = pairs.transpose(np.ascontiguousarray(counts), threads)
        own, entries = by_item.take(items)
        scores = activity.max() + _places(own, _rounded(counts[entries]), activity)
        return PopularityScorer(items, activity, own, scores).lists(n, keep, threads)

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"trend": self._trend, "per_user": self._per_user}

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._per_user, n_items = bool(state["per_user"]), len(self.item_ids_)
        self._set_trend(None if state["trend"] is None else state.array("trend", n_items))


def _log_faded_counts(history: Events, half_life: float | None) -> tuple[Pattern, np.ndarray]:
    """The pairs, and log₂ of their faded rows as of the user's last. So none fades to nothing."""
    pairs, places = history.index_pairs()
    ages = (history.pattern.repeat_by_row(history.last_times()) - history.times) / half_life
    least = np.full(len(pairs.indices), np.inf)
    np.minimum.at(least, places, ages)
    counts = np.bincount(places, history.weights * 0.5 ** (ages - least[places]))
    # Equal counts must tie, whether their rows came in one fit or in updates.
    return pairs, np.round(np.log2(counts) - least, 9)


def _rounded(values: np.ndarray) -> np.ndarray:
    """To 32 bits, so that equal counts tie whether their rows came in one fit or in updates."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2.0**32), exponents - 32)


def _places(pattern: Pattern, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Each entry's place in its row, from 1 for the last: by count, then overall, then by id.

    Faded counts can be as close as any two floats, so adding a share of the overall score to
    them could not break ties alone.
    """
    order = np.lexsort((-pattern.indices, overall[pattern.indices], counts, pattern.rows()))
    places = np.empty(len(order))
    places[order] = np.arange(1, len(order) + 1) - pattern.repeat_by_row(pattern.indptr[:-1])
    return places
