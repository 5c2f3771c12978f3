"""The baselines: what is popular, what is trending, and what each user has had before."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base import BaseRecommender, Query
from .._data.interactions import Interactions
from .._data.pairs import Pattern, collect
from .._data.recency import Recency, check_half_life
from .._evaluation.mixin import RankingMixin
from .._lists.filters import ItemFilter, ItemSets
from .._lists.top_n import Lists
from .._utils.messages import Argument, Message, warn
from .._utils.params import check_flag
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, Duration


class MostPopular(RankingMixin, BaseRecommender):
    """Rank items by their number of distinct users, whatever `y` is.

    With `half_life` it lists what is trending, and with `per_user` what to buy again.

    Parameters
    ----------
    half_life : float, str or timedelta, default=None
        A row counts half as much for each half-life between its time and the latest time seen.
        Each user still counts once for an item, by their latest row. A duration such as "30D"
        for dates, or a number in the unit of a numeric time column.
    time_col : str or int, default="time"
        The column of `X` that `half_life` reads.
    per_user : bool, default=False
        Put each user's own items first, by their (faded) number of rows. The overall order breaks
        ties and fills the list. Own items show only with `exclude_seen=False`. Their scores
        count up in steps of 1 from the most popular item's.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default those named "user" and "item", or else the first two.
    n_jobs : int, default=-1
        The number of threads; -1 is all cores.

    Attributes
    ----------
    user_ids_, item_ids_ : ndarray
        The ids seen in `fit`, sorted.

    Examples
    --------
    >>> from sklearn_recsys import MostPopular
    >>> X = [("u1", "tea"), ("u2", "tea"), ("u2", "jam"), ("u3", "egg")]
    >>> MostPopular().fit(X).recommend("u3", n=2)
      user item  score  rank
    0   u3  tea    2.0     1
    1   u3  jam    1.0     2
    >>> MostPopular(per_user=True).fit(X).recommend("u3", exclude_seen=False)["item"].tolist()
    ['egg', 'tea', 'jam']
    """

    # Each item's faded number of users, if there is a half-life.
    _trend: np.ndarray | None
    # The score of each training pair, if `per_user`.
    _own: np.ndarray | None

    def __init__(
        self,
        *,
        half_life: Duration | None = None,
        time_col: str | int = "time",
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
        check_flag("per_user", self.per_user)
        if self.half_life is not None:
            check_half_life(self.half_life)

    def _fit(self, data: Interactions) -> None:
        pattern, counts = data.pairs.pattern, data.pairs.weights
        self._trend = self._own = None
        if self.half_life is not None:
            log, ids = data.read(), (data.user_ids, data.item_ids)
            unweighted = replace(log, values=None, weights=None)
            _, faded = Recency.fit(data.table, unweighted, self.half_life, self.time_col)
            rows, latest = faded.rows(*ids), np.zeros(len(counts))
            np.maximum.at(latest, pattern.find(rows.users, rows.items), np.asarray(rows.weights))
            self._trend = pattern.column_sums(latest)
            if self.per_user:
                counts = replace(log, values=rows.weights).pairs(*ids, data.threads).totals
        if self.per_user:
            overall = self._overall()
            self._own = overall.max() + _places(pattern, counts, overall)

    def _overall(self) -> np.ndarray:
        return self._training.popularity if self._trend is None else self._trend

    def _fallback_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.where(items >= 0, self._overall()[items], 0.0)

    def _scores_from_history(self) -> bool:
        return self._own is not None

    def _resolve(self, query: Query) -> Query:
        query = super()._resolve(query)
        # The fallback is listed without a score for each user and item.
        return Query(np.full_like(query.users, -1)) if self._own is None else query

    def _score(self, query: Query) -> np.ndarray:
        scores = np.tile(self._overall().astype(float), (len(query.users), 1))
        if self._own is not None:
            own, entries = self._training.pairs.pattern.take(query.users)
            scores[own.rows(), own.indices] = self._own[entries]
        return scores

    def _score_pairs(self, query: Query, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = self._overall()[items].astype(float)
        if self._own is not None:
            entries = self._training.pairs.pattern.find(query.users[rows], items)
            scores[entries >= 0] = self._own[entries[entries >= 0]]
        return scores

    def _lists(self, query: Query, n: int, keep: ItemFilter) -> Lists:
        own = None if self._own is None else self._training.pairs.pattern.indices
        if any(sets.indices is own for sets in keep.hidden):
            problem = "per_user=True puts users' own items first, and those are left out. Pass "
            warn(Message(problem, Argument("exclude_seen=False"), "."))
        return super()._lists(query, n, keep)

    def _top_n(self, query: Query, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        if self._own is None or keep.cap or not len(query.users):
            return super()._top_n(query, n, keep, threads)
        # Only a user's own items and the n most popular can make the list.
        lists = super()._lists(Query(np.full_like(query.users, -1)), n, keep)
        own = self._training.pairs.pattern.take(query.users)[0]
        popular = lists.items
        rows = np.concatenate([own.rows(), np.nonzero(popular >= 0)[0]], dtype=np.int32)
        items = np.concatenate([own.indices, popular[popular >= 0]])
        either = collect(rows, items, None, None, (own.n_rows, own.n_columns), threads).pattern
        candidates = ItemSets.of(either, np.arange(own.n_rows))
        best = super()._lists(query, n, replace(keep, candidates=candidates))
        # Each is as long as the user's list of popular items, but the array may be narrower.
        width = min(best.items.shape[1], popular.shape[1])
        lists.items[:, :width] = best.items[:, :width]
        lists.scores[:, :width] = best.scores[:, :width]
        return lists

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"trend": self._trend, "own": self._own}

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._trend = self._own = None
        if state["trend"] is not None:
            self._trend = state.array("trend", len(self.item_ids_))
        if state["own"] is not None:
            self._own = state.array("own", len(self._training.pairs.totals))


def _places(pattern: Pattern, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Each entry's place in its row, from 1 for the last: by count, then overall, then by id.

    Faded counts can be as close as any two floats, so adding a share of the overall score to
    them could not break ties alone.
    """
    order = np.lexsort((-pattern.indices, overall[pattern.indices], counts, pattern.rows()))
    places = np.empty(len(order))
    places[order] = np.arange(1, len(order) + 1) - pattern.repeat_by_row(pattern.indptr[:-1])
    return places
