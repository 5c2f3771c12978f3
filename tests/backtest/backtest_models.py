"""A small log, and models from elsewhere, for the tests of backtests."""

from functools import partial

from bs4 import BeautifulSoup
from sklearn.base import BaseEstimator

from sklearn_recsys import MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import backtest
from sklearn_recsys.model_selection import TimeSplit

DATA = make_interactions(400, 120, 8000, n_tastes=4, repeats=0.3)
CV = TimeSplit(3, test_size="160D")
given_only = partial(backtest, baselines=False)


def parsed(result, **options):
    return BeautifulSoup(result.to_html(**options), "html.parser")


def words(element):
    return " ".join(element.get_text().split())


class Outside:
    """No estimator, and its `fit` returns nothing."""

    def fit(self, X, y=None):
        self.model = MostPopular(half_life="200D").fit(X)

    def recommend(self, users, n, *, exclude_seen):
        return self.model.recommend(users, n, exclude_seen=exclude_seen)[["user", "item"]]


class Fragile(Outside, BaseEstimator):
    """Fails on the splits with these numbers of training rows."""

    def __init__(self, sizes=()):
        self.sizes = sizes

    def fit(self, X, y=None):
        if len(X) in self.sizes:
            raise KeyError("<b>no luck</b>")
        super().fit(X)


def failing_on(*splits):
    sizes = [len(train) for train, _ in CV.split(DATA.X)]
    return Fragile([sizes[split] for split in splits])
