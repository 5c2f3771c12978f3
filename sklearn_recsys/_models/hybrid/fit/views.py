"""The items as they were when each list of a hold-out was made."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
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


class View(NamedTuple):
    """What some lists of a hold-out know of the items."""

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
    ) -> "View":
        keep = ItemFilter() if known.all() else ItemFilter(np.flatnonzero(known), known)
        return cls(lists, facts, known, keep, biases)


def views_of_all(holdout: Holdout, facts: Facts, known: np.ndarray) -> Iterator[View]:
    """For lists that are all made at one time."""
    view = View.of(slice(None), facts, known)
    return (view._replace(lists=part) for part in spans(holdout.test.n_rows, BLOCK_LISTS))


def views_of(
    signals: dict[str, Signal], plan: Plan, whole: Training, holdout: Holdout
) -> Iterator[View]:
    facts, own_sums = attrgetter("facts", "sums")(next(iter(signals.values())))
    if holdout.moments is None:
        yield from views_of_all(holdout, facts, own_sums["users"] > 0)
        return
    moments, firsts = np.unique(holdout.moments, return_index=True)
    wanted = {name: signal.counts(facts, signal.params) for name, signal in signals.items()}
    counts = list({FadedCount(), *(c for own in wanted.values() for c in own.values())})
    gains = whole.total(partial(_gains, counts, moments))
    sums = dict.fromkeys(counts, np.zeros(plan.n_items))
    for number, (first, stop) in enumerate(zip(firsts, [*firsts[1:], None], strict=True)):
        duration = moments[number] - moments[max(number - 1, 0)]
        for at, count in enumerate(counts):
            gain = gains[str(at)][[number]].toarray()[0]
            sums[count] = count.kept_share(duration) * sums[count] + gain
        terms = {
            name: replace(
                signals[name], sums=signals[name].sums | {key: sums[c] for key, c in own.items()}
            ).terms()
            for name, own in wanted.items()
            if own
        }
        # A bias that cannot be had as of then would know what came later, and so stays 0.
        biases = np.zeros((plan.n_items, len(plan.biases)))
        for column, feature in enumerate(plan.features[plan.at_biases]):
            if feature.signal in terms:
                term = terms[feature.signal][feature.name.partition(".")[2]]
                biases[:, column] = cast(ItemBias, term).values()
        lists = slice(first, stop or len(holdout.moments))
        yield View.of(lists, replace(facts, now=moments[number]), sums[FadedCount()] > 0, biases)


def _gains(
    counts: list[FadedCount], moments: np.ndarray, history: History
) -> dict[str, sparse.csr_array]:
    return {str(at): count.gains(history, moments) for at, count in enumerate(counts)}
