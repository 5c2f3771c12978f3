"""Counting sorts, which arrange pairs by row or by column in linear time, and a search of them.

Each call of a sort handles one stretch of the input. `cursor[key]` is where that stretch's next
entry with this key goes, so stretches can run on different threads. `out_values` may be empty.
"""

from typing import Any

import numpy as np

from .compile import kernel
from .helpers import helper
from .vector import prefetch_entry

# How many entries ahead a sort fetches the place that it will write to.
AHEAD = 16


@kernel
def mark(keys: np.ndarray, present: np.ndarray) -> None:
    """present[keys] = True. Threads that only read a cache line need not pass it around."""
    for j in range(len(keys)):
        if not present[np.uint64(keys[j])]:
            present[np.uint64(keys[j])] = True


@kernel
def count(keys: np.ndarray, counts: np.ndarray) -> None:
    for key in range(len(counts)):
        counts[key] = 0
    for j in range(len(keys)):
        counts[np.uint32(keys[j])] += 1


@kernel
def add_down(counts: np.ndarray, start: int, stop: int) -> None:
    """The running sums of these columns, in place."""
    for row in range(1, len(counts)):
        for column in range(np.uint64(start), np.uint64(stop)):
            counts[row, column] += counts[row - 1, column]


@helper
def _fetch_place(
    keys: np.ndarray, j: int, cursor: np.ndarray, out: np.ndarray, out_values: np.ndarray
) -> None:
    """A CPU overlaps reads that miss its cache, but finishes writes one at a time."""
    later = min(np.uint64(j) + np.uint64(AHEAD), np.uint64(len(keys) - 1))
    at = np.uint64(cursor[np.uint32(keys[later])])
    prefetch_entry(out, at)
    if len(out_values):
        prefetch_entry(out_values, at)


@kernel
def scatter(
    keys: np.ndarray,
    others: np.ndarray,
    values: np.ndarray,
    cursor: np.ndarray,
    out_others: np.ndarray,
    out_values: np.ndarray,
) -> None:
    for j in range(np.uint64(len(keys))):
        _fetch_place(keys, j, cursor, out_others, out_values)
        key = np.uint32(keys[j])
        at = np.uint64(cursor[key])
        cursor[key] += 1
        out_others[at] = others[j]
        if len(out_values):
            out_values[at] = values[j]


@kernel
def transpose(
    first_row: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    cursor: np.ndarray,
    out_rows: np.ndarray,
    out_values: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        for j in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            _fetch_place(indices, j, cursor, out_rows, out_values)
            key = np.uint32(indices[j])
            at = np.uint64(cursor[key])
            cursor[key] += 1
            out_rows[at] = first_row + row
            if len(out_values):
                out_values[at] = values[j]


@helper
def search(indices: np.ndarray, start: int, stop: int, wanted: int) -> int:
    """Where `wanted` is in the sorted indices[start:stop], or else −1 − where it would go."""
    low, high = start, stop
    while low < high:
        middle = (low + high) // 2
        if indices[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and indices[low] == wanted else -1 - low


def find(
    starts: np.ndarray,
    stops: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """`search` for each column in its row. Row −1 has no entries."""
    found = np.full(len(rows), -1)
    _find(starts, stops, indices, rows, columns, found)
    return found


@kernel
def _find(starts: Any, stops: Any, indices: Any, rows: Any, columns: Any, out: Any) -> None:
    for j in range(len(rows)):
        if rows[j] >= 0:
            out[j] = search(indices, starts[rows[j]], stops[rows[j]], columns[j])
