"""Gradient steps over a run of pairs, in batches of any size."""

from typing import Any

import numpy as np

from .compile import kernel
from .helpers import helper
from .vector import Width, dot, load, prefetch, store, zeros

# How a batch's gradient is scaled before the step.
SUM, MEAN, MEAN_BY_ROW = range(3)
AHEAD = 8

# For one side: factors, step sizes, gradient sums, pairs in the batch, each row's penalty, each
# pair's share of its row (1/n), the lanes' penalties, and w0 times the other side's Gram matrix.
State = tuple[np.ndarray, ...]


@helper
def _step(side: State, row: int, gradient: Any, n_pairs: int, scale: float, width: Width) -> None:
    """Step along the pairs' `gradient` plus their share of the rest of the row's loss."""
    factors, steps, _, _, row_penalties, shares, lane_penalties, gram = side
    x = load(factors, row, width)
    shrink = (load(lane_penalties, 0, width) + row_penalties[row]) * x
    for lane in range(len(gram)):
        shrink += factors[row, lane] * load(gram, lane, width)
    gradient += (n_pairs * shares[row]) * shrink
    store(factors, row, x - (scale * load(steps, row, width)) * gradient)


@helper
def _hold(side: State, row: int, gradient: Any, width: Width) -> None:
    sums, counts = side[2], side[3]
    store(sums, row, load(sums, row, width) + gradient)
    counts[row] += 1


@helper
def _release(side: State, row: int, size: int, scaling: int, width: Width) -> None:
    sums, counts = side[2], side[3]
    if counts[row]:
        scale = 1.0 if scaling == SUM else 1.0 / (size if scaling == MEAN else counts[row])
        _step(side, row, load(sums, row, width), counts[row], scale, width)
        store(sums, row, zeros(width))
        counts[row] = 0


@kernel
def descend(
    ids: np.ndarray,
    values: np.ndarray,
    batch_size: int,
    scaling: int,
    users: State,
    items: State,
    move_items: bool,
    width: Width,
) -> None:
    """Pair j is user ids[j, 0] and item ids[j, 1], with w − w0 and w·t in values[j, 2:]."""
    last, U, V = len(ids) - 1, users[0], items[0]
    for start in range(0, len(ids), batch_size):
        stop = min(start + batch_size, len(ids))
        for j in range(start, stop):
            prefetch(U, ids[min(j + AHEAD, last), 0], width)
            prefetch(V, ids[min(j + AHEAD, last), 1], width)
            u, v = load(U, ids[j, 0], width), load(V, ids[j, 1], width)
            error = values[j, 2] * dot(u, v) - values[j, 3]
            if batch_size == 1:
                _step(users, ids[j, 0], error * v, 1, 1.0, width)
                if move_items:
                    _step(items, ids[j, 1], error * u, 1, 1.0, width)
            else:
                _hold(users, ids[j, 0], error * v, width)
                if move_items:
                    _hold(items, ids[j, 1], error * u, width)
        if batch_size > 1:
            for j in range(start, stop):
                _release(users, ids[j, 0], stop - start, scaling, width)
                _release(items, ids[j, 1], stop - start, scaling, width)
