"""Scores of pairs, and the selection of each query's best items."""

from typing import Any

import numpy as np

from .compile import allocating_kernel, kernel
from .helpers import helper, routine
from .sparse import search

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
def sparse_pair_dots(
    left: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    right: tuple[np.ndarray, np.ndarray, np.ndarray],
    columns: np.ndarray,
    order: np.ndarray,
    spread: np.ndarray,
    out: np.ndarray,
) -> None:
    """For CSR (indptr, indices, data). `order` groups the pairs by row, and `spread` is zeros."""
    indptr, indices, data = left
    for n, j in enumerate(order):
        row = rows[j]
        if n == 0 or rows[order[n - 1]] != row:
            for entry in range(indptr[row], indptr[row + 1]):
                spread[indices[entry]] += data[entry]
        total = 0.0
        for entry in range(right[0][columns[j]], right[0][columns[j] + 1]):
            total += spread[right[1][entry]] * right[2][entry]
        out[j] = total
        if n + 1 == len(order) or rows[order[n + 1]] != row:
            for entry in range(indptr[row], indptr[row + 1]):
                spread[indices[entry]] = 0


@kernel
def row_norms(matrix: np.ndarray, out: np.ndarray) -> None:
    """Faster than NumPy on short rows, where it is the larger part of one user's list."""
    for row in range(len(out)):
        out[row] = np.sqrt(_dot(matrix, row, matrix, row))


@helper
def is_worse(score: float, item: int, other_score: float, other_item: int) -> bool:
    return (score < other_score) | ((score == other_score) & (item > other_item))


