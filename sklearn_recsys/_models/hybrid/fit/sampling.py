"""The hold-out of a log that may be on a cluster: it is made here, from some of the users."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...._backend.protocol import Split
from ...._data.blocks import Blocks
from ...._data.events import Events
from ..facts import Facts
from ..history import History
from ..training import Training
from .holdout import MAX_USERS, Holdout, automatic_holdout
from .survey import sample_users


def events_of(events: Blocks[Events], users: np.ndarray) -> Events:
    return Events.stack(events.of_users(users, Events.take))


def hold_out(
    whole: Training, splitter: Any, split: Callable[[Any], Split | None], rng: np.random.Generator
) -> tuple[Holdout, Callable[[], Training]]:
    """The hold-out of a sample of the users, and what gives the whole log without it."""
    facts, sides = whole.facts, None
    try:
        sides = None if splitter is None else split(splitter)
    except ValueError as error:
        raise ValueError(f"The splitter holdout={splitter!r} failed. {error}") from None
    sizes = whole.blocks.by_row(lambda history: history.events.pattern.row_counts())
    # An even sample alone may have few users to learn from, as when targets are rare.
    if sides is None:
        usable = whole.blocks.by_row(lambda history: _has_target(facts, history.events))
    else:
        usable = sides[1].by_row(partial(_has_target, facts))
    usable = np.flatnonzero(usable & (sizes > 1))
    users = sample_users(sizes)
    if len(usable):
        users = np.union1d(users, usable[sample_users(sizes[usable], MAX_USERS)])
    if sides is None:
        sample = Events.stack(whole.blocks.of_users(users, lambda h, rows: h.events.take(rows)))
        holdout = automatic_holdout(History(sample, facts), rng)
        changed = users[holdout.users], holdout.train.take(holdout.users)
        return holdout, lambda: _until_its_end(whole.with_events(*changed))
    train, test = (History.to_learn_from(events_of(side, users), facts) for side in sides)
    rest = partial(Training.of, sides[0], facts, whole.features, whole.backend)
    return Holdout.of(train, test, rng), lambda: _until_its_end(rest())


def _has_target(facts: Facts, events: Events) -> np.ndarray:
    return events.pattern.row_sums(facts.is_target[events.types]) > 0


def _until_its_end(log: Training) -> Training:
    last = log.blocks.total(lambda history: history.events.times.max(initial=-np.inf), max)
    return replace(log, facts=replace(log.facts, now=min(float(last), log.facts.now)))
