"""The popularity baseline."""

import numpy as np

from .._base import BaseRecommender, Query, RankingMixin
from .._data.interactions import Interactions
from .._utils.typing import Column


class MostPopular(RankingMixin, BaseRecommender):
    """Rank items by their number of distinct users, whatever `y` is: the baseline to beat.

    Parameters
    ----------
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
    >>> model = MostPopular().fit([("u1", "tea"), ("u2", "tea"), ("u2", "jam"), ("u3", "egg")])
    >>> model.recommend("u3", n=2)
      user item  score  rank
    0   u3  tea    2.0     1
    1   u3  jam    1.0     2
    """

    def __init__(
        self, *, user_col: Column = None, item_col: Column = None, n_jobs: int | None = -1
    ) -> None:
        self.user_col = user_col
        self.item_col = item_col
        self.n_jobs = n_jobs

    def _fit(self, data: Interactions) -> None:
        """The base class has counted each item's users."""

    def _score(self, query: Query) -> np.ndarray:
        return np.tile(self._training.popularity.astype(float), (len(query.users), 1))

    def _resolve(self, query: Query) -> Query:
        # Everyone gets the fallback, which is listed without a score for each user and item.
        return Query(np.full_like(super()._resolve(query).users, -1))
