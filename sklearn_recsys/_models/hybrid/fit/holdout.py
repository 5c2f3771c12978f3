"""Rows kept from the signals, so that their weights are learned on what they have not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ...._data.events import Events
from ...._data.pairs import Pattern
from ..history import History

MAX_LISTS = 3000
# With fewer lists to learn from, fixed weights do better.
MIN_LISTS = 30
RANDOM_SHARE = 0.1
# The chance that each row of a repeated pair is held out. It is above RANDOM_SHARE, at which the
# weights would learn that users seldom come back.
REPEAT_SHARE = 0.4
# The chance of cutting a user earlier, at their last new item, is this times the share of the users
# whose last step is all repeats.
EARLIER_SHARE = 0.7


@dataclass(frozen=True)
class Holdout:
    """Some lists to learn from."""

    # A row for each list: its user, the history that it is made from, and the right items.
    users: np.ndarray
    histories: Events
    test: Pattern
    # Each list's weight in learning the order of new items, and in learning own items' weights.
    new_weights: np.ndarray
    own_weights: np.ndarray
    # Whether the test items are what the users had next.
    predicts_next: bool = False
    # In a replay, the time as of which each list is made: a few distinct ones, in order. Otherwise
    # all are made at the end of the signals' rows.
    moments: np.ndarray | None = None

    @classmethod
    def of_users(
        cls, train: Events, held: Pattern, users: np.ndarray, own_weights: np.ndarray | None = None
    ) -> "Holdout":
        """One list for each of these users."""
        ones = np.ones(len(users))
        own_weights = ones if own_weights is None else own_weights
        return cls(users, train.take(users), held.take(users)[0], ones, own_weights)


def of_split(train: History, test: History, rng: np.random.Generator) -> Holdout:
    """Of a splitter's rows."""
    held = test.pairs.only(test.by_pair(is_wanted(test)) > 0)
    has_both = (train.pairs.row_counts() > 0) & (held.row_counts() > 0)
    return Holdout.of_users(train.events, held, _sample(np.flatnonzero(has_both), rng))


def nothing(history: History, rng: np.random.Generator) -> Holdout:
    """Lists with no right items, which serve only to measure the scale of each feature."""
    users = _sample(np.flatnonzero(history.pairs.row_counts()), rng)
    return Holdout.of_users(history.events, history.pairs.only(history.ones == 0), users)


def last_steps(history: History, rng: np.random.Generator) -> Holdout:
    """Each user is cut before their last target event, or before their last new target item."""
    events, wanted = history.events, is_wanted(history)
    pattern, times = events.pattern, events.times
    first_met = history.least(times)[history.places]
    # By user: their first event, their last target event, and when they first met their last new
    # target item.
    start = -_greatest_by_row(pattern, -times, history.is_specific)
    last = _greatest_by_row(pattern, times, wanted)
    last_new = _greatest_by_row(pattern, first_met, wanted)
    # In a log of short histories, the signals must keep half of the steps that follow another.
    n_following = history.steps.max(initial=0) - np.count_nonzero(pattern.row_counts())
    users = rng.permutation(np.flatnonzero(last > start))
    users = _sample(users[: max(n_following // 2, MIN_LISTS)], rng)
    has_new = last_new[users] == last[users]
    is_earlier, own_weights = _cut_earlier(has_new, last_new[users] > start[users], rng)
    cuts = np.full(pattern.n_rows, np.inf)
    cuts[users] = np.where(is_earlier, last_new[users], last[users])
    cut = pattern.repeat_by_row(cuts)
    held = history.pairs.only(history.by_pair(wanted & ((times == cut) | (first_met == cut))) > 0)
    holdout = Holdout.of_users(events.only(times < cut), held, users, own_weights)
    return replace(holdout, predicts_next=True)


def at_random(history: History, rng: np.random.Generator) -> Holdout:
    """Hold out some target events with all their rows, and one row of most that have several."""
    events, wanted = history.events, is_wanted(history)
    pattern, counts = events.pattern, events.weights
    is_held = wanted & (rng.random(len(counts)) < RANDOM_SHARE ** counts.clip(1))
    loses_a_row = wanted & (counts >= 2) & (rng.random(len(counts)) > (1 - REPEAT_SHARE) ** counts)
    # A user must keep a pair, even if every held-out pair loses its events of all types.
    in_held_pair = (history.by_pair(is_held) > 0)[history.places]
    is_usable = (pattern.row_sums(is_held | loses_a_row) > 0) & (
        pattern.row_sums(~in_held_pair) > 0
    )
    users = _sample(np.flatnonzero(is_usable), rng)
    has_new = pattern.row_sums(history.by_pair(~is_held)[history.places] == 0)[users] > 0
    can_be_earlier = (pattern.row_sums(is_held)[users] > 0) & history.facts.has_types
    is_earlier, own_weights = _cut_earlier(has_new, can_be_earlier, rng)
    is_held, loses_a_row = (mask & _of_users(pattern, users) for mask in (is_held, loses_a_row))
    gone = is_held | (in_held_pair & _of_users(pattern, users[is_earlier]))
    left = counts - loses_a_row
    train = replace(events, weights=left, totals=events.totals * (left / counts)).only(~gone)
    held = history.pairs.only(history.by_pair(is_held | loses_a_row) > 0)
    return Holdout.of_users(train, held, users, own_weights)


def is_wanted(history: History) -> np.ndarray:
    """By event: whether it may be held out. A ubiquitous item would teach nothing."""
    return history.is_target_event & history.is_specific


def _cut_earlier(
    has_new: np.ndarray, can_move: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Which users are cut so that a new item is held out, and each user's weight for own items.

    Where most last steps are repeats, too few lists would teach the order of new items. Those who
    are cut earlier would flatter new items beside own ones, so their weight is 0, and the others
    who could have been cut earlier weigh more.
    """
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
    return np.sort(rng.permutation(users)[:MAX_LISTS])


def _of_users(pattern: Pattern, users: np.ndarray) -> np.ndarray:
    return pattern.repeat_by_row(np.isin(np.arange(pattern.n_rows), users))
