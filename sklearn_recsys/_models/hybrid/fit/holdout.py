"""Rows kept from the signals, so that their weights are learned on what they have not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ...._data.events import Events
from ...._data.pairs import Pattern
from ..history import History

MAX_USERS = 3000
# With fewer users to learn from, fixed weights do better.
MIN_USERS = 30
# On a clock, the users come from the most recently active share, but from at least this many.
# More would reach far into the past of a small log, where the present trend predicts nothing.
RECENT_SHARE, MIN_RECENT_USERS = 0.3, 300
# The weights of users' own items depend little on trends, so less recent users teach them too.
MIN_OWN_USERS = 1000
RANDOM_SHARE = 0.1
# The chance that each row of a repeated pair is held out. It is above RANDOM_SHARE, at which the
# weights would learn that users seldom come back.
REPEAT_SHARE = 0.4
# The chance of cutting a user earlier, at their last new item, is this times the share of the users
# whose last step is all repeats.
EARLIER_SHARE = 0.7
# The share of the users who keep the events that led up to their target event, as on a live site.
LIVE_SHARE = 0.5


@dataclass(frozen=True)
class Holdout:
    train: Events
    # Users × the items held out of `train`, and the users to learn from, who have both.
    test: Pattern
    users: np.ndarray
    # Each one's weight in learning how own items compare with new ones. A user who was cut earlier
    # has 0, and the others who could have been are weighted up, to keep the sample unbiased.
    user_weights: np.ndarray
    # For each, the present, if it is not that of `train`.
    now: np.ndarray | None = None
    # For each, whether they were cut late enough to teach the weights of new items. None for all.
    is_recent: np.ndarray | None = None

    @property
    def is_last_steps(self) -> bool:
        return self.now is not None

    @classmethod
    def of(cls, train: History, test: History, rng: np.random.Generator) -> "Holdout":
        """Of a splitter's rows."""
        held = test.pairs.only(test.by_pair(_is_wanted(test)) > 0)
        has_both = (train.pairs.row_counts() > 0) & (held.row_counts() > 0)
        users = _sample(np.flatnonzero(has_both), rng)
        return cls(train.events, held, users, np.ones(len(users)))

    @classmethod
    def nothing(cls, history: History, rng: np.random.Generator) -> "Holdout":
        """The users then serve only to measure the scale of each feature."""
        users = _sample(np.flatnonzero(history.pairs.row_counts()), rng)
        held = history.pairs.only(np.zeros(len(history.users), bool))
        return cls(history.events, held, users, np.ones(len(users)))

    @classmethod
    def last_steps(cls, history: History, rng: np.random.Generator) -> "Holdout":
        """Each user is cut before their last target event, or before their last new target item."""
        events, is_wanted = history.events, _is_wanted(history)
        pattern, times = events.pattern, events.times
        first_met = history.least(times)[history.places]
        start = -_greatest_by_row(pattern, -times, history.is_specific)
        # By user: their last target event, and when they first met their last new target item.
        last = _greatest_by_row(pattern, times, is_wanted)
        last_new = _greatest_by_row(pattern, first_met, is_wanted)

        users = rng.permutation(np.flatnonzero(last > start))
        n_recent = len(users)
        if history.facts.has_clock:
            n_recent = max(MIN_RECENT_USERS, round(RECENT_SHARE * len(users)))
            users = users[np.argsort(-last[users], kind="stable")]
        recent = users[:n_recent]
        learns_own = history.facts.has_other_types or history.counts.max() >= 2
        users = _sample(users[: max(n_recent, MIN_OWN_USERS if learns_own else 0)], rng)
        has_new = last_new[users] == last[users]
        is_earlier, user_weights = _cut_earlier(has_new, last_new[users] > start[users], rng)
        cuts = np.full(pattern.n_rows, np.inf)
        cuts[users] = np.where(is_earlier, last_new[users], last[users])

        cut = pattern.repeat_by_row(cuts)
        is_held = is_wanted & ((times == cut) | (first_met == cut))
        held = history.pairs.only(history.by_pair(is_held) > 0)

        # A list may be made at any moment since the user's previous target event, as at night.
        previous = _greatest_by_row(pattern, times, is_wanted & (times < cut))
        wait = cuts[users] - np.maximum(previous, start)[users]
        now = cuts[users] - rng.random(len(users)) * wait
        cuts[users] = np.where(rng.random(len(users)) < LIVE_SHARE, cuts[users], now)
        train = events.only(times < pattern.repeat_by_row(cuts))
        now = np.maximum(now, train.last_times()[users])
        return cls(train, held, users, user_weights, now, np.isin(users, recent))

    @classmethod
    def random(cls, history: History, rng: np.random.Generator) -> "Holdout":
        """Hold out some target events whole, and one row of most of those that have several."""
        events, is_wanted = history.events, _is_wanted(history)
        pattern, counts = events.pattern, events.weights
        whole = is_wanted & (rng.random(len(counts)) < RANDOM_SHARE ** counts.clip(1))
        loses_a_row = (
            is_wanted & (counts >= 2) & (rng.random(len(counts)) > (1 - REPEAT_SHARE) ** counts)
        )
        # A user must keep a pair, even if every held-out pair loses its events of all types.
        in_whole_pair = (history.by_pair(whole) > 0)[history.places]
        is_usable = (pattern.row_sums(whole | loses_a_row) > 0) & (
            pattern.row_sums(~in_whole_pair) > 0
        )
        users = _sample(np.flatnonzero(is_usable), rng)

        has_new = pattern.row_sums(history.by_pair(~whole)[history.places] == 0)[users] > 0
        has_types = history.facts.has_types
        can_be_earlier = (pattern.row_sums(whole)[users] > 0) & has_types
        is_earlier, user_weights = _cut_earlier(has_new, can_be_earlier, rng)
        whole, loses_a_row = (held & _of_users(pattern, users) for held in (whole, loses_a_row))
        gone = whole | (in_whole_pair & _of_users(pattern, users[is_earlier]))
        left = counts - loses_a_row
        train = replace(events, weights=left, totals=events.totals * (left / counts)).only(~gone)
        return cls(
            train, history.pairs.only(history.by_pair(whole | loses_a_row) > 0), users, user_weights
        )


