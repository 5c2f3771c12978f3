"""The weights under which a sum of features ranks held-out items highest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from .._utils.threads import spans

# The pull toward the starting weights, in users' worth of evidence: it fades as they grow.
GROUP_RIDGE = 3.0
SOFTMAX_RIDGE = 80.0
# The NDCG of few lists is so rough that it needs a stronger pull, which falls above this many.
NDCG_RIDGE, FEW_LISTS = 150.0, 200
# The smoothed NDCG ranks this many candidates, with sigmoids this share of the scores' spread wide.
TOP = 100
TEMPERATURE = 0.25
# What fitting one weight would gain in softmax loss by chance alone is 0.5, on average.
CHANCE_GAIN = 0.75
# A costly feature is dropped if it surely lowers the softmax loss of a list by less than this.
# The loss's curvature is judged on so many lists.
LEAST_GAIN, CURVATURE_LISTS = 0.007, 500
# The other features always keep enough to break the ties of a single one.
MIN_TRUST = 0.02
# The weights at which a simple rule's softmax loss is tried.
SIZES = 0.15, 0.3, 0.6, 1, 1.5

_DISCOUNTS = 1 / np.log2(np.arange(2, 12))
# The features of so many bytes are still in the cache when the gradient needs them again.
_BLOCK_BYTES = 2**20
_NEVER = np.float32(-1e4)

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Candidates:
    """Lists of items to be ranked, all of one length."""

    # Float32, lists × places × features.
    features: np.ndarray
    # Lists × places: whether a place is filled, and whether its item was held out.
    allowed: np.ndarray
    relevant: np.ndarray
    # Each list's held-out items, be they among its candidates or not, and its weight.
    n_relevant: np.ndarray
    weights: np.ndarray

    def __getitem__(self, lists: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[lists] for field in fields(self)))

    @classmethod
    def stack(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def _flat(self) -> np.ndarray:
        return self.features.reshape(self.allowed.size, self.features.shape[2])

    def center(self) -> None:
        """Each list's features, in place. That changes no list's order."""
        self.features[...] -= _means(self.features, self.allowed)
        self.features[~self.allowed] = 0

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """Lists × places, for one set of weights or for each row of several."""
        # Unlike `@`, `dot` is fast for a single feature too.
        scores = np.dot(weights.astype(np.float32), self._flat.T)
        scores = scores.reshape(weights.shape[:-1] + self.allowed.shape)
        np.copyto(scores, _NEVER, where=~self.allowed)
        return scores

    def gradient(self, by_score: np.ndarray) -> np.ndarray:
        return (by_score.ravel() @ self._flat).astype(np.float64)

    def covariance(self) -> np.ndarray:
        return (self._flat.T @ self._flat).astype(np.float64) / self.allowed.sum()

    def ideal_gains(self) -> np.ndarray:
        return np.cumsum(_DISCOUNTS)[self.n_relevant.clip(1, 10) - 1]

    def ndcg(self, scores: np.ndarray) -> np.ndarray:
        """NDCG@10 of each list."""
        top = best_places(scores, 10)
        hits = np.take_along_axis(self.relevant, top, axis=1)
        return hits @ _DISCOUNTS[: top.shape[1]] / self.ideal_gains()

    def top(self, weights: np.ndarray, n: int) -> Self:
        """The best n places of each list."""
        places = best_places(self.scores(weights), n)
        at = np.arange(len(places))[:, None], places
        return replace(
            self, features=self.features[at], allowed=self.allowed[at], relevant=self.relevant[at]
        )


def best_places(scores: np.ndarray, n: int) -> np.ndarray:
    """As a stable argsort of each row's float32 would give, which takes several times as long."""
    bits = (0 - scores).view(np.int32)
    # Integers in the floats' order, with the place below them.
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(bits.shape[1])
    if n < keys.shape[1]:
        keys.partition(n)
    return np.sort(keys[:, :n]) & 0xFFFFFFFF


