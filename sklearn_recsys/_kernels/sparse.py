"""Counting sorts, which arrange pairs by row or by column in linear time, and a search of them.

Each call of a sort handles one stretch of the input. `cursor[key]` is where that stretch's next
entry with this key goes, so stretches can run on different threads.
"""

import numpy as np

from .compile import helper, kernel


@kernel
def count(keys: np.ndarray, counts: np.ndarray) -> None:
    for j in range(len(keys)):
        counts[np.uint32(keys[j])] += 1


@kernel
def scatter(
    keys: np.ndarray,
    others: np.ndarray,
    values: np.ndarray,
    cursor: np.ndarray,
    out_others: np.ndarray,
    out_values: np.ndarray,
) -> None:
    for j in range(len(keys)):
        key = np.uint32(keys[j])
        at = np.uint64(cursor[key])
        cursor[key] += 1
        out_others[at] = others[j]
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
            key = np.uint32(indices[j])
            at = np.uint64(cursor[key])
            cursor[key] += 1
            out_rows[at] = first_row + row
            out_values[at] = values[j]


@helper
def search(indices: np.ndarray, start: int, stop: int, item: int) -> int:
    """Where the item is in the sorted indices[start:stop], or −1."""
    low, high = start, stop
    while low < high:
        middle = (low + high) // 2
        if indices[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and indices[low] == item else -1


@kernel
def find(
    starts: np.ndarray, stops: np.ndarray, indices: np.ndarray, rows: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """`search` for each item in its row. Row −1 has nothing."""
    found = np.empty(len(rows), np.int64)
    for j in range(len(rows)):
        row = rows[j]
        found[j] = search(indices, starts[row], stops[row], items[j]) if row >= 0 else -1
    return found
