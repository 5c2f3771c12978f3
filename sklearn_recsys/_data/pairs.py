"""The users × items matrix of a log, with the repeats of each pair summed."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._kernels import sparse as kernels
from .._utils.arrays import is_repeated, parts_of, touch_pages
from .._utils.state import State, check_compressed
from .._utils.threads import Threads, row_spans, spans
from .blocks import OneBlock

# Under a half-life, older rows keep the weight of so many halvings. They then stay in the history,
# and their square inside float32.
MAX_HALVINGS = 30


@dataclass(frozen=True)
class Pattern:
    """Which entries of a CSR matrix are there.

    `find` needs each row's `indices` sorted, as they are in `Pairs`.
    """

    indptr: np.ndarray
    indices: np.ndarray
    n_columns: int

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def row_counts(self) -> np.ndarray:
        return self.indptr[1:] - self.indptr[:-1]

    def column_counts(self, threads: Threads | None = None) -> np.ndarray:
        threads = threads or Threads(1)
        n_parts = _n_parts(len(self.indices), self.n_columns, threads)
        counts = _running_counts(np.array_split(self.indices, n_parts), self.n_columns, threads)
        # A view would keep every part's counts alive.
        return counts[-1].copy()

    def repeat_by_row(self, per_row: np.ndarray) -> np.ndarray:
        """Each entry's row's value."""
        return per_row.repeat(self.row_counts())

    def rows(self) -> np.ndarray:
        return self.repeat_by_row(np.arange(self.n_rows, dtype=np.int32))

    def row_sums(self, values: np.ndarray) -> np.ndarray:
        sums, filled = np.zeros(self.n_rows), self.row_counts() > 0
        sums[filled] = np.add.reduceat(values, self.indptr[:-1][filled], dtype=np.float64)
        return sums

    def column_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.indices, values, self.n_columns)

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        indptr = self.indptr.astype(np.int32) if len(values) < 2**31 else self.indptr
        return sparse.csr_array((values, self.indices, indptr), (self.n_rows, self.n_columns))

    def take(self, rows: np.ndarray) -> tuple["Pattern", np.ndarray]:
        """The pattern of these rows, and where its entries are in this one. Row −1 is empty."""
        if len(rows) == 1 and rows[0] >= 0:
            # One user's list, where each call of NumPy counts.
            entries = np.arange(self.indptr[rows[0]], self.indptr[rows[0] + 1], dtype=np.int64)
            indptr = np.array([0, len(entries)], np.int64)
            return Pattern(indptr, self.indices[entries], self.n_columns), entries
        starts = self.indptr[rows]
        counts = (self.indptr[rows + 1] - starts) * (rows >= 0)
        indptr = np.zeros(len(rows) + 1, np.int64)
        counts.cumsum(out=indptr[1:])
        entries = (starts - indptr[:-1]).repeat(counts) + np.arange(indptr[-1])
        return Pattern(indptr, self.indices[entries], self.n_columns), entries

    @classmethod
    def stack(cls, patterns: list["Pattern"]) -> "Pattern":
        indptr = np.cumsum(np.concatenate([[0], *(p.row_counts() for p in patterns)]))
        return cls(indptr, np.concatenate([p.indices for p in patterns]), patterns[0].n_columns)

    def find(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where each (row, column) is among the entries, or −1. Either may be −1."""
        rows, columns = (side.astype(np.int32, copy=False) for side in (rows, columns))
        return self._search(rows, columns).clip(-1)

    def _search(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """As `find`, but a missing entry gives −1 − the place where it would be inserted."""
        return kernels.find(self.indptr[:-1], self.indptr[1:], self.indices, rows, columns)

    def without_empty(self, rows: np.ndarray) -> "Pattern":
        """The same entries, without the rows of this mask, which must be empty."""
        return Pattern(self.indptr[np.append(~rows, True)], self.indices, self.n_columns)

    def only(self, kept: np.ndarray) -> "Pattern":
        """The pattern of the entries where `kept` is true."""
        indptr = np.concatenate([[0], np.cumsum(kept)])[self.indptr]
        return Pattern(indptr, self.indices[kept], self.n_columns)

    def within(self, columns: np.ndarray) -> "Pattern":
        """The same entries, with only these sorted columns numbered. The others must be empty."""
        places = np.zeros(self.n_columns, np.int32)
        places[columns] = np.arange(len(columns))
        return self.renumbered(places, len(columns))

    def renumbered(self, places: np.ndarray, n_columns: int) -> "Pattern":
        """The same entries, with column j moved to places[j]. That must keep their order."""
        return Pattern(self.indptr, places[self.indices], n_columns)

    def transpose(self, values: np.ndarray, threads: Threads) -> tuple["Pattern", np.ndarray]:
        """The pattern by columns, and a value for each entry in that order."""
        n_parts = _n_parts(len(values), self.n_columns, threads)
        cuts = np.searchsorted(self.indptr, np.linspace(0, len(values), n_parts + 1))
        parts = [self.indices[start:stop] for start, stop in pairwise(self.indptr[cuts])]

        def move(part: int, *arrays: np.ndarray) -> None:
            starts = self.indptr[cuts[part] : cuts[part + 1] + 1]
            kernels.transpose(cuts[part], starts, self.indices, *arrays)

        return _counting_sort(parts, move, values, (self.n_columns, self.n_rows), threads)

    def by_columns(self, threads: Threads) -> "Pattern":
        return self.transpose(np.broadcast_to(1.0, len(self.indices)), threads)[0]


@dataclass(frozen=True)
class Entries(OneBlock):
    """A pattern of users × items, and arrays with a value for each of its entries."""

    pattern: Pattern
    # The sums of sample_weight and of sample_weight · y.
    weights: np.ndarray
    totals: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        values = (getattr(self, field.name) for field in fields(self))
        return [value for value in values if isinstance(value, np.ndarray)]

    def take(self, rows: np.ndarray) -> Self:
        pattern, entries = self.pattern.take(rows)
        return type(self)(pattern, *(array[entries] for array in self.arrays()))

    def only(self, kept: np.ndarray) -> Self:
        """The entries where `kept` is true."""
        if kept.all():
            return self
        return type(self)(self.pattern.only(kept), *(array[kept] for array in self.arrays()))

    @classmethod
    def stack(cls, blocks: list[Self]) -> Self:
        """The rows of these blocks, one after another."""
        arrays = zip(*(block.arrays() for block in blocks), strict=True)
        return cls(Pattern.stack([block.pattern for block in blocks]), *map(np.concatenate, arrays))


@dataclass(frozen=True)
class Pairs(Entries):
    """A log summed by user and item."""

    # Σ weight · (y − its pair's mean)²: the part of a squared error that no model can lower.
    scatter: float = 0.0

    @property
    def means(self) -> np.ndarray:
        return self.totals / self.weights

    def pairs(self) -> "Pairs":
        """Itself, so that a caller need not know whether it holds `Pairs` or `Events`."""
        return self

    def distinct(self) -> Pattern:
        """The distinct pairs of user and item, likewise."""
        return self.pattern

    def faded(self, share: float | np.ndarray) -> "Pairs":
        """With this share of their weight left, as time has passed. It may be one for each pair."""
        if np.all(share == 1):
            return self
        # Fading stops at the least weight, and never raises one that is already below it.
        least_shares = np.minimum(0.5**MAX_HALVINGS / self.weights, 1)
        shares = np.maximum(share, least_shares)
        return Pairs(self.pattern, shares * self.weights, shares * self.totals)

    def plus(self, added: "Pairs") -> "Pairs":
        """The sum with other pairs of the same users and items."""
        found = self.pattern._search(added.pattern.rows(), added.pattern.indices)
        is_new = found < 0
        new, places = added.only(is_new), -1 - found[is_new]
        indices = np.insert(self.pattern.indices, places, new.pattern.indices)
        weights = np.insert(self.weights, places, new.weights)
        totals = np.insert(self.totals, places, new.totals)
        pattern = Pattern(self.pattern.indptr + new.pattern.indptr, indices, new.pattern.n_columns)

        # A pair that was there has moved on by one for each new pair before it.
        repeats, places = added.only(~is_new), (found + np.cumsum(is_new))[~is_new]
        own_weights = weights[places]
        gaps = totals[places] / own_weights - repeats.means
        weights[places] += repeats.weights
        totals[places] += repeats.totals
        scatter_between = np.sum(gaps**2 * own_weights * repeats.weights / weights[places])
        return Pairs(
            pattern, weights, totals, self.scatter + added.scatter + float(scatter_between)
        )

    def state(self) -> dict[str, Any]:
        return {
            "indptr": self.pattern.indptr,
            "indices": self.pattern.indices,
            "weights": float(self.weights[0]) if is_repeated(self.weights) else self.weights,
            "totals": self.totals,
            "scatter": self.scatter,
        }

    @classmethod
    def from_state(cls, state: State, n_rows: int, n_columns: int) -> "Pairs":
        indptr, indices = state["indptr"], state.array("indices", None, dtypes=[np.int32])
        check_compressed("the history", indptr, indices, n_rows, n_columns)
        rising = np.ones(len(indices) + 1, bool)
        np.greater(indices[1:], indices[:-1], out=rising[1:-1])
        rising[indptr] = True
        state.require(rising.all(), "indices", "has a row that is not sorted and distinct")
        totals = state.array("totals", len(indices), dtypes=[np.float64])
        if isinstance(state["weights"], float):
            weights = np.broadcast_to(state.number("weights"), len(indices))
        else:
            weights = state.array("weights", len(indices), dtypes=[np.float64])
        return cls(Pattern(indptr, indices, n_columns), weights, totals, state.number("scatter"))


def collect(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray | None,
    weights: np.ndarray | None,
    shape: tuple[int, int],
    threads: Threads,
) -> Pairs:
    """Sum a log's rows by pair, in linear time. None stands for all ones."""
    ones = np.broadcast_to(1.0, len(rows))
    values = ones if values is None else values
    if weights is None:
        (pattern, values), weights = arrange(rows, columns, values, shape, threads), ones
    elif values is ones:
        pattern, weights = arrange(rows, columns, weights, shape, threads)
    else:
        pattern, order = arrange(rows, columns, np.arange(len(rows)), shape, threads)
        values, weights = values[order], weights[order]

    first = np.empty(len(rows) + 1, bool)
    later, earlier, changes = pattern.indices[1:], pattern.indices[:-1], first[1:-1]
    threads.map(lambda at: np.not_equal(later[at], earlier[at], out=changes[at]), parts_of(later))
    first[pattern.indptr] = True
    if first.all():
        return Pairs(pattern, weights, values if weights is ones else weights * values)

    def add_up(part: slice) -> tuple[np.ndarray, ...]:
        indptr = pattern.indptr[part.start : part.stop + 1]
        at = slice(indptr[0], indptr[-1])
        bounds = np.flatnonzero(first[at.start : at.stop + 1])
        counts = np.diff(np.searchsorted(bounds, indptr - at.start))
        return counts, pattern.indices[at][bounds[:-1]], *_sum_runs(bounds, values[at], weights[at])

    parts = zip(*threads.map(add_up, row_spans(pattern.indptr)), strict=True)
    counts, indices, sums, totals, scatter = threads.map(np.concatenate, parts)
    pattern = Pattern(np.concatenate([[0], np.cumsum(counts)]), indices, shape[1])
    return Pairs(pattern, sums, totals, float(scatter.sum()))


def _sum_runs(bounds: np.ndarray, values: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Between each two bounds, Σ weight and Σ weight · value; and `Pairs.scatter` of them all."""
    starts, sizes = bounds[:-1], np.diff(bounds)
    order = fixed_order(bounds, values, weights)
    values, weights = values[order], weights[order]
    sums, totals = np.add.reduceat(weights, starts), np.add.reduceat(weights * values, starts)
    squares = weights * (values - np.repeat(totals / sums, sizes)) ** 2
    return [sums, totals, np.add.reduceat(squares, starts).sum(keepdims=True)]


def fixed_order(bounds: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray | slice:
    """An order in which to add the rows between each two bounds.

    A sum of three fractions depends on their order, and the order of a log's rows must not matter.
    """
    if (values == values.round()).all() and (weights == weights.round()).all():
        return slice(None)
    sizes = np.diff(bounds)
    at, order = np.flatnonzero(np.repeat(sizes > 2, sizes)), np.arange(len(values))
    order[at] = at[np.lexsort((weights[at], values[at], np.searchsorted(bounds, at, "right")))]
    return order


def arrange(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    shape: tuple[int, int],
    threads: Threads,
) -> tuple[Pattern, np.ndarray]:
    """Sort by column and then, stably, by row."""
    n_parts = _n_parts(len(rows), shape[1], threads)
    parts = spans(len(rows), -(-len(rows) // n_parts) or 1) or [slice(0)]

    def move(part: int, values: np.ndarray, *arrays: np.ndarray) -> None:
        kernels.scatter(columns[parts[part]], rows[parts[part]], values[parts[part]], *arrays)

    keys = [columns[part] for part in parts]
    by_column, moved = _counting_sort(keys, move, values, (shape[1], shape[0]), threads)
    return by_column.transpose(moved, threads)


def _counting_sort(
    keys: list[np.ndarray],
    move: Callable[..., None],
    values: np.ndarray,
    shape: tuple[int, int],
    threads: Threads,
) -> tuple[Pattern, np.ndarray]:
    """The entries of several parts, by key, which becomes their row.

    move(part, values, cursor, indices, moved) runs a kernel. One repeated value is not moved.
    """
    counts = _running_counts(keys, shape[0], threads)
    indptr = np.concatenate([[0], np.cumsum(counts[-1])])
    moving = np.empty(0) if is_repeated(values) else values
    indices, moved = np.empty(len(values), np.int32), np.empty(len(moving), moving.dtype)
    if len(keys) > 1:
        touch_pages([indices, moved], threads)

    def run(part: int) -> None:
        cursor = indptr[:-1] + (counts[part - 1] if part else 0)
        move(part, moving, cursor, indices, moved)

    threads.map(run, range(len(keys)))
    return Pattern(indptr, indices, shape[1]), moved if moving is values else values


def _running_counts(keys: list[np.ndarray], n_keys: int, threads: Threads) -> np.ndarray:
    """For each part and each key, its entries in that part and in those before."""
    counts = np.empty((len(keys), n_keys), np.int64)
    threads.map(lambda part: kernels.count(keys[part], counts[part]), range(len(keys)))
    if len(keys) > 1:
        threads.map(lambda at: kernels.add_down(counts, at.start, at.stop), parts_of(counts.T))
    return counts


def _n_parts(n_entries: int, n_keys: int, threads: Threads) -> int:
    # Each part has its own count for every key, which must stay small beside its entries.
    most = n_entries // max(2 * n_keys, 50_000)
    return min(threads.count, most) if most > 1 else 1


def check_some_likes(counts: np.ndarray) -> None:
    """For a model that learns only from the pairs whose `y` sums to more than 0."""
    if not counts.any():
        raise ValueError(
            "y sums to 0 or less for every pair, and the model needs at least one sample that "
            "is positive. To count each row as an interaction, pass y=None."
        )
