"""The popularity baseline."""

from typing import Self

import numpy as np

from .._base import Recommender
from .._data.pairs import Pairs
from .._ranking.evaluation import RankingMixin
from .._utils.threads import Threads
from .._utils.typing import Column
from .offsets import Baseline


class MostPopular(RankingMixin, Recommender):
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

    def _fit(self, pairs: Pairs, previous: Self | None, threads: Threads) -> None:
        self._baseline = Baseline.of_biases(0.0, np.zeros(len(self.user_ids_)), self._popularity)

    def _vectors(self) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((len(self.user_ids_), 0)), np.empty((len(self.item_ids_), 0))
