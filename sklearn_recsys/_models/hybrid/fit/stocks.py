"""The stock: the items as they were when each list of a hold-out was made."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from ...._lists.filters import ItemFilter
from ...._utils.threads import spans
from ..counts import FadedCount
from ..facts import Facts
from ..history import History
from ..score.plan import Plan
from ..score.terms import ItemBias
from ..signals import Signal
from ..training import Training
from .holdout import Holdout

BLOCK_LISTS = 128


class Stock(NamedTuple):
    """What a block of a hold-out's lists knows of the items."""

    lists: slice
    facts: Facts
    # By item, whether it may be listed, and the same as a filter.
    known: np.ndarray
    keep: ItemFilter
    # Items × the plan's biases. None is the plan's own.
    biases: np.ndarray | None

    @classmethod
    def of(
        cls, lists: slice, facts: Facts, known: np.ndarray, biases: np.ndarray | None = None
    ) -> "Stock":
        keep = ItemFilter() if known.all() else ItemFilter(np.flatnonzero(known), known)
        return cls(lists, facts, known, keep, biases)


def same_stock(holdout: Holdout, facts: Facts, known: np.ndarray) -> Iterator[Stock]:
    """For lists that are all made at one time."""
    stock = Stock.of(slice(None), facts, known)
    return (stock._replace(lists=part) for part in spans(holdout.test.n_rows, BLOCK_LISTS))


def stocks_of(
    signals: dict[str, Signal], plan: Plan, whole: Training, holdout: Holdout
) -> Iterator[Stock]:
    """In a replay, the signals' counts are brought forward from one moment to the next."""
    any_signal = next(iter(signals.values()))
    facts = any_signal.facts
    if holdout.moments is None:
        yield from same_stock(holdout, facts, any_signal.sums["users"] > 0)
        return
    moments, firsts = np.unique(holdout.moments, return_index=True)
    wanted = {name: signal.counts(facts, signal.params) for name, signal in signals.items()}
    # The plain count tells which items existed.
    counts = list({FadedCount(), *(c for own in wanted.values() for c in own.values())})
    gains = whole.total(partial(_gains, counts, moments))
    sums = dict.fromkeys(counts, np.zeros(plan.n_items))
    for number, (first, stop) in enumerate(zip(firsts, [*firsts[1:], None], strict=True)):
        duration = moments[number] - moments[max(number - 1, 0)]
        for at, count in enumerate(counts):
            gain = gains[str(at)][[number]].toarray()[0]
            sums[count] = count.kept_share(duration) * sums[count] + gain
        terms = {}
        for name, signal in signals.items():
            if then := {key: sums[count] for key, count in wanted[name].items()}:
                terms[name] = replace(signal, sums=signal.sums | then).terms()
        # A bias that cannot be had as of then would know what came later, and so stays 0.
        biases = np.zeros((plan.n_items, len(plan.biases)))
        for column, feature in enumerate(plan.features[plan.at_biases]):
            if feature.signal in terms:
                term = terms[feature.signal][feature.name.partition(".")[2]]
                biases[:, column] = cast(ItemBias, term).values()
        lists = slice(first, stop or len(holdout.moments))
        yield Stock.of(lists, replace(facts, now=moments[number]), sums[FadedCount()] > 0, biases)


def _gains(
    counts: list[FadedCount], moments: np.ndarray, history: History
) -> dict[str, sparse.csr_array]:
    return {str(at): count.gains(history, moments) for at, count in enumerate(counts)}