def _means(features: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    shares = allowed / allowed.sum(axis=1, keepdims=True).clip(1)
    return shares[:, None].astype(np.float32) @ features


def spreads(features: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each feature's standard deviation within lists. It is 0 if it is only rounding."""
    n_cells, deviations = max(allowed.sum(), 1), (features - _means(features, allowed))[allowed]
    found, sizes = (
        np.sqrt(np.einsum("ij,ij->j", cells, cells, dtype=float) / n_cells)
        for cells in (deviations, features[allowed])
    )
    return np.where(found > np.maximum(1e-4 * sizes, 1e-30), found, 0)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """With 0 for 0."""
    return np.divide(1, values, np.zeros(len(values)), where=values > 0)


def learn_weights(
    lists: Candidates,
    priors: np.ndarray,
    groups: np.ndarray,
    simple_rules: np.ndarray,
    costly: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Minimise the softmax loss of centred lists, then climb their smoothed NDCG.

    Each list must have a relevant place. The first step only scales the `priors` of each of the
    features' `groups`, which few lists suffice for. The second frees every weight, and is convex,
    so it finds the region. The NDCG then gives up the tail for the top. The result is shrunk
    toward whichever of the `priors` and the rows of `simple_rules` has the best NDCG, as far as its
    lead may be chance. Each of `costly` is some features that get the weight 0 together, if they
    earn next to nothing.
    """
    if not len(lists.relevant):
        return priors
    by_group = priors[:, None] * (groups[:, None] == np.unique(groups))
    grouped = replace(lists, features=lists.features @ by_group.astype(np.float32))
    start = by_group @ _minimize(softmax_loss, grouped, np.ones(by_group.shape[1]), GROUP_RIDGE, 15)
    weights = _minimize(softmax_loss, lists, start, SOFTMAX_RIDGE, 30)
    weights, is_used = _pruned(lists, weights, costly)

    best, trust = weights, 1.0
    if len(simple_rules):
        rivals = np.array([*simple_rules, priors])
        gains, sizes, losses = zip(*(_alone(lists, s) for s in lists.scores(rivals)), strict=True)
        best, size = rivals[np.argmax(gains)], sizes[np.argmax(gains)]
        lead = max(min(losses) - softmax_loss(lists)(weights)[0], 1e-9)
        n_free = by_group.shape[1] + _freedom(lists, SOFTMAX_RIDGE)
        best, trust = size * best, max(1 - CHANCE_GAIN * n_free / lead, MIN_TRUST)

    top = lists.top(weights, TOP)
    top = top[top.relevant.any(axis=1)]
    if len(top.relevant):
        top.center()
        top.features[:, :, ~is_used] = 0
        ridge = NDCG_RIDGE * min(1, FEW_LISTS / len(top.relevant))
        weights = _minimize(ndcg_loss, top, weights, ridge, 15)
    return (best + trust * (weights - best)) * is_used


def _alone(lists: Candidates, scores: np.ndarray) -> tuple[float, float, float]:
    """The NDCG of these scores, the size that suits their softmax loss best, and that loss."""
    targets, lowered = _targets(lists), scores - scores.max(axis=1, keepdims=True)
    worth, hit = targets.sum(axis=1, dtype=float), np.sum(targets * lowered, dtype=float)
    loss, size = min(
        (worth @ np.log(np.exp((size * lowered).clip(-50)).sum(axis=1)) - size * hit, size)
        for size in SIZES
    )
    return lists.weights @ lists.ndcg(scores), size, loss


def _pruned(
    lists: Candidates, weights: np.ndarray, costly: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Drop the set that the others replace best, again and again, by the softmax's curvature."""
    is_used, left = np.ones(len(weights), bool), list(costly)
    if not left:
        return weights, is_used
    n_lists = len(lists.relevant)
    some = lists[:: n_lists // CURVATURE_LISTS + 1]
    odds = softmax(some.scores(weights), axis=1)
    means, scaled = (odds[:, None] @ some.features)[:, 0], some.features * odds[:, :, None] ** 0.5
    scaled = scaled.reshape(-1, len(weights))
    curvature = (scaled.T @ scaled - means.T @ means) * (n_lists / len(odds))
    inverse = np.linalg.inv(curvature + SOFTMAX_RIDGE * np.eye(len(weights)))
    # Chance moves the root of a gain by up to about 1, so with few lists little is sure.
    too_little = max(np.sqrt(LEAST_GAIN * n_lists) - 1, 0.5) ** 2
    while left:
        steps = [np.linalg.solve(inverse[np.ix_(at, at)], weights[at]) for at in left]
        losses = [weights[at] @ step / 2 for at, step in zip(left, steps, strict=True)]
        if min(losses) > too_little:
            break
        at = left.pop(int(np.argmin(losses)))
        others = inverse[:, at] @ np.linalg.inv(inverse[np.ix_(at, at)])
        weights, inverse = weights - others @ weights[at], inverse - others @ inverse[at]
        is_used[at] = False
    return weights * is_used, is_used


def _freedom(lists: Candidates, ridge: float) -> float:
    """How many weights a fit under this ridge sets, in effect."""
    evidence = len(lists.relevant) * np.linalg.eigvalsh(lists.covariance())
    return float(np.sum(evidence / (evidence + ridge)))


def _targets(lists: Candidates) -> np.ndarray:
    """By place. A list with h relevant items weighs about √h, and on average 1."""
    worth = (lists.weights / np.sqrt(lists.n_relevant.clip(1))).astype(np.float32)
    targets = lists.relevant * worth[:, None]
    return targets * (len(targets) / targets.sum())


def softmax_loss(lists: Candidates) -> Loss:
    """Summed over the lists."""
    targets = _targets(lists)
    wanted, worth = lists.gradient(targets), targets.sum(axis=1)
    size = max(_BLOCK_BYTES // max(lists.features[:1].nbytes, 1), 1)
    blocks = [(lists[part], worth[part]) for part in spans(len(worth), size)]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = -wanted @ weights, -wanted
        for block, shares in blocks:
            odds = block.scores(weights)
            highest = odds.max(axis=1)
            odds -= highest[:, None]
            sums = np.exp(np.maximum(odds, -50, out=odds), out=odds).sum(axis=1)
            value += shares @ (np.log(sums, dtype=float) + highest)
            odds *= (shares / sums)[:, None]
            gradient += block.gradient(odds)
        return float(value), gradient

    return loss


def ndcg_loss(lists: Candidates) -> Loss:
    """Minus the sum of the lists' NDCG, with sigmoids for the ranks and for the cut after 10."""
    rows, places = np.nonzero(lists.relevant)
    by_list = sparse.csr_array((np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))))
    covariance = lists.covariance()
    worth = (lists.weights / lists.weights.mean() / lists.ideal_gains())[rows]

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
    loss_of: Callable[[Candidates], Loss],
    lists: Candidates,
    start: np.ndarray,
    ridge: float,
    max_iter: int,
) -> np.ndarray:
    loss, n_lists = loss_of(lists), len(lists.relevant)
    # The features are strongly correlated, and whitened they take a fraction of the iterations.
    ridged = lists.covariance() + (0.01 + ridge / n_lists) * np.eye(len(start))
    basis = np.linalg.inv(np.linalg.cholesky(ridged)).T

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        move = basis @ point
        value, gradient = loss(start + move)
        value, gradient = value + ridge * move @ move / 2, gradient + ridge * move
        return value / n_lists, gradient @ basis / n_lists

    options = {"maxiter": max_iter, "ftol": 1e-6}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return start + basis @ found.x
