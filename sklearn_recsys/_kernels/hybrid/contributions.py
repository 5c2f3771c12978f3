"""What each of a user's items adds to a score through the paths."""

from typing import Any

import numpy as np

from ..compile import allocating_kernel
from ..helpers import helper
from ..products import Arrays
from ..references import by_reference
from .arrays import FIRST_HOP, MATRIX, POWER, Model, Scratch, Users
from .paths import first_hop, powered


@allocating_kernel
def add_paths(
    model: Model,
    users: Users,
    scratch: Scratch,
    given: tuple[np.ndarray, np.ndarray],
    factors: np.ndarray,
    groups: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add what each of a user's items gives to factors[cell, path] · s, in row groups[path].

    A user's `given` items are distinct. Their stretch of `out` is their items × the given ones.
    """
    model, users, scratch = by_reference(model), by_reference(users), by_reference(scratch)
    middles = scratch.middles[0][0], scratch.middles[1][0], scratch.middles[2][0]
    marks, filled = scratch.slots, 0
    for user in range(len(users.indptr) - 1):
        start, stop = users.indptr[user], users.indptr[user + 1]
        first_cell, n_cells = given[0][user], given[0][user + 1] - given[0][user]
        for path in range(len(model.paths)):
            shares = out[groups[path], filled:]
            rows, weights = users.items[start:stop], users.profiles[path, start:stop]
            gains, has_two_hops = shares, model.paths[path, FIRST_HOP] >= 0
            if has_two_hops:
                count = first_hop(model, path, users, user, scratch, middles)
                rows = middles[0][:count]
                weights = middles[1][:count] / middles[2][:count]
                gains = np.zeros(count * n_cells)
            for cell in range(n_cells):
                marks[given[1][first_cell + cell]] = cell + 1
            indptr, indices, data = model.matrices[model.paths[path, MATRIX]]
            for number, row in enumerate(rows):
                if weights[number] != 0:
                    for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                        if marks[np.uint32(indices[at])]:
                            cell = marks[indices[at]] - 1
                            gain = weights[number] * powered(data[at], model.paths[path, POWER])
                            gains[number * n_cells + cell] += (
                                gain * factors[first_cell + cell, path]
                            )
            for cell in range(n_cells):
                marks[given[1][first_cell + cell]] = 0
            if has_two_hops:
                first = model.matrices[model.paths[path, FIRST_HOP]]
                profile = users.items[start:stop], users.profiles[path, start:stop]
                _share_middles(first, profile, rows, gains, n_cells, marks, shares)
        filled += (stop - start) * n_cells


@helper
def _share_middles(
    first: Arrays, profile: Any, middles: Any, gains: Any, n_cells: int, marks: Any, shares: Any
) -> None:
    """Pass each middle's gains back to the items whose first hop reached it."""
    for number in range(len(middles)):
        marks[middles[number]] = number + 1
    (indptr, indices, data), (items, weights) = first, profile
    for pair in range(len(items)):
        item, weight = items[pair], weights[pair]
        if weight != 0:
            for at in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
                if marks[np.uint32(indices[at])]:
                    number = marks[indices[at]] - 1
                    for cell in range(n_cells):
                        gain = gains[number * n_cells + cell]
                        shares[pair * n_cells + cell] += weight * data[at] * gain
    for number in range(len(middles)):
        marks[middles[number]] = 0
