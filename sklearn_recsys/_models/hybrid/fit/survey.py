"""From a sample of a log's users to its `Facts`."""

from dataclasses import replace

import numpy as np

from ...._data.clock import Clock, are_positions
from ...._data.events import Events
from ...._utils.arrays import spaced
from ..facts import Facts
from ..history import History, likes

MAX_EVENTS = 1_000_000
# An item is ubiquitous if this share of the users have it, and they are at least so many.
UBIQUITOUS_SHARE, UBIQUITOUS_USERS = 0.8, 30
# A crawler has this many times the events of the user at the 95th percentile, and at least so many.
CRAWLER_FACTOR, CRAWLER_EVENTS = 25, 1000


def sample_users(sizes: np.ndarray, fewest: int = 1000) -> np.ndarray:
    """Evenly spaced users with about `MAX_EVENTS` events in all. `sizes` is each user's number."""
    return spaced(len(sizes), max(len(sizes) * MAX_EVENTS // max(int(sizes.sum()), 1), fewest))


def find_facts(sample: Events, is_target: np.ndarray, clock: Clock | None) -> Facts:
    sample = likes(sample)
    sizes = sample.pattern.row_counts()
    typical = np.quantile(sizes[sizes > 0], 0.95, method="lower")
    facts = Facts(
        type_weights=np.ones(len(is_target)),
        is_target=is_target,
        is_ubiquitous=np.zeros(sample.pattern.n_columns, bool),
        max_events=float(max(CRAWLER_EVENTS, CRAWLER_FACTOR * typical)),
        has_values=bool(np.ptp(sample.totals / sample.weights) > 1e-9 * sample.totals.max()),
    )
    history = History.to_learn_from(sample, facts)
    facts = replace(facts, type_weights=_type_weights(history), is_ubiquitous=_ubiquitous(history))
    return facts if clock is None else _with_times(facts, history, clock)


def _ubiquitous(history: History) -> np.ndarray:
    """None is ubiquitous if together they make over half the pairs, as in a small catalogue."""
    counts, n_users = history.pairs.column_counts(), np.count_nonzero(history.pairs.row_counts())
    found = counts >= max(UBIQUITOUS_SHARE * n_users, UBIQUITOUS_USERS)
    return found & (2 * counts[found].sum() <= counts.sum())


def _type_weights(history: History) -> np.ndarray:
    """1 for a target. Another type counts by the share of its pairs that have a target event."""
    is_target, types = history.facts.is_target, history.events.types
    weights = np.ones(len(is_target))
    for code in np.flatnonzero(~is_target):
        converted = history.has_target[history.by_pair(types == code) > 0]
        weights[code] = np.sqrt((converted.sum() + 0.5) / (len(converted) + 5))
    # A type that is never followed by a target, such as a view by a visitor, still shows a taste.
    return weights.clip(0.1)


def _with_times(facts: Facts, history: History, clock: Clock) -> Facts:
    events, has_later_step = history.events, history.ages[:-1] > history.ages[1:]
    facts = replace(facts, has_times=bool(has_later_step.any()), now=clock.now)
    if facts.has_times and _counts_steps(events, clock):
        return replace(facts, span=100 * float(np.median(np.diff(events.times)[has_later_step])))
    ages = (clock.now - events.times).clip(0)
    if not np.ptp(ages):
        return facts
    # A few rows long before the others, such as unknown times written as 0, do not stretch it.
    span = min(np.quantile(ages, [0.99, 0.9]) * [1, 4])
    # With coarse times, such as months, the last one alone may be nearly all of the log.
    return replace(facts, has_clock=True, span=float(max(span, ages[ages > 0].min())))


def _counts_steps(events: Events, clock: Clock) -> bool:
    if clock.origin is None or clock.has_dates:
        return False
    is_first = np.diff(events.pattern.rows(), prepend=-1) > 0
    return are_positions(events.times, is_first, float(clock.origin[0]))
