"""One split, with what was known before each of its steps. Without a replay it has one step."""

from dataclasses import dataclass

import numpy as np

from ..._data.pairs import Pattern, collect
from ..._utils.threads import Threads
from .experiment import Experiment
from .splits import Split
from .steps import step_numbers

# The share of the known items, by their number of users, that count as popular.
POPULAR_SHARE = 0.2
_NEVER = np.iinfo(np.int16).max


@dataclass(frozen=True)
class Cases:
    """For each list that is judged: its user's position in the whole log, and its step."""

    users: np.ndarray
    steps: np.ndarray

    def __getitem__(self, at: np.ndarray) -> "Cases":
        return Cases(self.users[at], self.steps[at])


@dataclass(frozen=True)
class Fold:
    """Users and items are positions in the whole log, or −1."""

    train: np.ndarray
    test: np.ndarray
    # Each test row's step. Those without rows are not counted.
    steps: np.ndarray
    pairs: Pattern
    # By pair, the step of its first row and of its first target row. Training rows are step −1.
    first_met: np.ndarray
    first_picked: np.ndarray

    @classmethod
    def of(cls, experiment: Experiment, split: Split) -> "Fold":
        (train, test), log = split, experiment.log
        steps = np.zeros(len(test), np.int16)
        if experiment.update_every is not None and experiment.times is not None:
            numbers = step_numbers(experiment.times[test], experiment.update_every)
            steps[:] = np.unique(numbers, return_inverse=True)[1]
        rows = np.concatenate(split)
        when = np.concatenate([np.full(len(train), -1, np.int16), steps])
        users, items = log.users.codes[rows], log.items.codes[rows]
        with Threads(1) as threads:
            shape = len(log.users.distinct), len(log.items.distinct)
            pairs = collect(users, items, None, None, shape, threads).pattern
        places, is_target = pairs.find(users, items), experiment.is_target[rows]
        met, picked = np.full((2, len(pairs.indices)), _NEVER, np.int16)
        np.minimum.at(met, places, when)
        np.minimum.at(picked, places[is_target], when[is_target])
        return cls(train, test, steps, pairs, met, picked)

    @property
    def n_steps(self) -> int:
        return int(self.steps.max()) + 1

    def by_step(self, values: np.ndarray, steps: np.ndarray) -> list[np.ndarray]:
        """The values of each step, in their order. Those of the training rows are left out."""
        order = np.argsort(steps, kind="stable")
        return np.split(values[order], steps[order].searchsorted(np.arange(self.n_steps)))[1:]

    def had(self, cases: Cases, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each user had a row of the item before that step, and whether a target row."""
        at = self.pairs.find(cases.users, items)
        met, picked = (first[at] < cases.steps for first in (self.first_met, self.first_picked))
        return met & (at >= 0), picked & (at >= 0)

    def repeats(self, experiment: Experiment) -> np.ndarray:
        """For each test row, whether its user had picked that item before."""
        users, items = experiment.log.users.codes, experiment.log.items.codes
        return self.had(Cases(users[self.test], self.steps), items[self.test])[1]

    def history_lengths(self, cases: Cases) -> np.ndarray:
        """The number of items that each user had before that step."""
        keys = np.sort(self.pairs.rows().astype(np.int64) << 16 | self.first_met + 1)
        starts = cases.users.astype(np.int64) << 16
        return keys.searchsorted(starts | cases.steps + 1) - keys.searchsorted(starts)

    def popularity(self, step: int) -> np.ndarray:
        """Each item's number of users before a step."""
        return np.bincount(self.pairs.indices[self.first_met < step], None, self.pairs.n_columns)

    def standing(self, items: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether nobody had each item before that step, and whether it was popular then."""
        is_new, is_popular = np.zeros((2, len(items)), bool)
        n_users, asked = self.popularity(0), self.by_step(np.arange(len(items)), steps)
        for at, added in zip(asked, self.by_step(self.pairs.indices, self.first_met), strict=True):
            least = np.quantile(n_users[n_users > 0], 1 - POPULAR_SHARE, method="higher")
            is_new[at], is_popular[at] = n_users[items[at]] == 0, n_users[items[at]] >= least
            np.add.at(n_users, added, 1)
        return is_new, is_popular
