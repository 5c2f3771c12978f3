"""Top-N metrics over the whole catalogue: reports, comparisons, backtests and scorers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from ._evaluation.backtest.result import Backtest, backtest
from ._evaluation.comparison import FEW_USERS, Name, check_named, compare
from ._evaluation.evaluation import Criteria
from ._evaluation.judge import judge, measure
from ._evaluation.measures import METRICS, USER_METRICS, Metric, UserMetric
from ._utils.messages import warn
from ._utils.params import check_choice
from ._utils.typing import Column, IdsLike, NumbersLike, SourceLike, TableLike

__all__ = [
    "Backtest",
    "backtest",
    "ranking_by_user",
    "ranking_comparison",
    "ranking_report",
    "ranking_scorer",
]


def ranking_report(
    model: SourceLike,
    X: TableLike,
    y: ArrayLike | None = None,
    n: int = 10,
    *,
    min_rating: float | None = None,
    exclude_seen: bool = True,
    sample_weight: ArrayLike | None = None,
    items: IdsLike | None = None,
    train: TableLike | None = None,
    item_values: NumbersLike | None = None,
    event_col: Column = None,
    target: IdsLike | None = None,
) -> pd.Series:
    """Measure a source's top-n lists against held-out rows.

    Parameters
    ----------
    model : recommender, search, Pipeline or frame
        A frame of lists has the columns "user" and "item", and is in order of "rank" if it has
        that column, or else of "score", or else of its rows. A recommender from elsewhere needs a
        method ``recommend(users, n, *, exclude_seen)`` that returns such a frame. A test user with
        no list scores 0.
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
    items : list of item ids, default=None
        The catalogue. Only these items are listed, and only their rows are relevant.
    train : frame, array or list, default=None
        The training rows, which this package's models know already. For another source, they
        give the seen pairs, the coverage and the novelty. Without them, no pair counts as seen
        and those two are NaN.
    item_values : Series or dict from item to number, default=None
        Each item's price or margin. It adds "value" to the result: the mean over users of the
        summed value of a list's hits. An item that has none is worth 0, with a warning.
    event_col : str or int, default=None
        The column of each row's event type. By default the model's.
    target : type or list of types, default=None
        Only rows of these types are relevant, and only they count as seen. By default the
        model's. The seen pairs come from `train`, or from a model that was fitted with
        `event_col`. The test rows must have that column.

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
    criteria = Criteria.of(
        n,
        min_rating,
        exclude_seen,
        items,
        item_values=item_values,
        event_col=event_col,
        target=target,
    )
    return pd.Series(measure(model, X, y, sample_weight, train, criteria))


def ranking_by_user(
    source: SourceLike,
    X: TableLike,
    y: ArrayLike | None = None,
    n: int = 10,
    *,
    min_rating: float | None = None,
    exclude_seen: bool = True,
    sample_weight: ArrayLike | None = None,
    items: IdsLike | None = None,
    train: TableLike | None = None,
    event_col: Column = None,
    target: IdsLike | None = None,
) -> pd.DataFrame:
    """Measure each user's top-n list, to see for whom a source works.

    Parameters
    ----------
    source : recommender, search, Pipeline or frame
        As `model` in `ranking_report`.
    X, y, n, min_rating, exclude_seen, sample_weight, items, train, event_col, target
        As in `ranking_report`.

    Returns
    -------
    DataFrame of ndcg, precision, recall, map, mrr and hit_rate
        Indexed by the users who have a relevant row. Its means are those of `ranking_report`.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_recsys.metrics import ranking_by_user
    >>> lists = pd.DataFrame({"user": ["u1", "u1", "u2"], "item": ["tea", "jam", "tea"]})
    >>> ranking_by_user(lists, [("u1", "jam"), ("u2", "egg")])["mrr"].to_dict()
    {'u1': 0.5, 'u2': 0.0}
    """
    criteria = Criteria.of(n, min_rating, exclude_seen, items, event_col=event_col, target=target)
    return judge({"the source": source}, X, y, sample_weight, train, criteria)[0].by_user


