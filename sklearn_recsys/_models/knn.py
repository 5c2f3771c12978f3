"""Item-to-item nearest neighbours."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._base import BaseRecommender, Query, RecommendFromMixin
from .._base.explanation import Explanation, one_pair
from .._data.interactions import Interactions
from .._data.pairs import Pairs, Pattern, check_some_likes
from .._evaluation.mixin import RankingMixin
from .._lists.filters import neighbor_queries
from .._lists.top_n import select_top_n
from .._solvers.neighbors import Cells, add_product, by_rows, item_similarities
from .._utils.params import check_number
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, Id, IdsLike


class ItemKNN(RankingMixin, RecommendFromMixin, BaseRecommender):
    """Score an item by the sum of its similarities to the user's items.

    With n_u a user's number of items, and p_i an item's number of users plus 1::

        C_ij = Σ_u n_u^−activity_power / (p_i^(1 − popularity_power) · p_j^popularity_power)

    over the users who have both i and j. Each row keeps its `n_neighbors` largest entries, without
    the diagonal, and a user's scores are the sum of their items' rows.

    A user has an item if the pair's `y` sums to more than 0. Any other pair counts as seen, and
    as nothing else. A user with over 2,000 items counts as several, of 2,000 items each in order
    of id. A user who is unknown or has no item gets the items' numbers of users, and an unknown
    item scores 0.

    Parameters
    ----------
    n_neighbors : int, default=200
    popularity_power : float, default=0.5
        From 0, which favours popular items, to 1, which favours rare ones. 0.5 is the cosine.
    activity_power : float, default=0.5
        How much less a user with many items says about each pair of them.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default those named "user" and "item", or else the first two.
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

    def __init__(
        self,
        *,
        n_neighbors: int = 200,
        popularity_power: float = 0.5,
        activity_power: float = 0.5,
        user_col: Column = None,
        item_col: Column = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.popularity_power = popularity_power
        self.activity_power = activity_power
        self.user_col = user_col
        self.item_col = item_col
        self.n_jobs = n_jobs

    def similar_items(
        self,
        items: IdsLike | None,
        n: int = 10,
        *,
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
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

        Returns
        -------
        DataFrame with the columns item, neighbor, score and rank
        """
        check_is_fitted(self)
        queries, rows, keep = neighbor_queries("item", items, self.item_ids_, among, exclude)

        def score(part: slice) -> np.ndarray:
            block = self.similarities_[rows[part]].toarray()
            return np.where(block > 0, block, np.nan)

        with Threads(self.n_jobs) as threads:
            lists = select_top_n(score, (len(rows), len(self.item_ids_)), n, keep, threads)
        return lists.frame(queries, self.item_ids_, ("item", "neighbor"))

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
        query, rows, items = self._locate(one_pair(user, item))
        score = self._predict(query, rows, items)[0]
        if min(query.users[0], items[0]) < 0:
            return Explanation("item", items[:0], items[:0]).frame(score)
        own = _likes(self._pairs(query).take(query.users)).indices
        shares = self.similarities_[own][:, items].toarray()[:, 0].astype(np.float64)
        parts = Explanation("item", self.item_ids_[own[shares > 0]], shares[shares > 0])
        return parts.frame(score - shares.sum())

    def _check_params(self) -> None:
        check_number("n_neighbors", self.n_neighbors, minimum=1, integer=True)
        check_number("popularity_power", self.popularity_power, maximum=1)
        check_number("activity_power", self.activity_power, maximum=2)

    def _fit_bytes(self) -> float:
        return 12.0 * len(self.item_ids_) * min(self.n_neighbors, len(self.item_ids_))

    def _fit(self, data: Interactions) -> None:
        powers = float(self.popularity_power), float(self.activity_power)
        likes = _likes(data.pairs)
        check_some_likes(likes)
        self.similarities_ = item_similarities(likes, self.n_neighbors, *powers, data.threads)
        self.similarities_.sort_indices()

    def _pairs(self, query: Query) -> Pairs:
        return self._training.pairs if query.history is None else query.history.pairs

    def _resolve(self, query: Query) -> Query:
        query = super()._resolve(query)
        asked = self._pairs(query).take(query.users.clip(0))
        return replace(query, users=np.where(_likes(asked).row_counts(), query.users, -1))

    def _sums(self, query: Query, cells: Cells) -> np.ndarray:
        likes, out = _likes(self._pairs(query).take(query.users)), cells.zeros()
        ones = likes.matrix(np.ones(len(likes.indices), np.float32))
        add_product(out, cells, ones, self.similarities_)
        return out

    def _score(self, query: Query) -> np.ndarray:
        shape = len(query.users), len(self.item_ids_)
        return self._sums(query, Cells.everywhere(*shape)).reshape(shape)

    def _score_pairs(self, query: Query, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        with Threads(self.n_jobs) as threads:
            return by_rows(
                lambda users, cells: self._sums(query[users], cells), rows, items, threads
            )

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        state.sparse("similarities_", len(self.item_ids_), len(self.item_ids_))


def _likes(pairs: Pairs) -> Pattern:
    liked = pairs.totals > 0
    return pairs.pattern if liked.all() else pairs.pattern.only(liked)
