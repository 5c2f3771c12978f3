"""Top-N metrics over the whole catalogue, as scikit-learn scorers and as a report."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from ._ranking.evaluation import METRICS, Metric, check_options
from ._unwrap import apply, unwrap
from ._utils.params import check_choice
from ._utils.typing import TableLike

__all__ = ["ranking_report", "ranking_scorer"]


def ranking_report(
    model: BaseEstimator,
    X: TableLike,
    y: ArrayLike | None = None,
    n: int = 10,
    *,
    min_rating: float | None = None,
    exclude_seen: bool = True,
    sample_weight: ArrayLike | None = None,
) -> pd.Series:
    """Measure a fitted model's top-n lists against held-out rows.

    Parameters
    ----------
    model : recommender, or a fitted search or Pipeline that ends in one
    X : frame, array or list
        Held-out interactions.
    y : array-like of shape (n_rows,), default=None
        A row is relevant if `y > 0`. With None, every row is.
    n : int, default=10
        The length of the lists.
    min_rating : float, default=None
        If given, a row is relevant if `y >= min_rating`.
    exclude_seen : bool, default=True
        Leave each user's training items out of the lists and of the relevant rows.
        False makes repeat purchases count.
    sample_weight : array-like of shape (n_rows,), default=None
        Rows of weight 0 are dropped. Other weights make no difference.

    Returns
    -------
    Series of ndcg, precision, recall, map, mrr, hit_rate, coverage and novelty
        The first six are means over the users who have a relevant row.

    Examples
    --------
    >>> from sklearn_recsys import MostPopular
    >>> from sklearn_recsys.metrics import ranking_report
    >>> model = MostPopular().fit([("u1", "tea"), ("u2", "jam")])
    >>> ranking_report(model, [("u1", "jam")])[["precision", "recall"]].tolist()
    [0.1, 1.0]
    """
    steps, recommender = unwrap(model)
    X = apply(steps, X)
    return pd.Series(recommender._evaluate(X, y, sample_weight, n, min_rating, exclude_seen))


@dataclass(frozen=True)
class _RankingScorer:
    metric: str
    n: int
    min_rating: float | None
    exclude_seen: bool

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        report = ranking_report(
            estimator,
            X,
            y,
            self.n,
            min_rating=self.min_rating,
            exclude_seen=self.exclude_seen,
            sample_weight=sample_weight,
        )
        return float(report[self.metric])

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="ranking_scorer")
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without metadata routing, scikit-learn asks this of each scorer in a dict.
        return True


def ranking_scorer(
    metric: Metric = "ndcg",
    n: int = 10,
    *,
    min_rating: float | None = None,
    exclude_seen: bool = True,
) -> _RankingScorer:
    """Make a scorer for `scoring=` in searches and cross-validation. It works with `y=None`.

    Parameters
    ----------
    metric : str, default="ndcg"
        One of "ndcg", "precision", "recall", "map", "mrr", "hit_rate", "coverage" and "novelty".
    n, min_rating, exclude_seen
        As in `ranking_report`.

    Returns
    -------
    A picklable callable (estimator, X, y=None, sample_weight=None) -> float

    Examples
    --------
    >>> from sklearn_recsys import MostPopular
    >>> from sklearn_recsys.metrics import ranking_scorer
    >>> model = MostPopular().fit([("u1", "tea"), ("u2", "jam")])
    >>> ranking_scorer("recall", n=5)(model, [("u1", "jam")])
    1.0
    """
    check_choice("metric", metric, METRICS)
    check_options(n, min_rating, exclude_seen)
    return _RankingScorer(metric, n, min_rating, exclude_seen)