def ranking_comparison(
    sources: Mapping[Name, SourceLike],
    X: TableLike,
    y: ArrayLike | None = None,
    n: int = 10,
    *,
    metric: UserMetric = "ndcg",
    baseline: Name | None = None,
    min_rating: float | None = None,
    exclude_seen: bool = True,
    sample_weight: ArrayLike | None = None,
    items: IdsLike | None = None,
    train: TableLike | None = None,
    event_col: Column = None,
    target: IdsLike | None = None,
) -> pd.DataFrame:
    """Compare sources on the same users and rows, with 95% intervals and a paired t-test.

    A pair counts as seen for all the sources if it is in `train`, or if any of this package's
    models among them was fitted on it. Sources that have a `target` must agree on it, unless one
    is given here.

    Parameters
    ----------
    sources : dict of name to source
        Each as `model` in `ranking_report`.
    X, y, n, min_rating, exclude_seen, sample_weight, items, train, event_col, target
        As in `ranking_report`.
    metric : str, default="ndcg"
        One of "ndcg", "precision", "recall", "map", "mrr" and "hit_rate".
    baseline : name, default=None
        The source that the others are tested against. By default the first.

    Returns
    -------
    DataFrame indexed by name
        `mean` over the users, from `low` to `high`; `difference` from the baseline, from
        `difference_low` to `difference_high`; and its two-sided `p_value`, which is not
        corrected for the number of sources.

    Examples
    --------
    >>> from sklearn_recsys import WALS, MostPopular
    >>> from sklearn_recsys.datasets import make_interactions
    >>> from sklearn_recsys.metrics import ranking_comparison
    >>> X = make_interactions(200, 100, 4000, n_tastes=4).X.sample(frac=1, random_state=0)
    >>> models = {"popular": MostPopular().fit(X[800:]), "WALS": WALS(k=4).fit(X[800:])}
    >>> (ranking_comparison(models, X[:800])["difference_low"] > 0).to_dict()
    {'popular': False, 'WALS': True}
    """
    check_named("sources", sources, baseline)
    check_choice("metric", metric, USER_METRICS)
    names = list(sources)
    criteria = Criteria.of(n, min_rating, exclude_seen, items, event_col=event_col, target=target)
    labelled = {f"the source {name!r}": source for name, source in sources.items()}
    results = judge(labelled, X, y, sample_weight, train, criteria)
    if not (n_users := len(results[0].by_user)):
        raise ValueError("No user has a relevant test row, so there is nothing to compare.")
    if n_users < FEW_USERS:
        warn(f"Only {n_users} users have a relevant row, too few to trust the intervals.")
    values = [result.by_user[metric].to_numpy() for result in results]
    return compare(
        dict(zip(names, values, strict=True)), names[0] if baseline is None else baseline
    )


@dataclass(frozen=True, eq=False)
class _RankingScorer:
    metric: str
    criteria: Criteria

    def __call__(
        self,
        estimator: SourceLike,
        X: TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        return measure(estimator, X, y, sample_weight, None, self.criteria)[self.metric]

    def __repr__(self) -> str:
        return f"ranking_scorer({self.metric!r}, n={self.criteria.n})"

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="ranking_scorer")
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without metadata routing, scikit-learn asks this of each scorer in a dict.
        return True


def ranking_scorer(
    metric: Metric | Literal["value"] = "ndcg",
    n: int = 10,
    *,
    min_rating: float | None = None,
    exclude_seen: bool = True,
    items: IdsLike | None = None,
    item_values: NumbersLike | None = None,
    event_col: Column = None,
    target: IdsLike | None = None,
) -> _RankingScorer:
    """Make a scorer for `scoring=` in searches and cross-validation. It works with `y=None`.

    Where a fold holds out whole users, as K-fold does on a file sorted by user, half of each one's
    rows is their history and the rest is judged. A test that is later in time is left as it is.

    A scorer is not given the training rows. So for a recommender from elsewhere, no test pair
    counts as seen, and "coverage" and "novelty" are NaN. With a `target`, the model must have an
    `event_col` too, unless `exclude_seen=False`.

    Parameters
    ----------
    metric : str, default="ndcg"
        One of "ndcg", "precision", "recall", "map", "mrr", "hit_rate", "coverage" and "novelty", or
        "value" with `item_values`.
    n, min_rating, exclude_seen, items, item_values, event_col, target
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
    criteria = Criteria.of(
        n,
        min_rating,
        exclude_seen,
        items,
        item_values=item_values,
        event_col=event_col,
        target=target,
    )
    criteria.check_metric(metric, METRICS)
    return _RankingScorer(metric, replace(criteria, folds_in=True))
