"""Each user's rows in order of time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.events import Rows
from ..._data.pairs import Pairs, Pattern, collect
from ..._utils.state import State, check_compressed
from ..._utils.threads import Threads


@dataclass(frozen=True)
class Events:
    """A log summed by user, time and item, and sorted that way.

    A user's events of one time are a step. So a basket has no inner order, the order of the rows
    never matters, and in a log without times each user has one step.
    """

    # Users × items. A row is in order of time, and names an item once for each step that has it.
    pattern: Pattern
    # The rank of each event's time among the log's distinct times.
    times: np.ndarray
    # The sums of sample_weight and of sample_weight · y.
    weights: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, rows: Rows, shape: tuple[int, int], threads: Threads) -> "Events":
        if rows.times is None or not len(rows.times):
            steps, bounds, times = rows.users, np.arange(shape[0] + 1), np.zeros(shape[0])
        else:
            ranks = np.unique(rows.times, return_inverse=True)[1]
            keys, steps = np.unique(rows.users.astype(np.int64) << 32 | ranks, return_inverse=True)
            bounds = np.searchsorted(keys >> 32, np.arange(shape[0] + 1))
            steps, times = steps.astype(np.int32), keys % 2**32
        sums = collect(
            steps, rows.items, rows.values, rows.weights, (len(times), shape[1]), threads
        )
        pattern = Pattern(sums.pattern.indptr[bounds], sums.pattern.indices, shape[1])
        times = sums.pattern.repeat_by_row(times.astype(np.int32))
        return cls(pattern, times, sums.weights, sums.totals)

    def take(self, users: np.ndarray) -> "Events":
        pattern, at = self.pattern.take(users)
        return Events(pattern, self.times[at], self.weights[at], self.totals[at])

    def only(self, kept: np.ndarray) -> "Events":
        if kept.all():
            return self
        pattern = self.pattern.only(kept)
        return Events(pattern, self.times[kept], self.weights[kept], self.totals[kept])

    def likes(self) -> "Events":
        """The events that sum to more than 0, of the pairs that do."""
        kept = self.totals > 0
        if not kept.all():
            pairs = self.pairs()
            kept &= pairs.totals[pairs.pattern.find(self.pattern.rows(), self.pattern.indices)] > 0
        return self.only(kept)

    def pairs(self) -> Pairs:
        """Summed over time. The weight of a pair is its number of events."""
        pattern = self.pattern
        if not self.has_order:
            return Pairs(pattern, np.broadcast_to(1.0, len(self.totals)), self.totals)
        # Unlike `collect`, this costs nothing for each item, which one user's list would notice.
        keys = pattern.rows().astype(np.int64) << 32 | pattern.indices
        keys, pair = np.unique(keys, return_inverse=True)
        indptr = np.searchsorted(keys >> 32, np.arange(pattern.n_rows + 1))
        pattern = Pattern(indptr, (keys % 2**32).astype(np.int32), pattern.n_columns)
        return Pairs(pattern, np.bincount(pair).astype(float), np.bincount(pair, self.totals))

    @cached_property
    def steps(self) -> Pattern:
        """Steps × items, with the same entries."""
        first = np.ones(len(self.times) + 1, bool)
        first[1:-1] = self.times[1:] != self.times[:-1]
        first[self.pattern.indptr] = True
        return Pattern(np.flatnonzero(first), self.pattern.indices, self.pattern.n_columns)

    @cached_property
    def steps_back(self) -> np.ndarray:
        """For each event, how many steps its user has after it."""
        ends = np.searchsorted(self.steps.indptr, self.pattern.indptr[1:]).astype(np.int32)
        return self.pattern.repeat_by_row(ends - 1) - self.steps.rows()

    @property
    def has_order(self) -> bool:
        return self.steps.n_rows > int(np.count_nonzero(self.pattern.row_counts()))

    @property
    def are_positions(self) -> bool:
        """Whether the times only count each user's steps: most start alike, and go up by one."""
        firsts = self.times[self.pattern.indptr[:-1][self.pattern.row_counts() > 0]]
        gaps = np.diff(self.times)[np.diff(self.steps_back) < 0]
        return bool(len(gaps) and np.median(gaps) == 1 and np.median(firsts) == firsts.min())

    def state(self) -> dict[str, Any]:
        arrays = {"indptr": self.pattern.indptr, "items": self.pattern.indices}
        return arrays | {"times": self.times, "totals": self.totals}

    @classmethod
    def from_state(cls, state: State, n_users: int, n_items: int) -> "Events":
        """The weights are not stored, since only a fit reads them."""
        items = state.array("items", None, dtypes=[np.int32])
        check_compressed("the events", state["indptr"], items, n_users, n_items)
        times = state.array("times", len(items), dtypes=[np.int32])
        totals = state.array("totals", len(items), dtypes=[np.float64])
        pattern = Pattern(state["indptr"], items, n_items)
        return cls(pattern, times, np.broadcast_to(1.0, len(items)), totals)