@helper
def replace_in_heap(
    scores: np.ndarray, items: np.ndarray, row: int, size: int, at: int, score: float, item: int
) -> None:
    """Put a better entry in place of entry `at`, in a heap of `size` with its worst entry first."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        twin = min(child + 1, size - 1)
        child += is_worse(
            scores[row, twin], items[row, twin], scores[row, child], items[row, child]
        )
        if not is_worse(scores[row, child], items[row, child], score, item):
            break
        scores[row, at], items[row, at] = scores[row, child], items[row, child]
        at = child
    scores[row, at], items[row, at] = score, item


@kernel
def sort_lists(scores: np.ndarray, items: np.ndarray) -> None:
    """Put each row's best entry first, by a heapsort."""
    size = scores.shape[1]
    for row in range(len(scores)):
        for at in range(size // 2 - 1, -1, -1):
            replace_in_heap(scores, items, row, size, at, scores[row, at], items[row, at])
        for last in range(size - 1, 0, -1):
            score, item = scores[row, last], items[row, last]
            scores[row, last], items[row, last] = scores[row, 0], items[row, 0]
            replace_in_heap(scores, items, row, last, 0, score, item)


@helper
def _offer(
    scores: np.ndarray,
    items: np.ndarray,
    row: int,
    score: float,
    item: int,
    groups: np.ndarray,
    cap: int,
    at: int,
) -> float:
    """Let an item that beats a heap's worst entry in. Returns a score that its group must reach.

    It takes place `at`: the first, or the last of a run of empty places from the first, where it
    has less far to sink.

    If the heap has `cap` of the item's group, it can only take the place of the worst of those.
    That exchange keeps the best list under the caps, in whatever order the items come.
    """
    floor = -np.inf
    if cap and groups[item] >= 0:
        count, worst = 0, 0
        for j in range(items.shape[1]):
            if items[row, j] >= 0 and groups[items[row, j]] == groups[item]:
                if not count or is_worse(
                    scores[row, j], items[row, j], scores[row, worst], items[row, worst]
                ):
                    worst = j
                count += 1
        if count == cap:
            at, floor = worst, scores[row, worst]
    if is_worse(scores[row, at], items[row, at], score, item):
        replace_in_heap(scores, items, row, scores.shape[1], at, score, item)
    return floor


@kernel
def select_pairs(
    rows: np.ndarray,
    candidates: np.ndarray,
    values: np.ndarray,
    groups: np.ndarray,
    cap: int,
    scores: np.ndarray,
    items: np.ndarray,
) -> None:
    """Offer each candidate, with its value, to the heap of its row."""
    for j in range(len(rows)):
        if is_worse(scores[rows[j], 0], items[rows[j], 0], values[j], candidates[j]):
            _offer(scores, items, rows[j], values[j], candidates[j], groups, cap, 0)


@kernel
def scan(
    left: np.ndarray,
    query: int,
    own: float,
    right: np.ndarray,
    norms: np.ndarray,
    offsets: np.ndarray,
    by_cosine: bool,
    candidates: np.ndarray,
    hidden: np.ndarray,
    groups: np.ndarray,
    cap: int,
    scores: np.ndarray,
    items: np.ndarray,
) -> None:
    """Fill one query's heap from the `candidates`, or from every item if there are none.

    An item's vector is read only if its length allows it to make the list.
    """
    reach = np.sqrt(_dot(left, query, left, query)) * (1 + 1e-9)
    for j in range(len(candidates) or len(right)):
        item = candidates[j] if len(candidates) else j
        offset = 0.0 if by_cosine else own + offsets[item]
        if by_cosine or reach * norms[item] + offset >= scores[query, 0]:
            score = _dot(left, query, right, item) + offset
            if by_cosine and norms[item]:
                score /= norms[item]
            if (
                is_worse(scores[query, 0], items[query, 0], score, item)
                and search(hidden, 0, len(hidden), item) < 0
            ):
                _offer(scores, items, query, score, item, groups, cap, 0)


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


@routine
def level_of(values: Any, size: Any, low: Any, high: Any, count: int) -> Any:
    """A level from `low` to `high` that `count` of values[:size] reach, or up to a quarter more."""
    if count >= size:
        return low
    for _ in range(16):
        middle, found = np.float32(0.5) * (low + high), np.int32(0)
        for at in range(np.uint64(size)):
            found = np.int32(found + (values[at] >= middle))
        if found < count:
            high = middle
            continue
        low = middle
        if 4 * found < 5 * count:
            break
    return low


@helper
def _reached_by(values: np.ndarray, n: int) -> float:
    """A level that n of the values reach, or −∞. Hidden items are NaN, and do not count.

    It spares a heap most of the entries that later ones would push out again.
    """
    size, zero = min(len(values), 32 * n), values.dtype.type(0)
    squares = zero
    for at in range(np.uint64(size)):
        squares += zero if np.isnan(values[at]) else values[at] * values[at]
    # No n values can all be further from 0.
    high = np.sqrt(squares / values.dtype.type(n))
    level = level_of(values, size, -high, high, n)
    return level if level > -high else -np.inf


@allocating_kernel
def select(
    block: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    query_offsets: np.ndarray,
    offsets: np.ndarray,
    slack: np.ndarray,
    groups: np.ndarray,
    cap: int,
    floors: np.ndarray,
    scores: np.ndarray,
    items: np.ndarray,
) -> None:
    """Offer a block of scores, queries × candidates, to the queries' heaps.

    BLAS rounds a score differently in different blocks, which would break ties at random. So
    the block only filters, to within `slack`, and what passes is scored again from `left` and
    `right`. If those have no columns, the block is exact. It lacks the queries' own offsets.

    Under a `cap`, `floors` is room for a query and a score for each group, and one row more. Once
    that query has its fill of the group, the score turns the group's lesser items away early.
    """
    n_columns, n = np.uint64(block.shape[1]), items.shape[1]
    passing = np.empty(2 * STRIDE, np.uint64)
    for row in range(len(queries)):
        query = queries[row]
        own, n_passing, at = query_offsets[query], np.uint64(0), 0
        least = scores[query, 0] - own
        if items[query, 0] < 0:
            # A heap is filled from its end, so its empty places come first.
            for place in range(1, n):
                at += items[query, place] < 0
            if not cap:
                least = _reached_by(block[row], n) - slack[query]
        bar = block.dtype.type(least - slack[query])
        for start in range(np.uint64(0), n_columns, np.uint64(STRIDE)):
            stop = min(start + np.uint64(STRIDE), n_columns)
            if stop < n_columns:
                passed = False
                for lane in range(STRIDE):
                    passed |= block[row, start + np.uint64(lane)] >= bar
                if not passed:
                    continue
            # Gathered without a branch, since the CPU cannot guess which columns pass.
            for column in range(start, stop):
                passing[n_passing] = column
                n_passing += np.uint64(block[row, column] >= bar)
            if n_passing < STRIDE and stop < n_columns:
                continue
            for j in range(n_passing):
                value, item = block[row, passing[j]], candidates[passing[j]]
                group = groups[item] if cap else -1
                if value < bar or (floors[group, 0] == query and value < floors[group, 1]):
                    continue
                if left.shape[1]:
                    score = _dot(left, query, right, item) + (own + offsets[item])
                else:
                    score = value + own
                if is_worse(scores[query, 0], items[query, 0], score, item):
                    floor = _offer(scores, items, query, score, item, groups, cap, at)
                    at -= at > 0 and items[query, at] >= 0
                    floors[group, 0], floors[group, 1] = query, floor - own - slack[query]
                    bar = max(bar, block.dtype.type(scores[query, 0] - own - slack[query]))
            n_passing = np.uint64(0)


@allocating_kernel
def select_mutual(
    block: np.ndarray,
    first_row: int,
    first_column: int,
    order: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    slack: float,
    bars: np.ndarray,
    scores: np.ndarray,
    items: np.ndarray,
) -> None:
    """Offer each of two items to the other's heap, for a block of the symmetric left · rightᵀ.

    Row r is the item order[first_row + r], and likewise a column. An item's heap is offered only
    what reaches its bar, which is kept in that order too. As in `select`, the block only filters.
    """
    n_columns, n, no_groups = np.uint64(block.shape[1]), items.shape[1], items[0, :0]
    own_bars, other_bars = bars[first_row:], bars[first_column:]
    passing = np.empty(block.shape[1] + 1, np.uint64)
    if first_row == first_column:
        for row in range(len(block)):
            # One more, for the item itself.
            own_bars[row] = max(own_bars[row], _reached_by(block[row], n + 1) - 2 * slack)
    for row in range(len(block)):
        bar, n_passing = own_bars[row], np.uint64(0)
        for start in range(np.uint64(0), n_columns, np.uint64(STRIDE)):
            stop = min(start + np.uint64(STRIDE), n_columns)
            if stop - start == STRIDE:
                passed = False
                for lane in range(STRIDE):
                    column = start + np.uint64(lane)
                    passed |= (block[row, column] >= bar) | (
                        block[row, column] >= other_bars[column]
                    )
                if not passed:
                    continue
            for at in range(start, stop):
                passing[n_passing] = at
                n_passing += np.uint64(block[row, at] >= min(bar, other_bars[at]))
        for j in range(n_passing):
            own, other = np.int64(first_row + row), first_column + np.int64(passing[j])
            if other <= own:
                continue
            score = _dot(left, order[own], right, order[other])
            for _ in range(2):
                if block[row, passing[j]] >= bars[own]:
                    _offer(scores, items, order[own], score, order[other], no_groups, 0, 0)
                    bars[own] = max(bars[own], scores[order[own], 0] - slack)
                own, other = other, own
