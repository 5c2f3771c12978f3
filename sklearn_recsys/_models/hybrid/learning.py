"""From a hold-out's lists to the weights: first those of new items, and then those of own ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._solvers.blend import Candidates, learn_weights, reciprocal, spreads
from .candidates import Gathered
from .plan import Feature, Weights
from .signals import SIGNALS
from .terms import ItemBias, Own, Path

# The new items that a user's own are compared with.
N_RIVALS = 30
# Without evidence: how far an own item is above a new one, and how much of its score as a new
# item it keeps. That score is inflated, since the item is part of the user's history.
OWN_LEAD, OWN_SHARE = 1.5, 0.3
# The share of its prior that a feature of the item alone has for an own item.
BIAS_SHARE = 0.5
# What an own item gets beyond its learned lead, where the hold-out flatters new items.
UNTIMED_LEAD = 1.5
# The least weight of the new items' score beside the own ones'. It must keep their order.
MIN_NEW_SHARE = 0.1


@dataclass(frozen=True)
class Learned:
    weights: Weights
    # By signal, the sums of the standardised weights, and NDCG@10 on the hold-out.
    totals: pd.Series
    scores: pd.Series


def learn(
    features: list[Feature], names: list[str], lists: Gathered, splits_baskets: bool
) -> Learned:
    """`names` are the signals. The features are in the plan's order, with the own ones last.

    Items of one basket give each other away. So a hold-out that `splits_baskets` makes new items
    look easier to predict than they are, and is believed only in part.
    """
    new = np.zeros(len(features))
    new[: lists.new.features.shape[2]] = _of_new_items(features, lists)
    is_own, own = np.array([isinstance(feature.term, Own) for feature in features]), new
    if splits_baskets:
        priors = [feature.prior for feature in features] * reciprocal(lists.spreads)
        new = (new + priors * ~is_own) / 2
    if "repeats" in names:
        own = _of_own_items(features, names, lists, new, UNTIMED_LEAD * splits_baskets)

    standardised = np.where(is_own, own, new) * lists.spreads
    totals = [standardised[[f.signal == name for f in features]].sum() for name in names]
    scores = {}
    if lists.n_users:
        for name in names:
            first = next(f for f in features if f.signal == name and f.is_baseline)
            alone = np.array([feature is first for feature in features], float)
            scores[name] = _ndcg(lists, alone, alone)
        scores["all"] = _ndcg(lists, new, own)
    pairs = zip(new.tolist(), own.tolist(), strict=True)
    return Learned(
        {feature.name: pair for feature, pair in zip(features, pairs, strict=True) if any(pair)},
        pd.Series(totals, names, name="weight"),
        pd.Series(scores, dtype=float, name="ndcg"),
    )


def _of_new_items(features: list[Feature], lists: Gathered) -> np.ndarray:
    n_features = lists.new.features.shape[2]
    features, factors = features[:n_features], reciprocal(lists.spreads[:n_features])
    if not n_features:
        return factors
    useful = lists.new[lists.new.relevant.any(axis=1) & (lists.new.weights > 0)]
    useful.features[...] *= factors.astype(np.float32)
    useful.center()
    priors = np.array([feature.prior for feature in features])
    baselines = np.eye(n_features)[[feature.is_baseline for feature in features]]
    groups = np.unique([feature.signal for feature in features], return_inverse=True)[1]
    # Two hops take most of a list's time. Each path is two features.
    far = [n for n, f in enumerate(features) if isinstance(f.term, Path) and f.term.first]
    costly = [np.array([n, n + 1]) for n in far[::2] if not features[n].is_baseline]
    weights = learn_weights(useful, priors, groups, baselines, costly)
    return np.maximum(weights, [SIGNALS[feature.signal].floor for feature in features]) * factors


def _of_own_items(
    features: list[Feature], names: list[str], lists: Gathered, new: np.ndarray, extra_lead: float
) -> np.ndarray:
    """An own item's score is made of its own features, its biases, and each signal's part of the
    score that it would have as a new item. So there are few weights to learn."""
    had = next(number for number, f in enumerate(features) if f.name == "repeats.had")
    direct = [n for n, f in enumerate(features) if isinstance(f.term, Own | ItemBias) and n != had]
    parts = [new * [feature.signal == name for feature in features] for name in names]
    # Features × the columns that are learned.
    mixing = np.vstack([np.eye(len(features))[direct], parts]).T
    priors = [
        f.prior if isinstance(f.term, Own) else BIAS_SHARE * f.prior
        for f in map(features.__getitem__, direct)
    ]
    own = lists.own[lists.own.weights > 0]
    if not own.allowed.any():
        scaled = priors * reciprocal(lists.spreads[direct])
        return mixing @ [*scaled, *[OWN_SHARE] * len(names)] + OWN_LEAD * np.eye(len(new))[had]

    columns = own.features @ mixing.astype(np.float32)
    cells = columns[own.allowed]
    scales = spreads(cells[None], np.ones((1, len(cells)), bool))
    factors, means = reciprocal(scales), cells.mean(axis=0, dtype=float)
    columns = ((columns - means) * factors).astype(np.float32)

    rivals = lists.new[lists.own.weights > 0]
    rivals = rivals.top(new[: rivals.features.shape[2]], N_RIVALS)
    new_scores = rivals.features @ new[: rivals.features.shape[2]]
    level = new_scores[rivals.allowed].mean() if rivals.allowed.any() else 0.0
    # The columns, then 1 for an own item, and then the score of a new one.
    n_own, n_columns = columns.shape[1:]
    joint = np.zeros((len(columns), n_own + new_scores.shape[1], n_columns + 2), np.float32)
    joint[:, :n_own, :-2], joint[:, :n_own, -2], joint[:, n_own:, -1] = (
        columns,
        1,
        new_scores - level,
    )
    both = _joined(own, rivals, joint)
    both = both[both.relevant.any(axis=1)]
    both.center()

    start = np.array([*priors, *(OWN_SHARE * scales[len(direct) :]), OWN_LEAD, 1])
    groups = np.array([*[0] * len(direct), *[1] * len(names), 2, 3])
    is_baseline = [
        f.is_baseline and isinstance(f.term, Own) for f in map(features.__getitem__, direct)
    ]
    baselines = np.eye(len(start))[np.flatnonzero(is_baseline)]
    baselines[:, -2:] = 2, MIN_NEW_SHARE
    *weights, lead, new_share = learn_weights(both, start, groups, baselines)
    weights, new_share = weights * factors, max(new_share, MIN_NEW_SHARE)
    found = mixing @ weights / new_share
    found[had] = (lead - means @ weights) / new_share + level + extra_lead
    return found


def _joined(own: Candidates, new: Candidates, features: np.ndarray) -> Candidates:
    return replace(
        own,
        features=features,
        allowed=np.hstack([own.allowed, new.allowed]),
        relevant=np.hstack([own.relevant, new.relevant]),
        n_relevant=own.n_relevant + new.n_relevant,
    )


def _ndcg(lists: Gathered, new: np.ndarray, own: np.ndarray) -> float:
    """The mean over all the hold-out's users."""
    scores = [
        part.features @ weights[: part.features.shape[2]].astype(np.float32)
        for part, weights in [(lists.own, own), (lists.new, new)]
    ]
    both = _joined(lists.own, lists.new, np.hstack(scores)[:, :, None])
    return float(both.ndcg(np.ones(1)).sum() / lists.n_users)
