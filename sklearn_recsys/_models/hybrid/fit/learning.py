"""From a hold-out's lists to the weights: first those of new items, and then those of own ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...._solvers.blend import Candidates, learn_weights, reciprocal, spreads
from ..score.plan import Feature, Weights
from ..score.terms import ItemBias, Own, Path
from ..signals import Signal
from .candidates import Gathered

# The new items that a user's own are compared with.
N_RIVALS = 30
# The priors of an own item: its lead over a new one, and the share that it keeps of its score as
# a new item. That score is inflated, since the item is part of the user's history.
OWN_LEAD, OWN_SHARE = 1.5, 0.3
# A simple rule such as "buy again" lists own items first.
SIMPLE_LEAD = 2
# The share of its prior that a feature of the item alone has for an own item.
BIAS_SHARE = 0.5
# What an own item gets beyond its learned lead, where the hold-out flatters new items.
UNTIMED_LEAD = 1.5
# The least weight of the new items' score beside the own ones'. It must keep their order.
MIN_NEW_SHARE = 0.1


@dataclass(frozen=True)
class Learned:
    weights: Weights
    fallback: dict[str, float]
    # By signal, the sums of the standardised weights, and NDCG@10 on the hold-out.
    totals: pd.Series
    scores: pd.Series


def learn(
    features: list[Feature], signals: dict[str, Signal], lists: Gathered, splits_baskets: bool
) -> Learned:
    """The features are in the plan's order, with the own ones last.

    Items of one basket give each other away. So a hold-out that `splits_baskets` makes new items
    look easier to predict than they are, and is believed only in part.
    """
    names, new = list(signals), np.zeros(len(features))
    new[: lists.new.features.shape[2]] = order_of_new_items(features, lists)
    is_own = np.array([isinstance(feature.term, Own) for feature in features])
    new = np.where(is_own, 0, np.maximum(new, [f.term.least_weight for f in features]))
    if splits_baskets:
        priors = [feature.prior for feature in features] * reciprocal(lists.spreads)
        new = (new + priors * ~is_own) / 2
    if is_own.any():
        own = _of_own_items(features, names, lists, new, UNTIMED_LEAD * splits_baskets)
    else:
        own = new

    standardised = np.where(is_own, own, new) * lists.spreads
    totals = [standardised[[f.signal == name for f in features]].sum() for name in names]
    scores = {}
    if lists.total_weight:
        rules = np.eye(len(features))[[f.is_simple_rule for f in features]]
        found = _ndcgs(lists, np.vstack([rules, new]), np.vstack([rules, own]))
        owners = np.array([*(f.signal for f in features if f.is_simple_rule), "all"])
        scores = {name: found[owners == name].max() for name in [*names, "all"]}
    pairs = zip(new.tolist(), own.tolist(), strict=True)
    return Learned(
        {feature.name: pair for feature, pair in zip(features, pairs, strict=True) if any(pair)},
        _of_unknown_users(features, signals, lists),
        pd.Series(totals, names, name="weight"),
        pd.Series(scores, dtype=float, name="ndcg"),
    )


def order_of_new_items(features: list[Feature], lists: Gathered) -> np.ndarray:
    n_features = lists.new.features.shape[2]
    features, factors = features[:n_features], reciprocal(lists.spreads[:n_features])
    if not n_features:
        return np.empty(0)
    useful = lists.new[lists.new.relevant.any(axis=1) & (lists.new.weights > 0)]
    useful.features[...] *= factors.astype(np.float32)
    useful.center()
    priors = np.array([feature.prior for feature in features])
    simple_rules = np.eye(n_features)[[feature.is_simple_rule for feature in features]]
    groups = np.unique([feature.signal for feature in features], return_inverse=True)[1]
    # Two hops take most of a list's time, so each is dropped, s and √s together, unless it helps.
    two_hops = [n for n, f in enumerate(features) if isinstance(f.term, Path) and f.term.first]
    costly = [np.array([n, n + 1]) for n in two_hops[::2] if not features[n].is_simple_rule]
    weights = learn_weights(useful, priors, groups, simple_rules, costly)
    return weights * factors


def _of_unknown_users(
    features: list[Feature], signals: dict[str, Signal], lists: Gathered
) -> dict[str, float]:
    """The same lists of new items, ranked by the biases of one signal alone."""
    start: dict[str, float] = {}
    for name, signal in signals.items():
        # The last signal that has a fallback wins.
        start = {f"{name}.{term}": weight for term, weight in signal.fallback().items()} or start
    at = [number for number, feature in enumerate(features) if feature.name in start]
    is_useful = lists.new.relevant.any(axis=1)
    if len(at) < 2 or not is_useful.any():
        return start
    factors = reciprocal(lists.spreads[at])
    standardised = lists.new.features[:, :, at] * factors.astype(np.float32)
    alone = replace(lists.new, features=standardised)[is_useful]
    alone.center()
    priors = np.array(list(start.values()))
    weights = learn_weights(alone, priors, np.zeros(len(at)), np.eye(len(at)))
    return dict(zip(start, (weights * factors).tolist(), strict=True))


def _of_own_items(
    features: list[Feature], names: list[str], lists: Gathered, new: np.ndarray, extra_lead: float
) -> np.ndarray:
    """The features' weights for own items, given those for `new` ones.

    An own item's score is made of its own features, its biases, and each signal's part of the
    score that it would have as a new item. So there are few weights to learn.
    """
    intercept = next(
        n for n, f in enumerate(features) if isinstance(f.term, Own) and f.term.is_intercept
    )
    least = np.array([feature.term.least_weight for feature in features])
    # The features that get a weight of their own.
    direct = [
        n for n, f in enumerate(features) if isinstance(f.term, Own | ItemBias) and n != intercept
    ]
    terms = [features[number].term for number in direct]
    priors = [term.prior if isinstance(term, Own) else BIAS_SHARE * term.prior for term in terms]
    parts = [new * [feature.signal == name for feature in features] for name in names]
    # Features × the columns that are learned.
    mixing = np.vstack([np.eye(len(features))[direct], parts]).T
    own = lists.own[lists.own.weights > 0]
    if not own.allowed.any():
        found = mixing @ [*(priors * reciprocal(lists.spreads[direct])), *[OWN_SHARE] * len(names)]
        found[intercept] = OWN_LEAD
        return np.maximum(found, least)

    columns = own.features @ mixing.astype(np.float32)
    cells = columns[own.allowed]
    scales = spreads(cells[None], np.ones((1, len(cells)), bool))
    factors, means = reciprocal(scales), cells.mean(axis=0, dtype=float)
    own = replace(own, features=((columns - means) * factors).astype(np.float32))
    both, level = _with_rivals(own, lists.new[lists.own.weights > 0], new)

    # The columns: the direct features, the signals' parts, the lead, and the new items' score.
    start = np.array([*priors, *(OWN_SHARE * scales[len(direct) :]), OWN_LEAD, 1])
    groups = np.array([*[0] * len(direct), *[1] * len(names), 2, 3])
    is_simple_rule = [term.is_simple_rule and isinstance(term, Own) for term in terms]
    simple_rules = np.eye(len(start))[np.flatnonzero(is_simple_rule)]
    simple_rules[:, -2:] = SIMPLE_LEAD, MIN_NEW_SHARE
    *weights, lead, new_share = learn_weights(both, start, groups, simple_rules)
    # Undo the standardising, and rescale so that new items keep their scores.
    weights, new_share = weights * factors, max(new_share, MIN_NEW_SHARE)
    found = np.maximum(mixing @ weights, least) / new_share
    found[intercept] = (lead - means @ weights) / new_share + level + extra_lead
    return found


def _with_rivals(own: Candidates, new: Candidates, weights: np.ndarray) -> tuple[Candidates, float]:
    """Centred lists of own items and the best new ones, and the mean score of those new ones.

    The features are those of `own`, then 1 for an own item, and then the score of a new one.
    """
    weights = weights[: new.features.shape[2]]
    rivals = new.top(weights, N_RIVALS)
    scores = rivals.features @ weights
    level = scores[rivals.allowed].mean() if rivals.allowed.any() else 0.0
    n_lists, n_own, n_columns = own.features.shape
    features = np.zeros((n_lists, n_own + scores.shape[1], n_columns + 2), np.float32)
    features[:, :n_own, :-2] = own.features
    features[:, :n_own, -2] = 1
    features[:, n_own:, -1] = scores - level
    both = _joined(own, rivals, features)
    both = both[both.relevant.any(axis=1)]
    both.center()
    return both, level


def _joined(own: Candidates, new: Candidates, features: np.ndarray) -> Candidates:
    return replace(
        own,
        features=features,
        allowed=np.hstack([own.allowed, new.allowed]),
        relevant=np.hstack([own.relevant, new.relevant]),
        n_relevant=own.n_relevant + new.n_relevant,
    )


def _ndcgs(lists: Gathered, new: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The weighted mean over the hold-out's lists, for each row of weights of new and own items."""
    both = _joined(lists.own, lists.new, np.empty(0))
    scores = lists.own.scores(own), lists.new.scores(new[:, : lists.new.features.shape[2]])
    by_list = np.array([both.ndcg(np.hstack(pair)) for pair in zip(*scores, strict=True)])
    return by_list @ lists.new.weights / lists.total_weight
