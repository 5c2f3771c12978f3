"""Filling lists from ranked offers, under caps."""

import numpy as np

from .compile import helper, kernel

# Items, scores and keys, with a list in each row.
Picks = tuple[np.ndarray, np.ndarray, np.ndarray]


@helper
def _count(groups: np.ndarray, item: int, step: int, counts: np.ndarray) -> None:
    for cap in range(len(groups)):
        if groups[cap, item] >= 0:
            counts[groups[cap, item]] += step


@helper
def _fits(groups: np.ndarray, item: int, limits: np.ndarray, counts: np.ndarray) -> bool:
    for cap in range(len(groups)):
        group = groups[cap, item]
        if group >= 0 and counts[group] >= limits[group]:
            return False
    return True


@kernel
def take(
    offer: Picks,
    is_whole: bool,
    thinned: np.ndarray,
    most: int,
    members: np.ndarray,
    wanted: int,
    groups: np.ndarray,
    limits: np.ndarray,
    rows: np.ndarray,
    lists: Picks,
) -> np.ndarray:
    """Add to lists[rows[q]] the items of offer[q] that fit, until it has `wanted` of the `members`.

    Empty `members` stands for every item. groups[cap, item] is an index of `limits`, or −1. If
    `most` is not 0, the offer has only the best `most` items of each group of `thinned`. An offer
    lacks no worse items if it ends in −1 or `is_whole`. Returns the rows that need a longer one.
    """
    items, scores, keys = lists
    counts, met = np.zeros(len(limits), np.int32), np.zeros(len(limits), np.int32)
    is_taken, unfinished, n_unfinished = np.zeros(groups.shape[1], np.bool_), rows.copy(), 0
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
            if is_member and not is_taken[item] and _fits(groups, item, limits, counts):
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
