"""Scores of pairs, and the selection of each query's best items."""

import numpy as np

from .compile import helper, kernel

STRIDE = 32


@helper
def _dot(left: np.ndarray, row: int, right: np.ndarray, column: int) -> float:
    total = 0.0
    for lane in range(left.shape[1]):
        total += np.float64(left[row, lane]) * np.float64(right[column, lane])
    return total


@kernel
def pair_dots(
    left: np.ndarray, rows: np.ndarray, right: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    for j in range(len(out)):
        out[j] = _dot(left, rows[j], right, columns[j])


@kernel
def row_norms(matrix: np.ndarray, out: np.ndarray) -> None:
    """Faster than NumPy on short rows, where it is the larger part of one user's list."""
    for row in range(len(out)):
        out[row] = np.sqrt(_dot(matrix, row, matrix, row))


@helper
def _worse(score: float, item: int, other_score: float, other_item: int) -> bool:
    return (score < other_score) | ((score == other_score) & (item > other_item))


@helper
def _replace_worst(
    scores: np.ndarray, items: np.ndarray, row: int, score: float, item: int
) -> None:
    """Each row of `scores` and `items` is a heap with its worst entry first."""
    size, at = scores.shape[1], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        twin = min(child + 1, size - 1)
        child += _worse(scores[row, twin], items[row, twin], scores[row, child], items[row, child])
        if not _worse(scores[row, child], items[row, child], score, item):
            break
        scores[row, at], items[row, at] = scores[row, child], items[row, child]
        at = child
    scores[row, at], items[row, at] = score, item


@kernel
def hide(
    block: np.ndarray,
    first: int,
    places: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Set each query's seen items to NaN. Item i is in column places[i] − first, if any."""
    for row in range(len(block)):
        for j in range(np.uint64(starts[row]), np.uint64(stops[row])):
            column = np.uint64(places[np.uint32(seen[j])] - first)
            if column < np.uint64(block.shape[1]):
                block[row, column] = np.nan


@kernel
def select(
    block: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    query_offsets: np.ndarray,
    offsets: np.ndarray,
    slack: np.ndarray,
    scores: np.ndarray,
    items: np.ndarray,
) -> None:
    """Offer a block of scores, queries × candidates, to the queries' heaps.

    BLAS rounds a score differently in different blocks, which would break ties at random. So
    the block only filters, to within `slack`, and what passes is scored again from `left` and
    `right`. If those have no columns, the block is exact. It lacks the queries' own offsets.
    """
    n_columns = np.uint64(block.shape[1])
    for row in range(len(queries)):
        query = queries[row]
        own = query_offsets[query]
        bar = block.dtype.type(scores[query, 0] - own - slack[query])
        for start in range(np.uint64(0), n_columns, np.uint64(STRIDE)):
            stop = min(start + np.uint64(STRIDE), n_columns)
            if stop - start == STRIDE:
                passed = False
                for lane in range(STRIDE):
                    passed |= block[row, start + np.uint64(lane)] >= bar
                if not passed:
                    continue
            for column in range(start, stop):
                if block[row, column] >= bar:
                    item = candidates[column]
                    if left.shape[1]:
                        score = _dot(left, query, right, item) + (own + offsets[item])
                    else:
                        score = block[row, column] + own
                    if _worse(scores[query, 0], items[query, 0], score, item):
                        _replace_worst(scores, items, query, score, item)
                        bar = block.dtype.type(scores[query, 0] - own - slack[query])
