"""The hybrid's fit: its signals sum over the blocks, and its weights are learned on the client."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._data.events import Events
from .._data.pairs import Pattern, check_some_likes
from .._models.hybrid.history import History, likes
from .._models.hybrid.holdout import MAX_USERS, Holdout
from .._models.hybrid.settings import Settings
from .._models.hybrid.survey import present, sample_users
from .._models.hybrid.training import BasketsOf, Sums
from .._solvers.cooccurrence import Neighbors
from .._solvers.objective import Objective, Observations
from .._utils.params import make_rng
from .._utils.progress import Progress
from .._utils.threads import Threads
from . import als, counts
from .blocks import Blocks
from .tasks import measured

measured(History)


@dataclass(frozen=True)
class ClusterTraining:
    """As `Training`, for blocks of `History`."""

    blocks: Blocks
    settings: Settings
    # The client's.
    threads: Threads

    def total(self, function: Callable[[History], Sums]) -> Sums:
        return self.blocks.total(self._on_copy(function), _add)

    def count(
        self, neighbors: Neighbors, baskets: BasketsOf, n_users: np.ndarray
    ) -> sparse.csr_array:
        blocks = self._map(lambda history: baskets(history, None))
        return counts.count(neighbors, blocks, n_users, self.threads)

    def by_user(self, function: Callable[[History, Threads], np.ndarray]) -> np.ndarray:
        each = self._on_copy(lambda history: function(history, Threads(1)))
        return np.concatenate(self.blocks.each(each))

    def sizes(self) -> np.ndarray:
        return self.blocks.by_row(lambda history: history.pairs.row_counts())

    def likes(self, users: np.ndarray) -> Pattern:
        return Pattern.stack(self.blocks.take(users, lambda h, rows: h.pairs.take(rows)[0]))

    def observations(self, function: Callable[[History], Observations]) -> Blocks:
        return self._map(function)

    def alternate(self, objective: Objective, progress: Progress) -> None:
        als.alternate(objective, progress, Threads(1))

    def _map(self, function: Callable[[History], Any]) -> Blocks:
        on_copy = self._on_copy(function)
        return self.blocks.map(lambda history, _: on_copy(history))

    def _on_copy(self, function: Callable[[History], Any]) -> Callable[[History], Any]:
        """A history keeps what is derived from it, and a task must leave its input as it is."""
        settings = self.settings

        def call(block: History) -> Any:
            history = block.fresh()
            history.settings = settings
            return function(history)

        return call


def _add(parts: list[Sums]) -> Sums:
    return {name: sum(part[name] for part in parts) for name in parts[0]}  # type: ignore[misc]


def fit_hybrid(model: Any, events: Blocks, test_start: float | None) -> None:
    """As the model's `_fit`. A splitter holds out the events from the time `test_start` on."""
    rng = make_rng(model.random_state)
    sizes, last_times = events.by_row(lambda block: _sizes_and_last_times(likes(block)))
    check_some_likes(sizes)
    surveyed = sample_users(sizes)
    settings = model._survey(_take(events, surveyed), present(last_times), rng)

    # The survey's sample alone may have few users to learn from, as when targets are rare.
    usable = np.flatnonzero(events.by_row(partial(_can_be_held_out, settings, test_start)))
    users = np.union1d(surveyed, usable[sample_users(sizes[usable], MAX_USERS)])
    sample, sides = _take(events, users), None
    if test_start is not None:
        sides = [sample.only(sample.times < test_start), sample.only(sample.times >= test_start)]
    whole = events.map(lambda block, _: History.to_learn_from(likes(block), settings))

    def without(holdout: Holdout) -> ClusterTraining:
        if test_start is None:
            changed = users[holdout.users], holdout.train.take(holdout.users)
            blocks = whole.map(partial(_with_rows, *changed))
        else:
            blocks = events.map(partial(_before, test_start, settings))
        events.futures.clear()
        now = present(blocks.by_row(lambda history: history.events.last_times()))
        return ClusterTraining(blocks, replace(settings, now=now), threads)

    with Threads(model.n_jobs) as threads:
        history = History.to_learn_from(likes(sample), settings)
        model._learn(ClusterTraining(whole, settings, threads), history, sides, without, rng)


def _take(events: Blocks, users: np.ndarray) -> Events:
    return Events.stack(events.take(users, Events.take))


def _sizes_and_last_times(events: Events) -> np.ndarray:
    return np.array([events.pattern.row_counts(), events.last_times()])


def _can_be_held_out(settings: Settings, test_start: float | None, events: Events) -> np.ndarray:
    """By user: whether they have a target event to hold out, and some other row."""
    pattern, is_target = events.pattern, settings.is_target[events.types]
    if test_start is None:
        return (pattern.row_sums(is_target) > 0) & (pattern.row_sums(events.weights) > 1)
    is_late = events.times >= test_start
    return pattern.row_sums(is_target & is_late) * pattern.row_sums(~is_late) > 0


def _with_rows(users: np.ndarray, theirs: Events, history: History, rows: slice) -> History:
    """The block of these `rows`, in which `users` have other events."""
    order, is_here = np.arange(rows.stop - rows.start), (users >= rows.start) & (users < rows.stop)
    order[users[is_here] - rows.start] = len(order) + np.flatnonzero(is_here)
    return History(Events.stack([history.events, theirs]).take(order), history.settings)


def _before(time: float, settings: Settings, events: Events, rows: slice) -> History:
    return History.to_learn_from(events.only(events.times < time), settings)
