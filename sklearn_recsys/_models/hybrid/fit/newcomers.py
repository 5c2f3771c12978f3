"""The weights of the terms for items without rows, learned on items that pretend to have none.

The hold-out's lists are made again from a random part of the catalogue, by features alone. That
gives the order among newcomers. Their level beside known items follows from how often each kind
is right, and from how many picks go to items without rows.
"""

import os
from dataclasses import replace

import numpy as np

from ...._solvers.blend import Candidates
from ...._utils.threads import Threads
from ..score.plan import Plan, Weights, features_of
from ..score.terms import ItemBias
from ..signals import Signal
from .candidates import Gathered, gather
from .holdout import Holdout
from .learning import order_of_new_items
from .views import views_of_all

HIDDEN_SHARE = float(os.getenv("HID", 0.2))
# A log without a clock cannot show how often a newcomer is picked. It is taken to be this many
# times as often as the average item, until there are so many that most must be dead stock.
NOVELTY = 3


def learn_newcomers(
    signals: dict[str, Signal],
    holdout: Holdout,
    known: Gathered,
    weights: Weights,
    rng: np.random.Generator,
    threads: Threads,
) -> Weights:
    """`known` are the lists that the `weights` were learned on. The intercept lacks `blank_score`."""
    facts, has_rows = (
        next(iter(signals.values())).facts,
        next(iter(signals.values())).sums["users"] > 0,
    )
    is_hidden = np.zeros(len(has_rows), bool)
    is_hidden[rng.permutation(np.flatnonzero(has_rows))[: round(HIDDEN_SHARE * has_rows.sum())]] = (
        True
    )
    found = {
        name: s.with_newcomers(np.flatnonzero(is_hidden), threads) for name, s in signals.items()
    }
    pretending = {name: signal for name, signal in found.items() if signal is not None}
    if not pretending:
        return {}
    plan = Plan(
        pretending, {f.name: (1, 1) for f in features_of(pretending) if f.term.is_for_newcomers}
    )
    hidden_test = replace(holdout, test=holdout.test.only(is_hidden[holdout.test.indices]))
    lists = gather(plan, views_of_all(hidden_test, facts, is_hidden), hidden_test, rng, threads)
    order = order_of_new_items(plan.features, lists)
    intercept = next(n for n, feature in enumerate(plan.features) if feature.term.is_intercept)
    order[intercept] = 0
    of_known = np.array([weights.get(f.name, (0, 0))[0] for f in Plan(signals).features])
    n_rowless_picks, n_rowless = known.n_rowless
    n_hidden, n_picks = is_hidden.sum(), len(holdout.test.indices)
    # Picks for each item without rows, beside those for each hidden one.
    ratio = NOVELTY * n_hidden / max(n_hidden + (~has_rows).sum(), 1)
    if facts.has_clock:
        expected = n_picks / max(holdout.test.n_rows, 1) / has_rows.sum() * n_rowless
        ratio = (n_rowless_picks + 1) / (expected + 1)
    order[intercept] = _lead(known.new, of_known, lists.new, order) + np.log(max(ratio, 1e-6))
    if os.getenv("V"):
        print(
            dict(zip([f.name for f in plan.features], (order * lists.spreads).round(2))),
            "ratio",
            ratio,
            "level",
            order[intercept],
            len(lists.new.allowed),
        )
    return {
        feature.name: (weight, 0.0)
        for feature, weight in zip(plan.features, order.tolist(), strict=True)
    }


def _lead(
    known: Candidates, of_known: np.ndarray, hidden: Candidates, of_hidden: np.ndarray
) -> float:
    """What hidden items' scores lack, if scores are log odds: by the first places of each kind."""

    def level(lists: Candidates, weights: np.ndarray) -> float:
        weights = weights[: lists.features.shape[2]]
        top = lists.top(weights, 10)
        if not top.allowed.any():
            return np.nan
        return float(
            (top.features @ weights)[top.allowed].mean() - np.log(top.relevant.sum() + 0.5)
        )

    return float(np.nan_to_num(level(known, of_known) - level(hidden, of_hidden)))


def with_newcomers(
    signals: dict[str, Signal], weights: Weights, threads: Threads
) -> tuple[dict[str, Signal], Weights]:
    """The final signals with their real newcomers, whose intercept makes up for the other biases."""
    nothing = np.empty(0, int)
    ready = {name: s.with_newcomers(nothing, threads) or s for name, s in signals.items()}
    intercepts = [
        f.name for f in features_of(ready) if f.term.is_for_newcomers and f.term.is_intercept
    ]
    lead = {name: (weights[name][0] - blank_score(signals, weights), 0.0) for name in intercepts}
    return ready, weights | lead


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
