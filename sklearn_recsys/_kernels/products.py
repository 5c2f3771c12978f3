"""Matrix products that are never held whole: each row's largest entries, or chosen cells.

A CSR matrix is passed as (indptr, indices, data), and cells as (indptr, starts, columns): row r
has the results indptr[r] to indptr[r + 1], and their columns begin at columns[starts[r]]. Each
result is summed in one order, so it does not depend on which others are asked for.
"""

import numpy as np

from .compile import allocating_kernel, kernel
from .helpers import helper

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]

_LOW_BITS = 2**32 - 1


@helper
def key_of(value: float, column: int) -> np.int64:
    """Sorts by value, with all below 0 as 0, and then by falling column."""
    # Positive floats sort as their bits do.
    bits = np.float32(value if value > 0 else 0).view(np.int32)
    return (np.int64(bits) << 32) | (_LOW_BITS - np.int64(column))


@helper
def threshold_of(keys: np.ndarray, n_keys: np.uint64, k: int) -> int:
    """A value that exactly k of the keys reach, which are distinct and not negative.

    Counting vectorises, and sorting does not.
    """
    low = high = keys[0]
    for j in range(n_keys):
        low, high = min(low, keys[j]), max(high, keys[j])
    high += 1
    while n_keys > np.uint64(k):
        middle, count = low + (high - low) // 2, 0
        for j in range(n_keys):
            count += keys[j] >= middle
        if count == k:
            return middle
        low, high = (middle, high) if count > k else (low, middle)
    return 0


def work_for_products(n_columns: int, fewest: int) -> tuple[np.ndarray, ...]:
    # The smallest counters take the least of the cache.
    dtypes = np.float32, np.min_scalar_type(fewest), np.uint32, np.int64, np.float32
    return tuple(np.zeros(n_columns + 1, dtype) for dtype in dtypes)


@kernel
def top_products(
    left: Arrays,
    right: Arrays,
    start: Arrays,
    band: np.ndarray,
    groups: np.ndarray,
    scales: np.ndarray,
    skipped: np.ndarray,
    k: int,
    fewest: int,
    work: tuple[np.ndarray, ...],
    out: Arrays,
) -> None:
    """The k largest positive entries in each row of (start + left · B · right) · diag(scales).

    B joins row s of `right` to row s + d with the weight band[len(band) // 2 + d], if the two
    are in the same group. Row r leaves out column skipped[r]. Ties go to the lower column.
    An entry that is a sum of under `fewest` terms is left out too.
    """
    indptr, indices, data = right
    sums, met, touched, keys, values = work
    reach, filled = len(band) // 2, 0
    for row in range(len(skipped)):
        n_touched = np.uint64(0)
        for at in range(np.uint64(start[0][row]), np.uint64(start[0][row + 1])):
            column = np.uint32(start[1][at])
            sums[column], met[column], touched[n_touched] = start[2][at], 1, column
            n_touched += np.uint64(1)
        for j in range(left[0][row], left[0][row + 1]):
            middle = left[1][j]
            for other in range(max(middle - reach, 0), min(middle + reach + 1, len(indptr) - 1)):
                weight = left[2][j] * band[reach + other - middle]
                if weight == 0 or (other != middle and groups[other] != groups[middle]):
                    continue
                for at in range(np.uint64(indptr[other]), np.uint64(indptr[other + 1])):
                    column = np.uint32(indices[at])
                    sums[column] += weight * data[at]
                    touched[n_touched] = column
                    n_touched += np.uint64(met[column] == 0)
                    met[column] += met[column] < fewest
        for at in range(n_touched):
            column = touched[at]
            value = sums[column] * scales[column] * np.float32(met[column] == fewest)
            values[at] = value if value > 0 and column != skipped[row] else 0
            sums[column], met[column] = 0, 0
        for at in range(n_touched):
            keys[at] = key_of(values[at], touched[at])
        threshold = max(threshold_of(keys, n_touched, k), _LOW_BITS + 1)
        for at in range(n_touched):
            if keys[at] >= threshold:
                out[1][filled], out[2][filled] = touched[at], values[at]
                filled += 1
        out[0][row] = filled


@allocating_kernel
def add_sparse_products(
    left: Arrays,
    right: Arrays,
    cells: Arrays,
    whole_rows: bool,
    n_columns: int,
    out: np.ndarray,
) -> None:
    """Add to each cell its entry of left · right."""
    indptr, indices, data = right
    sums = np.zeros(n_columns, np.float32)
    for row in range(len(cells[1])):
        work = 0
        for j in range(left[0][row], left[0][row + 1]):
            middle, weight = left[1][j], left[2][j]
            work += indptr[middle + 1] - indptr[middle]
            for at in range(np.uint64(indptr[middle]), np.uint64(indptr[middle + 1])):
                sums[np.uint32(indices[at])] += weight * data[at]
        results, columns = out[cells[0][row] : cells[0][row + 1]], cells[2][cells[1][row] :]
        if not whole_rows:
            for at in range(np.uint64(len(results))):
                results[at] += sums[np.uint32(columns[at])]
        # Clear the sums: all in a row, or only those that were reached, whichever is faster.
        if work * 8 > len(sums):
            for at in range(np.uint64(len(sums) * whole_rows)):
                results[at] += sums[at]
            for at in range(np.uint64(len(sums))):
                sums[at] = 0
            continue
        for j in range(left[0][row], left[0][row + 1]):
            for at in range(np.uint64(indptr[left[1][j]]), np.uint64(indptr[left[1][j] + 1])):
                column = np.uint32(indices[at])
                if whole_rows:
                    results[column] += sums[column]
                sums[column] = 0
