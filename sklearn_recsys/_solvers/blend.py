"""The weights under which a sum of features ranks held-out items highest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

# The pull toward the starting weights, in users' worth of evidence: it fades as they grow.
SOFTMAX_RIDGE = 30.0
NDCG_RIDGE = 50.0
# The smoothed NDCG ranks this many candidates, with sigmoids this share of the scores' spread wide.
TOP = 100
TEMPERATURE = 0.25
# What fitting one weight would gain in softmax loss by chance alone is 0.5, on average.
CHANCE_GAIN = 0.75
# The other features always keep enough to break the ties of a single one.
MIN_TRUST = 0.02

_DISCOUNTS = 1 / np.log2(np.arange(2, 12))
_NEVER = np.float32(-1e4)

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Candidates:
    """Lists of items to be ranked, all of one length."""

    # Float32, features × lists × places.
    features: np.ndarray
    # Lists × places: whether a place is filled, and whether its item was held out.
    allowed: np.ndarray
    relevant: np.ndarray
    # Each list's held-out items, be they among its candidates or not.
    n_relevant: np.ndarray

    def scores(self, weights: np.ndarray) -> np.ndarray:
        scores = np.tensordot(weights.astype(np.float32), self.features, 1)
        return np.where(self.allowed, scores, _NEVER)

    def gradient(self, by_score: np.ndarray) -> np.ndarray:
        return np.tensordot(self.features, by_score, 2).astype(np.float64)

    def covariance(self) -> np.ndarray:
        flat = self.features.reshape(len(self.features), -1)
        return (flat @ flat.T).astype(np.float64) / flat.shape[1]

    def ideal_gains(self) -> np.ndarray:
        return np.cumsum(_DISCOUNTS)[self.n_relevant.clip(1, 10) - 1]

    def ndcg(self, weights: np.ndarray) -> np.ndarray:
        """NDCG@10 of each list."""
        top = np.argsort(-self.scores(weights), axis=1, kind="stable")[:, :10]
        hits = np.take_along_axis(self.relevant, top, axis=1)
        return hits @ _DISCOUNTS[: top.shape[1]] / self.ideal_gains()

    def top(self, weights: np.ndarray) -> "Candidates":
        """The best places of each list, and of the lists those that then have a relevant item."""
        places = np.argsort(-self.scores(weights), axis=1, kind="stable")[:, :TOP]
        lists = np.flatnonzero(np.take_along_axis(self.relevant, places, axis=1).any(axis=1))
        at = lists[:, None], places[lists]
        features = np.stack([feature[at] for feature in self.features])
        features -= features.mean(axis=2, keepdims=True)
        return Candidates(features, self.allowed[at], self.relevant[at], self.n_relevant[lists])


def standardize(features: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Centre each list and scale each feature, in place. Returns the factors: 0 for a constant."""
    factors, counts = np.zeros(len(features)), allowed.sum(axis=1, keepdims=True).clip(1)
    for number, feature in enumerate(features):
        values = np.where(allowed, feature, 0).astype(np.float64)
        size = np.sqrt(np.mean(values**2))
        values = (values - values.sum(axis=1, keepdims=True) / counts) * allowed
        spread = np.sqrt(np.sum(values**2) / counts.sum())
        factors[number] = 1 / spread if spread > max(1e-5 * size, 1e-30) else 0
        feature[:] = values * factors[number]
    return factors


def learn_weights(views: list[Candidates], start: np.ndarray, singles: np.ndarray) -> np.ndarray:
    """Minimise the softmax loss of the first view, then climb the smoothed NDCG of them all.

    The softmax is convex, so it finds the region. The NDCG then gives up the tail for the top.
    The result is shrunk toward the best row of `singles`, as far as its lead may be chance.
    """
    if not views[0].relevant.any():
        return start
    # The features are strongly correlated, and whitened they take a fraction of the iterations.
    ridged = views[0].covariance() + 0.01 * np.eye(len(start))
    basis = np.linalg.inv(np.linalg.cholesky(ridged)).T
    softmax = softmax_loss(views[0])
    weights = _minimize([softmax], start, SOFTMAX_RIDGE, basis, views[:1], 30)

    options = [size * single for single in singles for size in (0.15, 0.3, 0.6, 1, 1.5)]
    losses = [softmax(option)[0] for option in options]
    best, lead = options[np.argmin(losses)], max(min(losses) - softmax(weights)[0], 1e-9)
    trust = max(1 - CHANCE_GAIN * len(start) / lead, MIN_TRUST)

    tops = [top for top in (view.top(weights) for view in views) if len(top.relevant)]
    if tops:
        weights = _minimize(list(map(ndcg_loss, tops)), weights, NDCG_RIDGE, basis, tops, 15)
    return best + trust * (weights - best)


def softmax_loss(lists: Candidates) -> Loss:
    """Summed over the lists. One with h relevant items weighs about √h, and on average 1."""
    targets = (lists.relevant / np.sqrt(lists.n_relevant.clip(1))[:, None]).astype(np.float32)
    targets *= lists.relevant.any(axis=1).sum() / targets.sum()
    list_weights = targets.sum(axis=1, keepdims=True)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = lists.scores(weights)
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(scores.clip(-50))
        sums = odds.sum(axis=1, keepdims=True)
        value = np.sum(list_weights * np.log(sums), dtype=float)
        value -= np.sum(targets * scores, dtype=float)
        return float(value), lists.gradient(odds * (list_weights / sums) - targets)

    return loss


def ndcg_loss(lists: Candidates) -> Loss:
    """Minus the sum of the lists' NDCG, with sigmoids for the ranks and for the cut after 10."""
    rows, places = np.nonzero(lists.relevant)
    by_list = sparse.csr_array((np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))))
    covariance, worth = lists.covariance(), 1 / lists.ideal_gains()[rows]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        variance = weights @ covariance @ weights + 1e-12
        width = TEMPERATURE * np.sqrt(variance)
        scores = lists.scores(weights / width)
        above = 0.5 + 0.5 * np.tanh(0.5 * (scores[rows] - scores[rows, places][:, None]))
        ranks = above.sum(axis=1, dtype=float) + 0.5
        listed = 1 / (1 + np.exp((ranks - 12) / 3))
        gains = worth * listed / np.log2(1 + ranks)
        by_rank = gains * (1 / ((1 + ranks) * np.log1p(ranks)) + (1 - listed) / 3)
        slopes = above * (1 - above) * by_rank.astype(np.float32)[:, None]
        by_score = by_list @ slopes
        by_score[rows, places] -= slopes.sum(axis=1)
        gradient = lists.gradient(by_score) / width
        # The size of the weights changes nothing.
        return -gains.sum(), gradient - (gradient @ weights) * (covariance @ weights) / variance

    return loss


def _minimize(
    losses: list[Loss],
    start: np.ndarray,
    ridge: float,
    basis: np.ndarray,
    views: list[Candidates],
    max_iter: int,
) -> np.ndarray:
    n_lists = sum(len(view.relevant) for view in views)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        move = basis @ point
        values, gradients = zip(*(loss(start + move) for loss in losses), strict=True)
        value, gradient = sum(values) + ridge * move @ move / 2, sum(gradients) + ridge * move
        return value / n_lists, gradient @ basis / n_lists

    options = {"maxiter": max_iter, "ftol": 1e-6}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return start + basis @ found.x
