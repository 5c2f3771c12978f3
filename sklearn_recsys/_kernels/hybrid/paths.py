"""The sparse part of the score: each path's sum for each item that it reaches.

Paths reach few of the items. Each item that one reaches gets the next *slot*, and the sums are
kept by slot, so a user costs what their paths reach and not the size of the catalogue. Slot 0
stands for all the other items.
"""

from typing import Any

import numpy as np

from ..helpers import helper, routine
from ..products import Arrays, key_of, threshold_of
from ..vector import LANES, prefetch
from .arrays import (
    BLOCK,
    FIRST_HOP,
    MATRIX,
    N_MIDDLES,
    PLAIN,
    POWER,
    SHARPENS,
    SQUARE,
    Model,
    Scratch,
    Users,
)


@helper
def _prefetch_row(matrix: Arrays, row: Any) -> None:
    indptr, indices, data = matrix
    for block in range(indptr[row] // LANES, indptr[row + 1] // LANES + 1):
        prefetch(indices, block, BLOCK)
        prefetch(data, block, BLOCK)


@helper
def take_slot(scratch: Scratch, n_slots: Any, item: Any) -> tuple[Any, Any]:
    """The item's slot, and the new number of slots. A branch here would often be mispredicted."""
    old = scratch.slots[np.uint32(item)]
    slot = n_slots if old == 0 else old
    scratch.slots[np.uint32(item)], scratch.reached[n_slots] = slot, item
    return slot, np.uint32(n_slots + np.uint32(old == 0))


@helper
def powered(value: Any, power: Any) -> Any:
    return value if power == PLAIN else value * value if power == SQUARE else np.sqrt(value)


@helper
def _add_row(
    matrix: Arrays, row: Any, weight: Any, power: Any, scratch: Scratch, n_slots: Any, sums: Any
) -> Any:
    """Add a row, times a weight, to the sums of its columns. Returns the new number of slots."""
    indptr, indices, data = matrix
    for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        slot, n_slots = take_slot(scratch, n_slots, indices[at])
        sums[slot] += weight * powered(data[at], power)
    return n_slots


@helper
def _add_profile(
    matrix: Arrays, profile: Any, power: Any, scratch: Scratch, n_slots: Any, sums: Any
) -> Any:
    """Add profile · matrix, for a profile of (rows, weights). Returns the number of slots."""
    rows, weights = profile
    for at in range(len(rows)):
        if weights[at] == 0:
            continue
        _prefetch_row(matrix, rows[min(at + 1, len(rows) - 1)])
        # With a constant power, the usual case compiles to a loop that takes no root.
        if power == PLAIN:
            n_slots = _add_row(matrix, rows[at], weights[at], PLAIN, scratch, n_slots, sums)
        else:
            n_slots = _add_row(matrix, rows[at], weights[at], power, scratch, n_slots, sums)
    return n_slots


@helper
def _sum_for(matrix: Arrays, profile: Any, power: Any, item: Any) -> Any:
    """One item's entry of profile · matrix. Searching a row takes a tenth as long as adding it."""
    (indptr, indices, data), (rows, weights), total = matrix, profile, np.float32(0)
    for at in range(len(rows)):
        if weights[at] != 0:
            start, place = indptr[rows[at]], np.int32(0)
            row = indices[start : indptr[rows[at] + 1]]
            for entry in range(np.uint64(len(row))):
                place = max(place, np.int32(entry + 1) if row[entry] == item else np.int32(0))
            if place:
                total += weights[at] * powered(data[start + place - 1], power)
    return total


@routine
def release(scratch: Scratch, n_slots: Any) -> None:
    for slot in range(np.uint32(1), n_slots):
        scratch.slots[scratch.reached[slot]] = 0


@routine
def first_hop(
    model: Model, path: int, users: Users, user: int, scratch: Scratch, middles: Any
) -> int:
    """Keep the first hop's N_MIDDLES largest sums. Ties go to the lower column.

    `middles` takes their columns, their weights in the second hop, and the sums themselves.
    Returns their number.
    """
    kept_columns, kept_weights, kept_sums = middles
    matrix, sums = model.matrices[model.paths[path, FIRST_HOP]], scratch.sums[0]
    start, stop = users.indptr[user], users.indptr[user + 1]
    profile = users.items[start:stop], users.profiles[path, start:stop]
    n_slots = _add_profile(matrix, profile, PLAIN, scratch, np.uint32(1), sums)
    most, least = model.paths[path, N_MIDDLES], 0
    for slot in range(np.uint32(1), n_slots):
        scratch.keys[slot - 1] = key_of(sums[slot], scratch.reached[slot])
    if n_slots - 1 > most:
        least = threshold_of(scratch.keys, np.uint64(n_slots - 1), most)
    count, squares = 0, 0.0
    for slot in range(np.uint32(1), n_slots):
        if scratch.keys[slot - 1] >= least and sums[slot] != 0:
            kept_columns[count] = scratch.reached[slot]
            kept_weights[count] = kept_sums[count] = sums[slot]
            squares += np.float64(sums[slot]) * sums[slot]
            count += 1
        sums[slot] = 0
    if model.paths[path, SHARPENS]:
        for middle in range(count):
            kept_weights[middle] = np.float64(kept_sums[middle]) * kept_sums[middle] / squares
    release(scratch, n_slots)
    return count


@routine
def walk(model: Model, users: Users, user: int, scratch: Scratch, only: np.ndarray) -> Any:
    """Fill the sums of every path, for `only` some items or, if there are none, for all.

    The user's own items take the first slots, in order. `scratch.ends[path]` takes the number of
    slots in use after that path, beyond which its sums are 0. Returns the number of slots.
    """
    middles, ends = scratch.middles, scratch.ends
    paths, start, stop = model.paths, users.indptr[user], users.indptr[user + 1]
    for path in range(len(paths)):
        if paths[path, FIRST_HOP] >= 0:
            of_path = middles[0][path], middles[1][path], middles[2][path]
            # Until the path is walked, `ends` has its number of middles.
            ends[path] = first_hop(model, path, users, user, scratch, of_path)
    n_slots = np.uint32(1)
    for pair in range(start, stop):
        _, n_slots = take_slot(scratch, n_slots, users.items[pair])
    for path in range(len(paths)):
        matrix, power = model.matrices[paths[path, MATRIX]], paths[path, POWER]
        profile = users.items[start:stop], users.profiles[path, start:stop]
        if paths[path, FIRST_HOP] >= 0:
            profile = middles[0][path, : ends[path]], middles[1][path, : ends[path]]
        for at in range(len(only)):
            if only[at] >= 0:
                slot, n_slots = take_slot(scratch, n_slots, only[at])
                scratch.sums[path, slot] = _sum_for(matrix, profile, power, only[at])
        if not len(only):
            n_slots = _add_profile(matrix, profile, power, scratch, n_slots, scratch.sums[path])
        ends[path] = n_slots
    return n_slots
