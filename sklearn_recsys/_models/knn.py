"""Item-to-item nearest neighbours."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._backend import Interactions
from .._base import (
    BaseRecommender,
    ExplainListsMixin,
    ForgetMixin,
    PartialFitMixin,
    Query,
    on_snapshot,
)
from .._base.explanation import Explanation, one_pair
from .._data.erasure import Erasure
from .._data.interactions import Batch
from .._data.pairs import Pairs, Pattern, check_some_likes
from .._evaluation.mixin import RankingMixin
from .._kernels.reasons import strongest_entries
from .._lists.filters import ItemFilter, ItemSets
from .._lists.placing import lists_under_rules
from .._lists.rules import Rules, neighbor_queries
from .._lists.scorer import Reasons, Scorer, by_rows, runs
from .._lists.top_n import Lists, select_candidates
from .._lists.vectors import pair_dots
from .._solvers.cooccurrence import Baskets, Neighbors, is_worth_recounting, of_items
from .._solvers.neighbors import Cells, arrays, product_at
from .._utils.params import check_flag, check_number
from .._utils.state import INTEGERS, State
from .._utils.threads import Threads, row_spans
from .._utils.typing import Column, Id, IdsLike

# Adding to the counts cannot bring back a neighbour that was cut, so the lists drift. Once this
# share of the pairs has changed, an update counts the whole log again.
MAX_CHANGED_SHARE = 0.01


@dataclass(frozen=True)
class SparseRowScorer(Scorer):
    """Each user's scores are the sum of their items' rows of a sparse matrix."""

    honours_cap = True

    likes: Pattern
    matrix: sparse.csr_array
    # While lists are chosen, an item that no row reaches scores under 0, in order of popularity.
    breaks_ties: bool = False

    def block(self, rows: np.ndarray) -> np.ndarray:
        cells = Cells.everywhere(len(rows), self.n_items)
        scores = self._sums(rows, cells).reshape(len(rows), -1)
        return self._with_ties_broken(scores, slice(None))

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        def score(distinct: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return self._sums(distinct, Cells.of(counts, columns))

        return self._with_ties_broken(by_rows(score, rows, items, threads), items)

    def lists(self, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        ranker = replace(self, breaks_ties=True)
        lists = Scorer.lists(ranker, n, keep, threads)
        return Lists(lists.items, lists.scores.clip(0))

    def reasons(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> Reasons:
        distinct, bounds = runs(rows)
        own, matrix = self.likes.take(distinct)[0], arrays(self.matrix)
        because, sums = np.full(len(items), -1, np.int32), np.zeros(len(items))

        def search(part: slice) -> None:
            ends = slice(part.start, part.stop + 1)
            at = slice(bounds[part.start], bounds[part.stop])
            pairs = bounds[ends] - at.start, items[at]
            strongest_entries(*pairs, own.indptr[ends], own.indices, matrix, because[at], sums[at])

        threads.map(search, row_spans(own.indptr))
        return because, -1, sums

    def _sums(self, rows: np.ndarray, cells: Cells) -> np.ndarray:
        likes = self.likes.take(rows)[0]
        return product_at(cells, likes.matrix(np.ones(len(likes.indices), np.float32)), self.matrix)

    def _with_ties_broken(self, scores: np.ndarray, items: np.ndarray | slice) -> np.ndarray:
        if self.breaks_ties:
            np.copyto(scores, -1 / (1.0 + self.popularity[items]), where=scores == 0)
        return scores


class ItemKNN(RankingMixin, PartialFitMixin, ForgetMixin, ExplainListsMixin, BaseRecommender):
    """Score an item by the sum of its similarities to the user's items.

    With n_u a user's number of items, and p_i an item's number of users plus 1::

        C_ij = Σ_u n_u^−activity_power / (p_i^(1 − popularity_power) · p_j^popularity_power)

    over the users who have both i and j. Each row keeps its `n_neighbors` largest entries, without
    the diagonal, and a user's scores are the sum of their items' rows.

    A user has an item if the pair's `y` sums to more than 0. Otherwise the item is left out of
    that user's lists, and has no effect on any score. A user with over 2,000 items is cut into
    several users of 2,000 items each, in order of id. A user who is unknown or has no item gets
    the most popular items, and an unknown item scores 0. Items that score 0 fill a short list,
    the most popular first.

    Parameters
    ----------
    n_neighbors : int, default=200
    popularity_power : float, default=0.5
        From 0, which favours popular items, to 1, which favours rare ones. 0.5 is the cosine.
    activity_power : float, default=0.5
        Higher values give less weight to users who have many items. 0 weighs all users alike.
    min_count : int, default=1
        The fewest users that two neighbours share. Above 1, `partial_fit` counts the whole log
        again, and so takes about as long as `fit`.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.
    n_jobs : int, default=-1
        The number of threads. -1 is all cores, or this worker's share in a parallel search.

    Attributes
    ----------
    user_ids_, item_ids_ : ndarray of shape (n_users,) and (n_items,)
        The ids, sorted.
    similarities_ : CSR array of shape (n_items, n_items)
        Row i holds the neighbours of item i.

    Examples
    --------
    With a basket as the user, the neighbours are what is bought together.

    >>> from sklearn_recsys import ItemKNN
    >>> X = [(1, "tea"), (1, "jam"), (2, "tea"), (2, "jam"), (3, "tea"), (3, "egg")]
    >>> ItemKNN().fit(X).similar_items("tea").round(2)
      item neighbor  score  rank
    0  tea      jam   0.41     1
    1  tea      egg   0.25     2
    """

    # The parameters as they were in fit, and the number of users who like each item.
    _neighbors: Neighbors
    _activity_power: float
    _liked_by: np.ndarray
    # The pairs that updates have added or taken away since the whole log was last counted.
    _n_changes: int
    _FITS_ON_BLOCKS = True

    def __init__(
        self,
        *,
        n_neighbors: int = 200,
        popularity_power: float = 0.5,
        activity_power: float = 0.5,
        min_count: int = 1,
        user_col: Column = None,
        item_col: Column = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.popularity_power = popularity_power
        self.activity_power = activity_power
        self.min_count = min_count
        self.user_col = user_col
        self.item_col = item_col
        self.n_jobs = n_jobs

    @on_snapshot
    def similar_items(
        self,
        items: IdsLike | None,
        n: int = 10,
        *,
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
        rules: Rules | None = None,
        counts: bool = False,
    ) -> pd.DataFrame:
        """List each item's nearest other items, of those that it shares a user with.

        Parameters
        ----------
        items : one id, a list of ids, or None for all items
        n : int, default=10
            A list is shorter if the item has fewer neighbours in `similarities_`.
        among : list of item ids, default=None
            List only these. Those that the model does not know are left out.
        exclude : list of item ids, default=None
            Never list these.
        rules : Rules, default=None
            Filters, caps, quotas and boosts. The other arguments apply too.
        counts : bool, default=False
            Add two columns: `count`, the number of users who have both items, and `lift`, which is
            `count` divided by the number expected by chance. They take one pass over the whole
            log, even for one item.

        Returns
        -------
        DataFrame with the columns item, neighbor, score and rank
        """
        check_is_fitted(self)
        check_flag("counts", counts)
        ids, matrix = self.item_ids_, self.similarities_
        queries, rows, keep = neighbor_queries("item", items, ids, among, exclude, rules)
        near = Pattern(matrix.indptr, matrix.indices, len(ids))

        def search(at: np.ndarray, depth: int, keep: ItemFilter) -> Lists:
            def score(queries: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
                return matrix.data[near.find(rows[at][queries], neighbors)].astype(np.float64)

            return select_candidates(score, (len(at), len(ids)), depth, keep)

        keep = replace(keep, candidates=ItemSets.of(near, rows))
        lists = lists_under_rules(search, (len(rows), len(ids)), n, keep)
        frame, is_filled = lists.frame(queries, ids, ("item", "neighbor")), lists.items >= 0
        if counts:
            pairs = rows[is_filled.nonzero()[0]], lists.items[is_filled]
            frame["count"], frame["lift"] = self._counts_and_lifts(*pairs)
        return frame

    def _counts_and_lifts(
        self, items: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        store, used = self._training.store, np.union1d(items, others)
        with Threads(self.n_jobs, holds_blas=False) as threads:
            fans = _likes(store.columns(used, threads))
        matrix = fans.matrix(np.ones(len(fans.indices)))
        both = pair_dots(matrix, used.searchsorted(items), matrix, used.searchsorted(others))
        n_users = np.count_nonzero(store.by_user(lambda pairs: _likes(pairs).row_counts()))
        expected = self._liked_by[items] * (self._liked_by[others] / n_users)
        # A dislike in an update can leave an item with neighbours and no user.
        return both.astype(np.int64), np.divide(both, expected, out=0 * both, where=both > 0)

    @on_snapshot
    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """Split one score into parts that sum to it.

        Parameters
        ----------
        user, item : one id each

        Returns
        -------
        DataFrame with the columns kind, source and contribution, largest contribution first
            `kind` is "item" (one of the user's own items, named in `source`) or "baseline". A
            pair that gets the fallback is all baseline.
        """
        scorer, rows, items = self._locate(one_pair(user, item))
        score = self._predict(scorer, rows, items)[0]
        if min(scorer.users[0], items[0]) < 0:
            return Explanation("item", items[:0], items[:0]).frame(score)
        own = _likes(self._training.store.take(scorer.users)).indices
        contributions = self.similarities_[own][:, items].toarray()[:, 0].astype(np.float64)
        parts = Explanation(
            "item", self.item_ids_[own[contributions > 0]], contributions[contributions > 0]
        )
        return parts.frame(score - contributions.sum())

    def _check_params(self) -> None:
        check_number("n_neighbors", self.n_neighbors, minimum=1, integer=True)
        check_number("popularity_power", self.popularity_power, maximum=1)
        check_number("activity_power", self.activity_power, maximum=2)
        check_number("min_count", self.min_count, minimum=1, maximum=2**31, integer=True)

    def _fit_bytes(self) -> float:
        return 12.0 * len(self.item_ids_) * min(self.n_neighbors, len(self.item_ids_))

    def _fit(self, data: Interactions) -> None:
        self._liked_by = data.pairs.total(lambda pairs: _likes(pairs).column_counts())
        check_some_likes(self._liked_by)
        self._remember(self.n_neighbors, self.popularity_power, self.activity_power, self.min_count)
        self._n_changes, power = 0, self._activity_power
        baskets = data.pairs.map(lambda pairs, _: Baskets.of_users(_likes(pairs), power))
        self.similarities_ = data.backend.count(self._neighbors, baskets, self._liked_by)
        self.similarities_.sort_indices()

    def _remember(
        self, n_neighbors: int, popularity_power: float, activity_power: float, min_count: int
    ) -> None:
        power = float(popularity_power)
        self._neighbors = Neighbors(int(n_neighbors), 1 - power, power, min_count=int(min_count))
        self._activity_power = float(activity_power)

    def _count(
        self,
        likes: Pattern,
        threads: Threads,
        is_new: np.ndarray | None = None,
        start: sparse.csr_array | None = None,
    ) -> None:
        baskets = Baskets.of_users(likes, self._activity_power, is_new=is_new)
        self.similarities_ = self._neighbors.count(baskets, self._liked_by, threads, start)
        self.similarities_.sort_indices()

    def _update(self, batch: Batch) -> None:
        before, after, liked_by = _likes(batch.before), _likes(batch.after), self._liked_by
        self._liked_by = batch.items.grow(liked_by) + after.column_counts() - before.column_counts()
        is_new = before.find(after.rows(), after.indices) < 0
        is_lost = after.find(before.rows(), before.indices) < 0
        self._n_changes += int(is_new.sum() + is_lost.sum())
        is_due = is_worth_recounting(self._liked_by.sum(), self._n_changes, MAX_CHANGED_SHARE)
        # The pairs that were short of `min_count` were not kept, and the batch may complete any.
        if is_due or self._neighbors.min_count > 1:
            self._count(_likes(self._training.store.whole()), batch.threads)
            self._n_changes = 0
        else:
            start = self._neighbors.counts_in(self.similarities_, liked_by, batch.items)
            self._count(after, batch.threads, is_new, start)

    def _forget(self, erasure: Erasure) -> None:
        matrix, liked_by = self.similarities_, self._liked_by
        if erasure.before is None:
            self.similarities_, self._liked_by = (
                of_items(matrix, erasure.items),
                liked_by[erasure.items],
            )
            return
        before, after = _likes(erasure.before), _likes(erasure.after)
        left = liked_by - before.column_counts() + after.column_counts()
        self._liked_by = left[erasure.items]
        self._n_changes += len(before.indices) - len(after.indices)
        is_due = is_worth_recounting(left.sum(), self._n_changes, MAX_CHANGED_SHARE)
        if is_due or self._neighbors.min_count > 1:
            self._count(_likes(self._training.store.whole()), erasure.threads)
            self._n_changes = 0
        else:
            baskets = [Baskets.of_users(side, self._activity_power) for side in (before, after)]
            matrix = self._neighbors.replaced(matrix, baskets, [liked_by, left], erasure.threads)
            self.similarities_ = of_items(matrix, erasure.items)

    def _scorer(self, query: Query) -> SparseRowScorer:
        likes = _likes(self._histories(query).take(query.users))
        users = np.where(likes.row_counts() > 0, query.users, -1)
        return SparseRowScorer(users, self._training.popularity, likes, self.similarities_)

    def _get_state(self) -> dict[str, Any]:
        neighbors = self._neighbors
        fitted = [neighbors.k, neighbors.column_power, self._activity_power, neighbors.min_count]
        return super()._get_state() | {
            "liked_by": self._liked_by,
            "n_changes": self._n_changes,
            "fitted_with": fitted,
        }

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        n_items = len(self.item_ids_)
        state.sparse("similarities_", n_items, n_items)
        self._n_changes = int(state.number("n_changes"))
        self._remember(*state["fitted_with"])
        self._liked_by = state.array("liked_by", n_items, dtypes=INTEGERS)


def _likes(pairs: Pairs) -> Pattern:
    liked = pairs.totals > 0
    return pairs.pattern if liked.all() else pairs.pattern.only(liked)
