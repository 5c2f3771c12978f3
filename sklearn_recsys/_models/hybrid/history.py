"""What the signals read of some users: their likes, by pair and by step."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.blocks import OneBlock
from ..._data.events import Events
from ..._data.pairs import Pattern
from ..._utils.lazy import lazy
from .facts import Facts

# The weight of an event, by how many steps its user has taken since. Beyond the end, it is 0.
LAST_FADE = np.array([1.0, 0.0])
SHORT_FADE = np.append(0.7 ** np.arange(16), 0.0)
LONG_FADE = np.append(1 / (1 + np.arange(200) / 3), 0.0)


def likes(events: Events) -> Events:
    """The events whose `y` is above 0.

    A negative `y`, such as a return, is taken off its pair's other events in proportion. A pair
    whose sum is 0 or less is dropped.
    """
    if events.totals.min(initial=1) > 0:
        return events
    places, gains = events.index_pairs()[1], events.totals.clip(0)
    kept_share = np.bincount(places, events.totals) / np.bincount(places, gains).clip(1e-300)
    totals = gains * kept_share.clip(0, 1)[places]
    return replace(events, totals=totals).only(totals > 0)


def dislikes(events: Events) -> Pattern:
    """The pairs that `likes` drops."""
    pairs = events.pairs()
    return pairs.pattern.only(pairs.totals <= 0)


class History(OneBlock):
    """Unless it says otherwise, an array here has a value for each pair of `pairs`."""

    def __init__(self, events: Events, facts: Facts) -> None:
        self.events, self.facts = likes(events), facts
        # Users × items, and each event's place among those pairs.
        self.pairs, self.places = self.events.index_pairs()
        # For a signal to keep what several of its terms need.
        self.shared: dict[str, Any] = {}

    @classmethod
    def to_learn_from(cls, events: Events, facts: Facts) -> "History":
        """Without the events of crawlers, whose rows stay but are empty."""
        is_person = events.pattern.row_counts() <= facts.max_events
        return cls(events.only(events.pattern.repeat_by_row(is_person)), facts)

    def fresh(self, facts: Facts | None = None) -> "History":
        """A copy without what was derived, so that what it derives is freed with it."""
        other = copy.copy(self)
        for name in [name for name in vars(other) if isinstance(vars(History).get(name), lazy)]:
            delattr(other, name)
        other.shared, other.facts = {}, facts or self.facts
        return other

    def by_pair(self, values: np.ndarray | None) -> np.ndarray:
        """The sums of a value of each event, or with None the numbers of events."""
        return np.bincount(self.places, values, len(self.pairs.indices))

    def greatest(self, values: np.ndarray) -> np.ndarray:
        """The greatest of a value of each event."""
        found = np.full(len(self.pairs.indices), -np.inf)
        np.maximum.at(found, self.places, values)
        return found

    def least(self, values: np.ndarray) -> np.ndarray:
        return -self.greatest(-values)

    def of_items(self, values: np.ndarray, unmet: float) -> np.ndarray:
        """Each pair's item's value, or `unmet` for a visitor's item that the model lacks."""
        items = self.pairs.indices
        return np.where(items < len(values), values.take(items, mode="clip"), unmet)

    def own(self, values: Callable[["History"], np.ndarray]) -> np.ndarray:
        """A feature of own items. A visit overrides this, to count its unmet items too."""
        return values(self)

    def profile(self, values: np.ndarray) -> np.ndarray:
        """Scaled so that each user's sum to 1."""
        return values / np.bincount(self.users, values)[self.users].clip(1e-300)

    @lazy
    def users(self) -> np.ndarray:
        return self.pairs.rows()

    @lazy
    def ones(self) -> np.ndarray:
        return np.ones(len(self.pairs.indices))

    # How much.

    @lazy
    def event_weights(self) -> np.ndarray:
        """By event: what its type counts for."""
        return self.facts.type_weights[self.events.types]

    @lazy
    def is_target_event(self) -> np.ndarray:
        return self.facts.is_target[self.events.types]

    @lazy
    def weights(self) -> np.ndarray:
        """What the pair's best type counts for."""
        return self.greatest(self.event_weights) if self.facts.has_types else self.ones

    @lazy
    def has_target(self) -> np.ndarray:
        return self.by_pair(self.is_target_event) > 0

    @lazy
    def occurrences(self) -> np.ndarray:
        """By event: 1, or in a log without times its number of rows."""
        events = self.events
        return np.ones(len(events.weights)) if self.facts.has_times else events.weights

    @lazy
    def counts(self) -> np.ndarray:
        """How often the pair has a target event."""
        return self.by_pair(self.occurrences * self.is_target_event)

    @lazy
    def strengths(self) -> np.ndarray:
        """log₂(1 + the sum of y)."""
        return np.log1p(self.by_pair(self.events.totals * self.event_weights)) / np.log(2)

    # In what order.

    @lazy
    def is_specific(self) -> np.ndarray:
        """By event: whether its item is not ubiquitous. Only those are in the order of steps."""
        items, is_ubiquitous = self.events.pattern.indices, self.facts.is_ubiquitous
        return ~is_ubiquitous.take(items, mode="clip") | (items >= len(is_ubiquitous))

    @lazy
    def moments(self) -> np.ndarray:
        """By event: a number that goes up by 1 with each user, and with each of their times."""
        times = self.events.times
        is_first = np.ones(len(times) + 1, bool)
        is_first[1:-1] = times[1:] != times[:-1]
        is_first[self.events.pattern.indptr] = True
        return is_first[:-1].cumsum()

    @lazy
    def steps(self) -> np.ndarray:
        """As `moments`, but a moment joins the one before if it brings no other specific item.

        So a view and the purchase that follows it are one step, and a checkout page is none.
        """
        moments, indptr = self.moments, self.events.pattern.indptr
        has_repeats = len(self.places) > len(self.pairs.indices)
        if not has_repeats and self.is_specific.all():
            return moments
        starts_step = self.is_specific.copy()
        by_pair = self.places.argsort(kind="stable")
        later, earlier = by_pair[1:], by_pair[:-1]
        is_again = self.places[later] == self.places[earlier]
        starts_step[later[is_again & (moments[later] - moments[earlier] <= 1)]] = False
        # A user's first event always starts a step.
        starts_step[indptr[:-1][indptr[:-1] < len(moments)]] = True
        is_step = np.zeros(len(moments) + 1, bool)
        is_step[moments[starts_step]] = True
        return is_step.cumsum()[moments]

    def of_last_event(self, values: np.ndarray) -> np.ndarray:
        """By event: the value of its user's last one."""
        pattern = self.events.pattern
        return values[pattern.repeat_by_row(pattern.indptr[1:] - 1)]

    @lazy
    def steps_back(self) -> np.ndarray:
        """By event: how many steps its user has after it."""
        return self.of_last_event(self.steps) - self.steps

    def faded(self, fade: np.ndarray) -> np.ndarray:
        """The sum of the pair's events under one of the fades above."""
        return self.by_pair(self._step_weights * fade.take(self.steps_back, mode="clip"))

    @lazy
    def _step_weights(self) -> np.ndarray:
        return self.event_weights * self.is_specific

    @lazy
    def baskets(self) -> tuple[Pattern, np.ndarray, np.ndarray]:
        """Steps × items, each step's user, and each entry's first event."""
        at = np.flatnonzero(self.is_specific)
        keys = self.steps[at] << 32 | self.events.pattern.indices[at]
        keys, firsts = np.unique(keys, return_index=True)
        starts, at = np.flatnonzero(np.diff(keys >> 32, prepend=-1)), at[firsts]
        # The cast keeps a key's low 32 bits, which are its item.
        pattern = Pattern(np.append(starts, len(at)), keys.astype(np.int32), self.pairs.n_columns)
        return pattern, self.users[self.places[at[starts]]], at

    # When.

    @lazy
    def ages(self) -> np.ndarray:
        """By event: how long before its user's last one it was."""
        return self.of_last_event(self.events.times) - self.events.times

    @lazy
    def last_times(self) -> np.ndarray:
        return self.greatest(self.events.times)

    @lazy
    def last_target_times(self) -> np.ndarray:
        """−inf without a target event."""
        return self.greatest(np.where(self.is_target_event, self.events.times, -np.inf))

    @lazy
    def idle(self) -> np.ndarray:
        """How long ago the user's last event was."""
        if not self.facts.has_clock:
            return np.zeros(len(self.users))
        return (self.facts.now - self.events.last_times()[self.users]).clip(0)

    # The profiles that most signals share: of all the items, the last step, and two fades.

    @lazy
    def all(self) -> np.ndarray:
        return self.profile(self.strengths)

    @lazy
    def last(self) -> np.ndarray:
        return self.profile(self.faded(LAST_FADE))

    @lazy
    def short(self) -> np.ndarray:
        return self.profile(self.faded(SHORT_FADE))

    @lazy
    def long(self) -> np.ndarray:
        return self.profile(self.faded(LONG_FADE))