def automatic_holdout(history: History, rng: np.random.Generator) -> Holdout:
    return (Holdout.last_steps if _has_last_steps(history) else Holdout.random)(history, rng)


def _has_last_steps(history: History) -> bool:
    """Whether enough users have a target event that is not at their first time."""
    if not history.facts.has_times:
        return False
    pattern, times = history.events.pattern, history.events.times
    start = -_greatest_by_row(pattern, -times, history.is_specific)
    last = _greatest_by_row(pattern, times, _is_wanted(history))
    return int(np.count_nonzero(last > start)) >= MIN_USERS


def _is_wanted(history: History) -> np.ndarray:
    """By event: whether it may be held out. A ubiquitous item would teach nothing."""
    return history.is_target_event & history.is_specific


def _cut_earlier(
    has_new: np.ndarray, can_move: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Which users are cut so that a new item is held out, and each user's weight."""
    chance = EARLIER_SHARE * np.count_nonzero(~has_new) / max(len(has_new), 1)
    is_eligible = can_move & ~has_new
    is_earlier = is_eligible & (rng.random(len(is_eligible)) < chance)
    return is_earlier, np.where(is_eligible, ~is_earlier / (1 - chance), 1.0)


def _greatest_by_row(pattern: Pattern, values: np.ndarray, where: np.ndarray) -> np.ndarray:
    found, filled = np.full(pattern.n_rows, -np.inf), pattern.row_counts() > 0
    starts = pattern.indptr[:-1][filled]
    found[filled] = np.maximum.reduceat(np.where(where, values, -np.inf), starts)
    return found


def _sample(users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(users)[:MAX_USERS])


def _of_users(pattern: Pattern, users: np.ndarray) -> np.ndarray:
    return pattern.repeat_by_row(np.isin(np.arange(pattern.n_rows), users))
