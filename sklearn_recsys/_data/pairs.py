"""The users × items matrix of a log, with the repeats of each pair summed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import sparse as kernels
from .._utils.state import State, check_compressed
from .._utils.threads import Threads, spans


@dataclass(frozen=True)
class Pattern:
    """Which entries of a CSR matrix are there. Each row's `indices` are sorted."""

    indptr: np.ndarray
    indices: np.ndarray
    n_columns: int

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def row_counts(self) -> np.ndarray:
        return np.diff(self.indptr)

    def column_counts(self) -> np.ndarray:
        return _count(self.indices, self.n_columns)

    def repeat_by_row(self, per_row: np.ndarray) -> np.ndarray:
        """Each entry's row's value."""
        return np.repeat(per_row, self.row_counts())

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
        """The pattern of these rows, and where its entries are in this one."""
        starts = self.indptr[rows]
        counts = self.indptr[rows + 1] - starts
        indptr = np.concatenate([[0], np.cumsum(counts)])
        entries = np.repeat(starts - indptr[:-1], counts) + np.arange(indptr[-1])
        return Pattern(indptr, self.indices[entries], self.n_columns), entries

    def find(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where each (row, column) is among the entries, or −1. Either may be −1."""
        rows, columns = (side.astype(np.int32, copy=False) for side in (rows, columns))
        return self._search(rows, columns).clip(-1)

    def _search(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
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
        return Pattern(self.indptr, places[self.indices], len(columns))

    def transpose(self, values: np.ndarray, threads: Threads) -> tuple["Pattern", np.ndarray]:
        n_parts = _n_parts(len(values), self.n_columns, threads)
        cuts = np.searchsorted(self.indptr, np.linspace(0, len(values), n_parts + 1))
        parts = [
            self.indices[self.indptr[cuts[p]] : self.indptr[cuts[p + 1]]] for p in range(n_parts)
        ]
        indptr, cursors = _cursors(parts, self.n_columns, threads)
        rows, moved = np.empty(len(values), np.int32), np.empty(len(values), values.dtype)

        def move(part: int) -> None:
            starts = self.indptr[cuts[part] : cuts[part + 1] + 1]
            kernels.transpose(cuts[part], starts, self.indices, values, cursors[part], rows, moved)

        threads.map(move, range(n_parts))
        return Pattern(indptr, rows, self.n_rows), moved


@dataclass(frozen=True)
class Pairs:
    """For each distinct pair, the sums of sample_weight and of sample_weight · y."""

    pattern: Pattern
    weights: np.ndarray
    totals: np.ndarray
    # Σ weight · (y − its pair's mean)²: the part of a squared error that no model can lower.
    scatter: float = 0.0

    @property
    def means(self) -> np.ndarray:
        return self.totals / self.weights

    # A cluster holds the pairs in blocks of whole rows, behind the same three methods. A fit that
    # reaches its pairs only through them runs in both places.

    def total(self, function: Callable[["Pairs"], Any]) -> Any:
        """The sum of function(block) over the blocks."""
        return function(self)

    def by_row(self, function: Callable[["Pairs"], np.ndarray]) -> np.ndarray:
        """function(block), whose last axis runs over the block's rows, for all the rows."""
        return function(self)

    def map(self, function: Callable[["Pairs", slice], Any]) -> Any:
        """function(block, its rows), kept where the block is."""
        return function(self, slice(None))

    def take(self, rows: np.ndarray) -> "Pairs":
        pattern, entries = self.pattern.take(rows)
        return Pairs(pattern, self.weights[entries], self.totals[entries])

    def columns(self, columns: np.ndarray) -> "Pairs":
        """These sorted columns, as rows."""
        places = np.full(self.pattern.n_columns, -1, np.int32)
        places[columns] = np.arange(len(columns))
        entries = np.flatnonzero((places >= 0)[self.pattern.indices])
        indptr = np.searchsorted(entries, self.pattern.indptr)
        narrow = Pattern(indptr, places[self.pattern.indices[entries]], len(columns))
        pattern, entries = narrow.transpose(entries, Threads(1))
        return Pairs(pattern, self.weights[entries], self.totals[entries])

    def merge(self, rows: np.ndarray, columns: np.ndarray, added: "Pairs") -> "Pairs":
        """These pairs, moved to the given rows and columns of `added`'s shape, plus `added`."""
        new, counts = added.pattern, np.zeros(added.pattern.n_rows + 1, np.int64)
        counts[1:][rows] = self.pattern.row_counts()
        indices = self.pattern.indices
        if len(columns) < new.n_columns:
            indices = columns.astype(np.int32)[indices]
        found = Pattern(np.cumsum(counts), indices, new.n_columns)._search(new.rows(), new.indices)
        fresh = found < 0
        indices, weights, totals = (
            np.insert(old, -1 - found[fresh], more[fresh])
            for old, more in [
                (indices, new.indices),
                (self.weights, added.weights),
                (self.totals, added.totals),
            ]
        )
        again, more = (found + np.cumsum(fresh))[~fresh], added.weights[~fresh]
        gaps = totals[again] / weights[again] - added.means[~fresh]
        between = np.sum(gaps**2 * weights[again] * more / (weights[again] + more))
        weights[again] += more
        totals[again] += added.totals[~fresh]
        pattern = Pattern(np.cumsum(counts) + new.only(fresh).indptr, indices, new.n_columns)
        return Pairs(pattern, weights, totals, self.scatter + added.scatter + float(between))

    def state(self) -> dict[str, Any]:
        constant = self.weights.strides == (0,) and len(self.weights)
        return {
            "indptr": self.pattern.indptr,
            "indices": self.pattern.indices,
            "weights": float(self.weights[0]) if constant else self.weights,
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
    values = np.ones(len(rows)) if values is None else values
    if weights is None:
        pattern, values = arrange(rows, columns, values, shape, threads)
    else:
        pattern, order = arrange(rows, columns, np.arange(len(rows)), shape, threads)
        values, weights = values[order], weights[order]

    first = np.ones(len(rows) + 1, bool)
    np.not_equal(pattern.indices[1:], pattern.indices[:-1], out=first[1:-1])
    first[pattern.indptr] = True
    if first.all():
        if weights is None:
            return Pairs(pattern, np.broadcast_to(1.0, len(values)), values)
        return Pairs(pattern, weights, weights * values)

    bounds = np.flatnonzero(first)
    starts, sizes = bounds[:-1], np.diff(bounds)
    weights = np.ones(len(values)) if weights is None else weights
    if (values != values.round()).any() or (weights != weights.round()).any():
        # A sum of three fractions depends on their order, and the order of rows must not matter.
        at = np.flatnonzero(np.repeat(sizes > 2, sizes))
        order = at[np.lexsort((weights[at], values[at], np.searchsorted(starts, at, "right")))]
        values[at], weights[at] = values[order], weights[order]
    sums, totals = np.add.reduceat(weights, starts), np.add.reduceat(weights * values, starts)
    values -= np.repeat(totals / sums, sizes)
    pattern = Pattern(np.searchsorted(bounds, pattern.indptr), pattern.indices[starts], shape[1])
    return Pairs(pattern, sums, totals, float(np.add.reduceat(weights * values**2, starts).sum()))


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
    indptr, cursors = _cursors([columns[part] for part in parts], shape[1], threads)
    moved_rows, moved = np.empty(len(rows), np.int32), np.empty(len(rows), values.dtype)

    def move(n: int) -> None:
        part = parts[n]
        kernels.scatter(columns[part], rows[part], values[part], cursors[n], moved_rows, moved)

    threads.map(move, range(len(parts)))
    return Pattern(indptr, moved_rows, shape[0]).transpose(moved, threads)


def _n_parts(n_entries: int, n_keys: int, threads: Threads) -> int:
    # Each part has its own count for every key, which must stay small beside its entries.
    most = n_entries // max(2 * n_keys, 50_000)
    return min(threads.count, most) if most > 1 else 1


def _count(keys: np.ndarray, n_keys: int) -> np.ndarray:
    counts = np.zeros(n_keys, np.int64)
    kernels.count(keys, counts)
    return counts


def _cursors(
    parts: list[np.ndarray], n_keys: int, threads: Threads
) -> tuple[np.ndarray, np.ndarray]:
    """Where each key's entries start, overall and for each part."""
    counts = np.array(threads.map(partial(_count, n_keys=n_keys), parts))
    indptr = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    return indptr, indptr[:-1] + np.cumsum(counts, axis=0) - counts


def check_some_likes(likes: Pattern) -> None:
    """For a model that learns only from the pairs whose `y` sums to more than 0."""
    if not len(likes.indices):
        raise ValueError(
            "y sums to 0 or less for every pair, and the model needs at least one sample that "
            "is positive. To count each row as an interaction, pass y=None."
        )
