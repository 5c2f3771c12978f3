"""Filling lists from ranked offers, under caps."""

import numpy as np

from .compile import allocating_kernel
from .helpers import helper

# Items, scores and keys, with a list in each row.
Picks = tuple[np.ndarray, np.ndarray, np.ndarray]
# Item i is in the groups indices[indptr[i]:indptr[i + 1]]. Without any, both are empty.
Groups = tuple[np.ndarray, np.ndarray]
# List r's user has had the sorted items indices[starts[r]:stops[r]]. All are empty if unlimited.
Seen = tuple[np.ndarray, np.ndarray, np.ndarray]


@helper
def _count(groups: Groups, item: int, step: int, counts: np.ndarray) -> None:
    indptr, indices = groups
    if len(indices):
        for at in range(indptr[item], indptr[item + 1]):
            counts[indices[at]] += step


@helper
def _fits(groups: Groups, item: int, limits: np.ndarray, counts: np.ndarray) -> bool:
    indptr, indices = groups
    if len(indices):
        for at in range(indptr[item], indptr[item + 1]):
            if counts[indices[at]] >= limits[indices[at]]:
                return False
    return True


@helper
def _is_seen(seen: Seen, row: int, item: int) -> bool:
    starts, stops, indices = seen
    if not len(starts):
        return False
    low, high = starts[row], stops[row]
    while low < high:
        middle = (low + high) // 2
        if indices[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low < stops[row] and indices[low] == item


@allocating_kernel
def take(
    offer: Picks,
    is_whole: bool,
    thinned: np.ndarray,
    most: int,
    members: np.ndarray,
    wanted: int,
    groups: Groups,
    limits: np.ndarray,
    seen: Seen,
    max_seen: int,
    n_items: int,
    rows: np.ndarray,
    lists: Picks,
    n_seen: np.ndarray,
) -> np.ndarray:
    """Add to lists[rows[q]] the items of offer[q] that fit, until it has `wanted` of the `members`.

    Empty `members` stands for every item. `n_seen` counts each list's seen items. If
    `most` is not 0, the offer has only the best `most` items of each group of `thinned`. An offer
    lacks no worse items if it ends in −1 or `is_whole`. Returns the rows that need a longer one.
    """
    items, scores, keys = lists
    counts, met = np.zeros(len(limits), np.int32), np.zeros(len(limits), np.int32)
    is_taken, unfinished, n_unfinished = np.zeros(n_items, np.bool_), rows.copy(), 0
    for q in range(len(rows)):
        row, size, found = rows[q], 0, 0
        while size < items.shape[1] and items[row, size] >= 0:
            item = items[row, size]
            _count(groups, item, 1, counts)
            is_taken[item] = True
            found += not len(members) or members[item]
            size += 1

        has_ended, j = is_whole, 0
        while j < offer[0].shape[1] and found < wanted and size < items.shape[1]:
            item = offer[0][q, j]
            if item < 0:
                has_ended = True
                break
            is_member = not len(members) or members[item]
            fits = is_member and not is_taken[item] and _fits(groups, item, limits, counts)
            is_seen = fits and _is_seen(seen, row, item)
            if fits and not (is_seen and n_seen[row] >= max_seen):
                n_seen[row] += is_seen
                items[row, size], scores[row, size] = item, offer[1][q, j]
                keys[row, size] = offer[2][q, j]
                _count(groups, item, 1, counts)
                found, size = found + 1, size + 1
            j += 1
            if most and thinned[item] >= 0:
                group = thinned[item]
                met[group] += 1
                # The next item of this group is not on offer, and might be the next to take.
                if met[group] == most and counts[group] < limits[group]:
                    has_ended = False
                    break
        if found < wanted and size < items.shape[1] and not has_ended:
            unfinished[n_unfinished] = row
            n_unfinished += 1

        for at in range(size):
            _count(groups, items[row, at], -1, counts)
            is_taken[items[row, at]] = False
        for at in range(j if most else 0):
            met[max(thinned[offer[0][q, at]], 0)] = 0
    return unfinished[:n_unfinished]
