"""Each user's rows in order of time, with their types."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.arrays import is_repeated
from .._utils.state import State, check_compressed
from .pairs import Entries, Pairs, Pattern, fixed_order


class Rows(NamedTuple):
    """A log's rows, with positions in place of ids. None stands for all ones, or for all alike."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray | None
    weights: np.ndarray | None
    times: np.ndarray | None = None
    types: np.ndarray | None = None

    def only(self, kept: np.ndarray) -> "Rows":
        columns: list[Any] = [None if column is None else column[kept] for column in self]
        return Rows(*columns)


@dataclass(frozen=True)
class Events(Entries):
    """A log summed by user, time, item and type, and sorted that way.

    So a basket has no inner order, and the order of the rows never matters. A row of `pattern`
    is a user, and names an item once for each of its events.
    """

    # As `clock.elapsed` gives them. In a log without times, all 0.
    times: np.ndarray
    # Positions among the names of `EventTypes`. In a log without types, all 0.
    types: np.ndarray

    @classmethod
    def of(cls, rows: Rows, shape: tuple[int, int]) -> Self:
        n_rows = len(rows.users)
        weights = np.ones(n_rows) if rows.weights is None else rows.weights
        totals = weights if rows.values is None else weights * rows.values
        times = np.zeros(n_rows) if rows.times is None else rows.times
        types = np.zeros(n_rows, np.int8) if rows.types is None else rows.types
        return cls._summed(shape, rows.users, rows.items, weights, totals, times, types)

    def until(self, now: float) -> Self:
        """With every later time as `now`."""
        if self.times.max(initial=now) <= now:
            return self
        pattern, sums = self.pattern, (self.weights, self.totals)
        shape, times = (pattern.n_rows, pattern.n_columns), self.times.clip(max=now)
        return self._summed(shape, pattern.rows(), pattern.indices, *sums, times, self.types)

    def plus(self, other: Self) -> Self:
        """The events of both, which have the same users and items."""
        both = self.stack([self, other])
        users = np.concatenate([self.pattern.rows(), other.pattern.rows()])
        shape, items = (self.pattern.n_rows, self.pattern.n_columns), both.pattern.indices
        return self._summed(shape, users, items, both.weights, both.totals, both.times, both.types)

    @classmethod
    def _summed(
        cls,
        shape: tuple[int, int],
        users: np.ndarray,
        items: np.ndarray,
        weights: np.ndarray,
        totals: np.ndarray,
        times: np.ndarray,
        types: np.ndarray,
    ) -> Self:
        order, is_first = _sorted(users, times, items, types)
        weights, totals = weights[order], totals[order]
        if not is_first.all():
            bounds = np.flatnonzero(is_first)
            starts, sum_order = bounds[:-1], fixed_order(bounds, totals, weights)
            weights = np.add.reduceat(weights[sum_order], starts)
            totals = np.add.reduceat(totals[sum_order], starts)
            order = order[starts]
        indptr = users[order].searchsorted(np.arange(shape[0] + 1, dtype=users.dtype))
        pattern = Pattern(indptr, items[order], shape[1])
        return cls(pattern, _compact(weights), _compact(totals), times[order], types[order])

    def index_pairs(self) -> tuple[Pattern, np.ndarray]:
        """The distinct pairs of user and item, and each event's place among them."""
        pattern = self.pattern
        keys = pattern.rows().astype(np.int64) << 32 | pattern.indices
        order = keys.argsort()
        keys = keys[order]
        is_first = np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        n_pairs_before = np.zeros(len(keys) + 1, np.int64)
        is_first.cumsum(out=n_pairs_before[1:])
        places = np.empty(len(keys), np.int64)
        places[order] = n_pairs_before[1:] - 1
        # The cast keeps a key's low 32 bits, which are its item.
        items = keys[is_first].astype(np.int32)
        return Pattern(n_pairs_before[pattern.indptr], items, pattern.n_columns), places

    def distinct(self) -> Pattern:
        """The pattern of `pairs`, without their sums."""
        return self.index_pairs()[0]

    def pairs(self) -> Pairs:
        pattern, places = self.index_pairs()
        # Of no events, bincount gives integers.
        weights = np.bincount(places, self.weights).astype(float, copy=False)
        totals = np.bincount(places, self.totals).astype(float, copy=False)
        return Pairs(pattern, weights, totals)

    def runs(self, starts: np.ndarray, stops: np.ndarray) -> tuple["Events", np.ndarray]:
        """A row for each of these runs of the events, and the places that its events had."""
        # With these bounds, every other row is a run.
        bounds = np.column_stack([starts, stops]).ravel()
        pattern, entries = replace(self.pattern, indptr=bounds).take(np.arange(0, len(bounds), 2))
        return Events(pattern, *(array[entries] for array in self.arrays())), entries

    def last_times(self) -> np.ndarray:
        """By user, and −inf for one who has no events."""
        last, active = np.full(self.pattern.n_rows, -np.inf), self.pattern.row_counts() > 0
        last[active] = self.times[self.pattern.indptr[1:][active] - 1]
        return last

    def state(self) -> dict[str, Any]:
        def stored(array: np.ndarray) -> float | np.ndarray:
            return float(array[0]) if is_repeated(_compact(array)) else array

        return {
            "indptr": self.pattern.indptr,
            "items": self.pattern.indices,
            "types": self.types if self.types.any() else None,
            "weights": stored(self.weights),
            # None stands for the weights, as in a log without `y`.
            "totals": None if np.array_equal(self.weights, self.totals) else stored(self.totals),
            "times": stored(self.times),
        }

    @classmethod
    def from_state(cls, state: State, n_users: int, n_items: int, n_types: int) -> Self:
        items = state.array("items", None, dtypes=[np.int32])
        check_compressed("the events", state["indptr"], items, n_users, n_items)
        pattern, n_events = Pattern(state["indptr"].astype(np.int64), items, n_items), len(items)

        def numbers(name: str) -> np.ndarray:
            if isinstance(state[name], float):
                return np.broadcast_to(state.number(name), n_events)
            return state.array(name, n_events, dtypes=[np.float64])

        weights, times, types = numbers("weights"), numbers("times"), np.zeros(n_events, np.int8)
        totals = weights if state["totals"] is None else numbers("totals")
        if state["types"] is not None:
            types = state.array("types", n_events, dtypes=[np.int8])
            state.require(((types >= 0) & (types < n_types)).all(), "types", "has an unknown type")
        in_order = (np.diff(times) >= 0) | (np.diff(pattern.rows()) > 0)
        state.require(in_order.all(), "times", "is not in order")
        return cls(pattern, weights, totals, times, types)


def _sorted(
    users: np.ndarray, times: np.ndarray, items: np.ndarray, types: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' order, and whether each then starts an event. One more True closes the last.

    Complex numbers sort by their real part first, and a stable sort only merges stretches that are
    in order. So adding rows to a history takes linear time, which with `np.lexsort` it does not.
    """
    keys, is_first = np.empty(len(users), complex), np.ones(len(users) + 1, bool)
    keys.real, keys.imag = users, times
    order = keys.argsort(kind="stable")
    keys.real, keys.imag = users[order], times[order]
    is_first[1:-1] = keys[1:] != keys[:-1]
    # Then by item and type, among the rows of one user and time.
    keys.real = is_first[:-1].cumsum()
    keys.imag = (items.astype(np.int64) << 8 | types)[order]
    within = keys.argsort(kind="stable")
    keys.imag = keys.imag[within]
    is_first[1:-1] = keys[1:] != keys[:-1]
    del keys
    return order[within], is_first


def _compact(array: np.ndarray) -> np.ndarray:
    """A long array of one value needs no memory."""
    is_constant = len(array) > 1000 and array.min() == array.max()
    return np.broadcast_to(array[0], len(array)) if is_constant else array
