"""From a sample of a log's users to its `Settings`."""

from dataclasses import replace

import numpy as np

from ..._data.clock import Clock
from ..._data.events import Events
from .history import History, likes
from .settings import Settings

MAX_EVENTS = 1_000_000
# With times there are three paths of two hops in place of one, so each goes on from fewer items.
N_MIDDLES, N_MIDDLES_WITH_TIMES = 100, 40
# An item is ubiquitous if this share of the users have it, and they are at least so many.
UBIQUITOUS_SHARE, UBIQUITOUS_USERS = 0.8, 30
# A crawler has this many times the events of the user at the 95th percentile, and at least so many.
CRAWLER_FACTOR, CRAWLER_EVENTS = 25, 1000
# The window of "order" reaches about this many items to either side, and at least 2 steps.
WINDOW_ITEMS = 10
# A trend's half-life is the time that this share of the log took at its end.
TREND_SHARES = np.array([0.01, 0.1, 0.5])


def sample_users(sizes: np.ndarray, fewest: int = 1000) -> np.ndarray:
    """Evenly spaced users with about `MAX_EVENTS` events in all. `sizes` is each user's number."""
    return spaced(len(sizes), max(len(sizes) * MAX_EVENTS // max(int(sizes.sum()), 1), fewest))


def spaced(n: int, most: int) -> np.ndarray:
    """At most so many of range(n), at even distances."""
    return np.arange(min(n, most)) * n // min(n, most)


def taste_size(users_by_item: np.ndarray, n_users: int) -> tuple[int, float]:
    """`k` and `w0`. A wide, sparse catalogue needs many factors, and a light pull toward 0."""
    n_items, n_shared = np.count_nonzero(users_by_item), np.count_nonzero(users_by_item > 1)
    k = 64 if n_shared < 8_000 else 128 if n_shared < 25_000 else 192
    # The factors of a large log are held to about 400 MB.
    k = min(k, max(10**8 // (n_users + len(users_by_item)) // 64 * 64, 64))
    return k, float(np.clip(np.sqrt(users_by_item.sum() / n_users / n_items), 0.03, 0.2))


def survey(sample: Events, is_target: np.ndarray, clock: Clock | None) -> Settings:
    """What the log decides. The estimator then puts in its parameters, which are 0 here."""
    sample = likes(sample)
    sizes = sample.pattern.row_counts()
    typical = np.quantile(sizes[sizes > 0], 0.95, method="lower")
    settings = Settings(
        k=0,
        w0=0.0,
        seed=0,
        n_neighbors=0,
        n_middles=N_MIDDLES,
        type_weights=np.ones(len(is_target)),
        is_target=is_target,
        has_values=bool(np.ptp(sample.totals / sample.weights) > 1e-9 * sample.totals.max()),
        is_ubiquitous=np.zeros(sample.pattern.n_columns, bool),
        max_events=float(max(CRAWLER_EVENTS, CRAWLER_FACTOR * typical)),
        usual_items=1.0,
        has_times=False,
        uses_order=False,
        has_clock=False,
        window=2,
        now=clock.now if clock else 0.0,
        span=1.0,
        half_lives=np.ones(3),
    )
    history = History.to_learn_from(sample, settings)
    n_items, has_times = history.pairs.row_counts(), bool(history.ages.any())
    settings = replace(
        settings,
        type_weights=_type_weights(history),
        is_ubiquitous=_ubiquitous(history),
        usual_items=float(np.quantile(n_items[n_items > 0], 0.99, method="lower")),
        has_times=has_times,
        n_middles=N_MIDDLES_WITH_TIMES if has_times else N_MIDDLES,
    )
    return _with_times(History(history.events, settings), clock)


def _ubiquitous(history: History) -> np.ndarray:
    """None is ubiquitous if together they make over half the pairs, as in a small catalogue."""
    counts, n_users = history.pairs.column_counts(), np.count_nonzero(history.pairs.row_counts())
    found = counts >= max(UBIQUITOUS_SHARE * n_users, UBIQUITOUS_USERS)
    return found & (2 * counts[found].sum() <= counts.sum())


def _type_weights(history: History) -> np.ndarray:
    """1 for a target. Another type counts by the share of its pairs that have a target event."""
    is_target, types = history.settings.is_target, history.events.types
    weights = np.ones(len(is_target))
    for code in np.flatnonzero(~is_target):
        converted = history.has_target[history.by_pair(types == code) > 0]
        weights[code] = np.sqrt((converted.sum() + 0.5) / (len(converted) + 5))
    # A type that is never followed by a target, such as a view by a visitor, still shows a taste.
    return weights.clip(0.1)


def _with_times(history: History, clock: Clock | None) -> Settings:
    settings, events = history.settings, history.events
    if clock is None or not np.ptp(events.times):
        return settings
    has_later_step = history.ages[:-1] > history.ages[1:]
    steps = history.baskets[0]
    window = max(round(WINDOW_ITEMS * steps.n_rows / len(steps.indices)), 2)
    if _are_positions(events, has_later_step, clock):
        gap = float(np.median(np.diff(events.times)[has_later_step]))
        return replace(settings, window=window, span=100 * gap)

    ages = np.sort((settings.now - events.times).clip(0))
    if not ages[-1]:
        return replace(settings, window=window)
    # With coarse times, such as months, the last one alone may be more than a share of the log.
    least = ages[ages.searchsorted(0, "right")] / 2
    half_lives = np.quantile(ages, TREND_SHARES).clip(least * np.array([1, 2, 4]))
    span = max(float(np.quantile(ages, 0.99)), 2 * least)
    return replace(settings, has_clock=True, window=window, span=span, half_lives=half_lives)


def _are_positions(events: Events, has_later_step: np.ndarray, clock: Clock) -> bool:
    """Whether the times only count each user's steps: most start at 0 or 1, and go up by one."""
    if clock.origin is None or clock.has_dates or not has_later_step.any():
        return False
    first = float(clock.origin[0]) + events.times.min()
    if abs(first) > 1.5 * np.median(np.diff(events.times)[has_later_step]):
        return False
    ranks, pattern = np.unique(events.times, return_inverse=True)[1], events.pattern
    firsts, gaps = (
        ranks[pattern.indptr[:-1][pattern.row_counts() > 0]],
        np.diff(ranks)[has_later_step],
    )
    return bool(np.median(gaps) == 1 and np.median(firsts) == firsts.min())
