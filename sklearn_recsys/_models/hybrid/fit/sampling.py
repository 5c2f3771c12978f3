"""The hold-out of a log that may be on a cluster: it is made here, from some of the users."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...._backend.protocol import Split
from ...._data.blocks import Blocks
from ...._data.events import Events
from ...._utils.typing import Splitter
from ..facts import Facts
from ..history import History
from ..training import Training
from .holdout import MAX_LISTS, MIN_LISTS, Holdout, at_random, last_steps, of_split
from .replay import last_stretch, last_wanted_times, replay, visit_gap
from .survey import sample_users


def events_of(events: Blocks[Events], users: np.ndarray) -> Events:
    return Events.stack(events.of_users(users, Events.take))


def hold_out(
    whole: Training,
    sample: History,
    splitter: Splitter | None,
    split: Callable[[Splitter], Split | None],
    rng: np.random.Generator,
) -> tuple[Holdout, Training]:
    """The hold-out, and the whole log without it. `sample` is the survey's."""
    facts = whole.facts
    try:
        sides = None if splitter is None else split(splitter)
    except ValueError as error:
        raise ValueError(f"The splitter holdout={splitter!r} failed. {error}") from None
    if sides is not None:
        users = _some_users(whole, sides[1].by_row(partial(_has_target, facts)))
        train, test = (History.to_learn_from(events_of(side, users), facts) for side in sides)
        rest = Training.of(sides[0], facts, whole.features, whole.backend)
        return of_split(train, test, rng), _until_its_end(rest)
    users, holdout = _automatic(whole, sample, rng)
    # A user keeps only what their first list is made from.
    changed, firsts = np.unique(users[holdout.users], return_index=True)
    return holdout, _until_its_end(whole.with_events(changed, holdout.histories.take(firsts)))


def _automatic(
    whole: Training, sample: History, rng: np.random.Generator
) -> tuple[np.ndarray, Holdout]:
    """Some users, and the first kind of hold-out of which they have enough lists."""
    facts = whole.facts
    if facts.has_clock:
        users, start = last_stretch(sample, whole.by_user(last_wanted_times))
        holdout = replay(_history_of(whole, users), start, visit_gap(sample), rng)
        if len(holdout.users) >= MIN_LISTS:
            return users, holdout
    users = _some_users(whole, whole.by_user(lambda history: _has_target(facts, history.events)))
    history = _history_of(whole, users)
    if facts.has_times and len((holdout := last_steps(history, rng)).users) >= MIN_LISTS:
        return users, holdout
    return users, at_random(history, rng)


def _some_users(whole: Training, has_target: np.ndarray) -> np.ndarray:
    """An even sample alone may have few users to learn from, as when targets are rare."""
    sizes = whole.by_user(lambda history: history.events.pattern.row_counts())
    usable, users = np.flatnonzero(has_target & (sizes > 1)), sample_users(sizes)
    return np.union1d(users, usable[sample_users(sizes[usable], MAX_LISTS)])


def _history_of(whole: Training, users: np.ndarray) -> History:
    blocks = whole.blocks.of_users(users, lambda history, rows: history.events.take(rows))
    return History(Events.stack(blocks), whole.facts)


def _has_target(facts: Facts, events: Events) -> np.ndarray:
    return events.pattern.row_sums(facts.is_target[events.types]) > 0


def _until_its_end(log: Training) -> Training:
    """With now moved back to the last of its rows."""
    last = log.blocks.total(lambda history: history.events.times.max(initial=-np.inf), max)
    return replace(log, facts=replace(log.facts, now=min(float(last), log.facts.now)))
