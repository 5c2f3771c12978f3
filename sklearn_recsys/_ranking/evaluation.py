"""Ranking metrics of a fitted recommender on held-out rows, over the whole catalogue."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import numpy as np

from .._data.ids import locate
from .._data.interactions import TrainingLog
from .._data.log import Log
from .._data.pairs import collect
from .._utils.messages import Argument, Message, warn
from .._utils.params import check_flag, check_number
from .._utils.threads import Threads
from .filters import ItemFilter

Metric: TypeAlias = Literal[
    "ndcg", "precision", "recall", "map", "mrr", "hit_rate", "coverage", "novelty"
]
METRICS = list(get_args(Metric))


def check_options(n: int, min_rating: float | None, exclude_seen: bool) -> None:
    check_number("n", n, minimum=1, integer=True)
    check_number("min_rating", min_rating, minimum=-np.inf, also=[None])
    check_flag("exclude_seen", exclude_seen)


def evaluate(
    top: Callable[[np.ndarray, ItemFilter], np.ndarray],
    user_ids: np.ndarray,
    item_ids: np.ndarray,
    training: TrainingLog,
    log: Log,
    n: int,
    min_rating: float | None,
    exclude_seen: bool,
    threads: Threads,
) -> dict[str, float]:
    """`top` gives the n best items of these users."""
    check_options(n, min_rating, exclude_seen)
    if log.values is None and min_rating is not None:
        raise ValueError(f"min_rating={min_rating} needs ratings, but y is None. Pass y.")
    values = np.ones(len(log.users.codes)) if log.values is None else log.values
    liked = values > 0 if min_rating is None else values >= min_rating
    users = locate(log.users.distinct, user_ids, "user")
    items = locate(log.items.distinct, item_ids, "item")
    shape = len(users), len(items)
    test = collect(log.users.codes, log.items.codes, liked.astype(float), None, shape, threads)
    rows, pair_items, relevant = test.pattern.rows(), items[test.pattern.indices], test.totals > 0
    n_items = len(item_ids)

    if (users < 0).sum() > len(users) / 2:
        problem = (
            f"{(users < 0).mean():.0%} of the test users were not in the training rows, so they "
            "are scored on the fallback list. To hold out part of each user's rows instead, use "
        )
        warn(Message(problem, Argument("cv=sklearn_recsys.model_selection.PerUserKFold()"), "."))
    if exclude_seen:
        history = training.pairs.pattern
        trained = _keys(history.rows(), history.indices, n_items)
        seen = _among(_keys(users[rows], pair_items, n_items), trained)
        if seen.all() and len(seen) == len(trained):
            # These are the training pairs: excluding them would make every train score 0.
            exclude_seen = False
        else:
            if (seen & relevant).sum() > relevant.sum() / 2:
                problem = (
                    f"{seen[relevant].mean():.0%} of the relevant test pairs were seen in training "
                    "and do not count. To count repeats, use "
                )
                warn(Message(problem, Argument("ranking_scorer(exclude_seen=False)"), "."))
            relevant &= ~seen

    n_relevant = np.bincount(rows[relevant], minlength=len(users))
    judged = np.flatnonzero(n_relevant)
    if not len(judged):
        warn("No test row is relevant (y > 0, or y >= min_rating, and unseen), so the score is 0.")
        return dict.fromkeys(METRICS, 0.0)
    keep = ItemFilter().hiding(history, users[judged]) if exclude_seen else ItemFilter()
    listed = top(users[judged], keep)
    wanted = _keys(rows, pair_items, n_items)[relevant & (pair_items >= 0)]
    hits = _among(_keys(judged[:, None], listed, n_items), wanted)
    shown = listed[listed >= 0]
    shares = training.popularity[shown].clip(1) / len(user_ids)
    return _accuracy(hits, n_relevant[judged], n) | {
        "coverage": np.count_nonzero(np.bincount(shown)) / n_items,
        "novelty": float(np.log2(1 / shares).sum() / max(len(shown), 1)),
    }


def _keys(rows: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    """One number for each pair, or −1 if it has an unknown half."""
    return np.where((rows >= 0) & (items >= 0), rows.astype(np.int64) * n_items + items, -1)


def _among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)


def _accuracy(hits: np.ndarray, n_relevant: np.ndarray, n: int) -> dict[str, float]:
    ranks = np.arange(1, hits.shape[1] + 1)
    possible = np.minimum(n_relevant, min(n, n_relevant.max()))
    best = np.cumsum(1 / np.log2(np.arange(2, possible.max() + 2)))[possible - 1]
    found = hits.sum(axis=1)
    per_user = {
        "ndcg": (hits / np.log2(ranks + 1)).sum(axis=1) / best,
        "precision": found / n,
        "recall": found / n_relevant,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / possible,
        "mrr": (hits / ranks).max(axis=1),
        "hit_rate": found > 0,
    }
    return {name: float(values.mean()) for name, values in per_user.items()}
