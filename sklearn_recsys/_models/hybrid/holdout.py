"""Rows kept from the signals, so that their weights are learned on what they have not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ..._data.pairs import Pattern
from .ranked_events import Events

MAX_USERS = 4000
# With fewer users to learn from, fixed weights do better.
MIN_USERS = 30
# On a clock, the users come from the most recently active quarter, but from at least this many.
# More would reach far into the past of a small log, where the present trend predicts nothing.
MIN_RECENT_USERS = 300
RANDOM_SHARE = 1 / 8
# The chance that each row of a repeated pair is drawn. Users come back to their items far more
# often than a random eighth of the rows shows, and at that share the weights shun those items.
REPEAT_SHARE = 0.4


@dataclass(frozen=True)
class Holdout:
    train: Events
    # Users × the items held out of `train`, and the users to learn from, who have both.
    test: Pattern
    users: np.ndarray

    @classmethod
    def of(cls, train: Events, test: Events, rng: np.random.Generator) -> "Holdout":
        users = np.flatnonzero(train.pattern.row_counts() * test.pattern.row_counts())
        return cls(train, test.pattern, _sample(users, rng))

    @classmethod
    def nothing(cls, events: Events, rng: np.random.Generator) -> "Holdout":
        """The users then serve only to measure the scale of each feature."""
        users = _sample(np.flatnonzero(events.pattern.row_counts()), rng)
        return cls(events, events.pattern.only(np.zeros(len(events.times), bool)), users)

    @classmethod
    def last_steps(cls, events: Events, clock: bool, rng: np.random.Generator) -> "Holdout":
        """On a clock, a user who left long ago would teach that the present trend is useless."""
        pattern, last = events.pattern, events.steps_back == 0
        users = rng.permutation(np.flatnonzero(pattern.row_sums(~last)))
        if clock:
            latest_first = np.argsort(-events.times[pattern.indptr[users + 1] - 1], kind="stable")
            users = users[latest_first[: max(MIN_RECENT_USERS, len(users) // 4)]]
        users = _sample(users, rng)
        held = last & _of_users(pattern, users)
        return cls(events.only(~held), pattern.only(held), users)

    @classmethod
    def random(cls, events: Events, rng: np.random.Generator) -> "Holdout":
        """Some whole pairs, and one row of most of the repeated ones."""
        pattern, counts = events.pattern, events.weights
        whole = rng.random(len(counts)) < RANDOM_SHARE
        one_row = (counts >= 2) & (rng.random(len(counts)) > (1 - REPEAT_SHARE) ** counts)
        users = np.flatnonzero(pattern.row_sums(whole | one_row) * pattern.row_sums(~whole))
        users = _sample(users, rng)
        whole, one_row = (held & _of_users(pattern, users) for held in (whole, one_row))
        left = counts - one_row
        train = replace(events, weights=left, totals=events.totals * (left / counts))
        return cls(train.only(~whole), pattern.only(whole | one_row), users)


def has_last_steps(events: Events) -> bool:
    """Whether enough users have a step before their last."""
    return int(np.count_nonzero(events.pattern.row_sums(events.steps_back > 0))) >= MIN_USERS


def _sample(users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(users)[:MAX_USERS])


def _of_users(pattern: Pattern, users: np.ndarray) -> np.ndarray:
    return pattern.repeat_by_row(np.isin(np.arange(pattern.n_rows), users))
