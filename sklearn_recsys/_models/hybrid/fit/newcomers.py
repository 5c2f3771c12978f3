"""The weights of the terms for items without rows, learned on items that pretend to have none.

The hold-out's lists are made again from a random part of the catalogue, by features alone. That
gives the order among newcomers. Their level beside known items follows from how often each kind
is right, and from how many picks go to items without rows.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from ...._data.pairs import Pattern
from ...._solvers.blend import Candidates
from ...._utils.threads import Threads
from ..facts import Facts
from ..score.plan import Plan, Weights, features_of
from ..score.terms import ItemBias
from ..signals import Signal
from .candidates import Gathered, gather
from .holdout import Holdout
from .learning import order_of_new_items
from .stocks import same_stock

HIDDEN_SHARE = 0.2
# Positions show that time passes, but not how often a newcomer is picked. That is taken to be this
# many times as often as the average item. The more there are, the more must be dead stock, so it
# halves for each such share of the known items' number.
NOVELTY, HALVING_SHARE = 8, 0.1


def learn_newcomers(
    signals: dict[str, Signal],
    holdout: Holdout,
    known: Gathered,
    scores: np.ndarray,
    rng: np.random.Generator,
    threads: Threads,
) -> Weights:
    """`known` are the hold-out's lists, and `scores` those that their new items have learned."""
    first = next(iter(signals.values()))
    # One item cannot be both hidden and a lender.
    if (
        not any(s.scores_newcomers for s in signals.values())
        or np.count_nonzero(first.sums["users"]) < 2
    ):
        return {}
    has_rows, is_hidden = first.sums["users"] > 0, np.zeros(first.facts.n_items, bool)
    hidden = rng.permutation(np.flatnonzero(has_rows))[: ceil(HIDDEN_SHARE * has_rows.sum())]
    is_hidden[hidden] = True
    pretending = {name: signal.with_newcomers(hidden, threads) for name, signal in signals.items()}
    used = [f.name for f in features_of(pretending) if f.term.is_for_newcomers]
    plan, pretended = (
        Plan(pretending, dict.fromkeys(used, (1, 1))),
        _without_items(holdout, is_hidden),
    )
    # The real ones are listed too, and are never right. So dead stock lowers the level.
    lists = gather(
        plan, same_stock(pretended, first.facts, is_hidden | ~has_rows), pretended, rng, threads
    )
    is_intercept = [feature.term.is_intercept for feature in plan.features]
    weights = np.where(is_intercept, 0, order_of_new_items(plan.features, lists))
    # The pretended lists have more right items than the hold-out has among the hidden ones.
    share = max(is_hidden[holdout.test.indices].sum(), 1) / max(len(pretended.test.indices), 1)
    lead = _level(known.new, scores) - _level(lists.new, lists.new.scores(weights))
    ratio = _pick_ratio(holdout, known, has_rows, first.facts)
    weights[is_intercept] = np.nan_to_num(lead + np.log(max(share * ratio, 1e-6)))
    return {f.name: (w, 0.0) for f, w in zip(plan.features, weights.tolist(), strict=True)}


def _pick_ratio(holdout: Holdout, known: Gathered, has_rows: np.ndarray, facts: Facts) -> float:
    """How many times as often an item without rows is picked as one with rows."""
    if not facts.has_clock:
        return (NOVELTY if facts.has_times else 1) * np.exp(-_crowding(has_rows, facts))
    n_picks, n_chances = known.n_rowless
    usual_rate = len(holdout.test.indices) / holdout.test.n_rows / has_rows.sum()
    return (n_picks + 1) / (usual_rate * n_chances + 1)


def _crowding(has_rows: np.ndarray, facts: Facts) -> float:
    """How far the number of items without rows lowers the log of each one's picks."""
    n_halvings = np.sum(~has_rows) / max(has_rows.sum(), 1) / HALVING_SHARE
    # With a clock, the log has shown how many picks they have between them.
    return float(np.log1p(n_halvings) if facts.has_clock else np.log(2) * n_halvings)


def releveled(weights: Weights, before: dict[str, Signal], after: dict[str, Signal]) -> Weights:
    """After an update. Otherwise a whole catalogue of dead stock would flood the lists."""
    for name, signal in after.items():
        if signal.scores_newcomers:
            old, new = (_crowding(s.sums["users"] > 0, s.facts) for s in (before[name], signal))
            levels = {f.name for f in features_of({name: signal}) if f.term.is_intercept}
            weights = weights | {
                key: (weights[key][0] + old - new, 0.0) for key in levels & weights.keys()
            }
    return weights


def _without_items(holdout: Holdout, is_hidden: np.ndarray) -> Holdout:
    """Lists whose right items are all the hidden ones that the user has had or has next."""
    histories = holdout.histories
    had = histories.only(is_hidden[histories.pattern.indices] & (histories.totals > 0)).distinct()
    has_next = holdout.test.only(is_hidden[holdout.test.indices])
    both = had.matrix(np.ones(len(had.indices))) + has_next.matrix(np.ones(len(has_next.indices)))
    test = Pattern(both.indptr.astype(np.int64), both.indices.astype(np.int32), len(is_hidden))
    return replace(
        holdout, histories=histories.only(~is_hidden[histories.pattern.indices]), test=test
    )


def _level(lists: Candidates, scores: np.ndarray) -> float:
    """How far the scores of the first ten places are above the log of their number of hits."""
    top = replace(lists, features=scores[:, :, None]).top(np.ones(1), 10)
    if not top.allowed.any():
        return np.nan
    return float(top.features[top.allowed].mean() - np.log(top.relevant.sum() + 0.5))


def with_newcomers(
    signals: dict[str, Signal], weights: Weights, threads: Threads
) -> tuple[dict[str, Signal], Weights]:
    """The final signals with their real newcomers, whose intercept undoes the other biases."""
    ready = {name: s.with_newcomers(np.empty(0, int), threads) for name, s in signals.items()}
    weights = dict(weights)
    for feature in features_of(ready):
        if feature.term.is_for_newcomers and feature.term.is_intercept:
            lead = weights.get(feature.name, (0.0, 0.0))[0]
            weights[feature.name] = lead - blank_score(signals, weights), 0.0
    return ready, weights


def blank_score(signals: dict[str, Signal], weights: Weights) -> float:
    """What the biases give an item without rows."""
    padded = {
        name: replace(signal, sums={key: np.append(sums, 0) for key, sums in signal.sums.items()})
        for name, signal in signals.items()
    }
    used = [f for f in features_of(padded) if f.name in weights]
    return sum(
        weights[f.name][0] * f.term.values()[-1] for f in used if isinstance(f.term, ItemBias)
    )
