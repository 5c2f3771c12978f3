"""Ranking metrics from arrays: for each user, and over all the lists."""

from typing import Literal, TypeAlias, get_args

import numpy as np

UserMetric: TypeAlias = Literal["ndcg", "precision", "recall", "map", "mrr", "hit_rate"]
Metric: TypeAlias = Literal[UserMetric, "coverage", "novelty"]
USER_METRICS = list(get_args(UserMetric))
METRICS = list(get_args(Metric))


def places(rows: np.ndarray) -> np.ndarray:
    """1, 2, 3, ... along each run of the sorted `rows`."""
    counts = np.bincount(rows)
    return np.arange(1, len(rows) + 1) - (np.cumsum(counts) - counts)[rows]


def user_measures(
    rows: np.ndarray, ranks: np.ndarray, n_relevant: np.ndarray, n: int
) -> dict[str, np.ndarray]:
    """Each user's metrics, from the user and the rank of every hit, sorted in that order.

    Ranks start at 1, and each user has at least one relevant item.
    """

    def total(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rows, values, len(n_relevant)).astype(float)

    longest = min(n, int(n_relevant.max(initial=1)))
    possible = np.minimum(n_relevant, longest)
    best = np.cumsum(1 / np.log2(np.arange(2, longest + 2)))[possible - 1]
    found, so_far = total(), places(rows)
    return {
        "ndcg": total(1 / np.log2(ranks + 1)) / best,
        "precision": found / n,
        "recall": found / n_relevant,
        "map": total(so_far / ranks) / possible,
        "mrr": total((so_far == 1) / ranks),
        "hit_rate": found.clip(max=1),
    }


def novelty(showings: np.ndarray, popularity: np.ndarray, n_users: int) -> float:
    """The mean of −log₂(an item's share of the users), with each item as often as it was shown."""
    shown = showings > 0
    bits = np.log2(n_users / popularity[shown].clip(1))
    return float((showings[shown] * bits).sum() / max(showings.sum(), 1))
