"""One half-step of alternating least squares, by preconditioned conjugate gradients."""

from typing import Any

import numpy as np

from .compile import allocating_kernel, kernel
from .helpers import helper
from .vector import (
    FEW_BLOCKS,
    LANES,
    Width,
    dot,
    four_dots,
    load,
    load_four,
    load_until,
    plus_rows,
    prefetch,
    prefetch_far,
    reload,
    store,
    store_four,
    total,
    zeros,
)

MAX_STEPS = 4
# A row takes another step while more than this share of its squared residual is left. The
# step fades in between this share and twice as much, so rounding cannot switch it on or off.
ENOUGH = 0.1
# How many pairs ahead the other side's rows are fetched into L2, and from there into L1.
FAR, NEAR = 64, 8
# The pairs of a row whose vectors have left a cache by the time they are read again.
BEYOND_L1, BEYOND_L2 = 256, 2048
# Fetching far ahead only costs time if the other side is this small.
NEARBY_BYTES = 2**21


@allocating_kernel
def conjugate_gradient(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    weighted_targets: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    unit: np.float32,
    priors: np.ndarray,
    pulls: np.ndarray,
    row_penalties: np.ndarray,
    diagonals: np.ndarray,
    w0: np.float32,
    relaxation: float,
    one_step_weight: float,
    width: Width,
) -> tuple[float, float]:
    """Move each row x of `own` toward the minimum of x·pull plus

        Σ_j ½ (w_j − w0) (x·v_j)² − w_j t_j x·v_j  +  ½ x·(gram + penalty)x  +  ½ λ ‖x − prior‖²

    where v_j are `unit` times the rows of `other` that the row's pairs name. `diagonals` holds four
    vectors: the diagonals `gram` and `penalty`, the mean square of v, and 1 where x may move.
    A pull is the Gram matrix's off-diagonal part times x as it starts, which makes the gradient
    exact. `priors` and `pulls` may be empty, for zeros.

    A row whose Σ w² / Σ w is below `one_step_weight` takes a single step, at half the cost.
    That step also scales x, so it needs every lane that is not zero to be free.

    Returns the sum of the new values without the pulls, and the part of it that is penalty.
    """
    gram, penalty = load(diagonals, 0, width), load(diagonals, 1, width)
    mean_square, free = load(diagonals, 2, width), load(diagonals, 3, width)
    # Long vectors are fetched fewer pairs ahead, so that they do not push each other out of L1.
    near, is_far = np.uint64(min(NEAR, 1 + 64 // len(width))), other.nbytes > NEARBY_BYTES
    four, lanes = np.uint64(4), np.uint64(LANES)
    longest = 0
    for row in range(len(own)):
        longest = max(longest, indptr[row + 1] - indptr[row])
    # x·v_j and direction·v_j, for one row's pairs.
    scores, slopes = np.empty(longest, np.float32), np.empty(longest + 3, np.float32)
    loss = penalties = 0.0
    # Only then is a row's value 0 at zero: the rating models have lanes that are fixed at 1.
    may_restart = w0 > 0 and not len(priors)
    for row in range(len(own)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        x = load(own, row, width)
        prior = load(priors, row, width) if len(priors) else zeros(width)
        pull = load(pulls, row, width) if len(pulls) else zeros(width)
        lam = row_penalties[row]
        # Short vectors are taken four pairs at a time, up to here.
        rest = stop - (stop - start) % four if len(width) <= FEW_BLOCKS else start

        for _ in range(2):
            residual, scaled = zeros(width), unit * x
            for j in range(start, rest, four):
                _fetch(other, indices, j, 4, near, is_far, width)
                rows = _four(indices, j)
                s = four_dots(scaled, other, rows)
                errors = load_four(weighted_targets, j) - (load_four(weights, j) - w0) * s
                residual = plus_rows(residual, other, rows, errors)
                store_four(scores, j - start, s)
            for j in range(rest, stop):
                _fetch(other, indices, j, 1, near, is_far, width)
                i, a = indices[j], weights[j] - w0
                score = dot(scaled, load(other, i, width))
                residual += (weighted_targets[j] - a * score) * reload(other, i, width)
                scores[j - start] = score
            curvatures = hits = sums = squares = zeros((0,))
            for j in range(start, stop, lanes):
                w, s = load_until(weights, j, stop), load_until(scores, j - start, stop - start)
                curvatures += (w - w0) * s * s
                hits += s * load_until(weighted_targets, j, stop)
                sums += w
                squares += w * w
            xx, total_weight, squared_weights = total(curvatures), total(sums), total(squares)
            value = 0.5 * dot(x, (gram + penalty) * x) + 0.5 * lam * dot(x - prior, x - prior)
            value += total(0.5 * curvatures - hits)
            # Start again from zero if that is better. A row of tiny weights has a tiny minimum,
            # and would otherwise be little but what is left of its random start.
            if value + 0.5 * dot(x, pull) <= 0 or not may_restart:
                break
            x = pull = zeros(width)
        residual = unit * residual - (gram + penalty) * x - lam * (x - prior) - pull
        loss += value + dot(x, pull)

        # The system's diagonal, were the row's v_j typical. The floor keeps rounding noise in
        # an unused direction from being blown up when there is no penalty.
        diagonal, excess = gram + penalty + lam, total_weight - w0 * np.float32(stop - start)
        typical = diagonal + max(excess, 0.0) * mean_square
        inverse = free / (typical + (1e-6 * dot(typical, free) + 1e-20))

        direction = inverse * residual
        left = first = dot(residual, direction)
        n_steps = MAX_STEPS if first > 1e-24 else 0
        if n_steps and squared_weights < one_step_weight * total_weight:
            # The best point in the plane of the direction and x. That needs only the curvatures
            # there, and no product with the system. x is where the diagonal is most wrong.
            _dots(unit * direction, other, indices, start, stop, slopes, is_far, width)
            dd = dx = zeros((0,))
            for j in range(start, stop, lanes):
                slope = load_until(slopes, j - start, stop - start)
                weighted = (load_until(weights, j, stop) - w0) * slope
                dd += weighted * slope
                dx += weighted * load_until(scores, j - start, stop - start)
            step, growth, change = _step_in_plane(
                total(dd) + dot(direction, diagonal * direction),
                total(dx) + dot(direction, diagonal * x),
                xx + dot(x, diagonal * x),
                left,
                dot(residual, x),
                relaxation,
            )
            x += step * direction + growth * x
            loss += change
            n_steps = 0

        share = 1.0
        for _ in range(n_steps):
            product = zeros(width)
            # Backward, since the rows that were read last are the ones still in the cache.
            for back in range(stop - start):
                pair: Any = stop - back - np.uint64(1)
                if stop - start > BEYOND_L1:
                    prefetch(other, indices[max(pair, near) - near], width)
                i, a = indices[pair], weights[pair] - w0
                product += (a * dot(direction, load(other, i, width))) * reload(other, i, width)
            product = (unit * unit) * product + diagonal * direction
            curvature = dot(direction, product)
            if not curvature > 1e-6 * left:
                break
            step = left / curvature
            stretch = relaxation * share
            x += (stretch * step) * direction
            loss -= 0.5 * step * left * stretch * (2 - stretch)

            residual -= step * product
            before, left = left, dot(residual, inverse * residual)
            share = min(share, left / (ENOUGH * first) - 1)
            if share <= 0:
                break
            direction = inverse * residual + (left / before) * direction
        store(own, row, x)
        loss -= dot(x, pull)
        penalties += 0.5 * dot(x, penalty * x) + 0.5 * lam * dot(x - prior, x - prior)
    return loss, penalties


@helper
def _four(indices: Any, at: Any) -> Any:
    one, two = np.uint64(1), np.uint64(2)
    return indices[at], indices[at + one], indices[at + two], indices[at + two + one]


@helper
def _fetch(
    other: Any, indices: Any, at: Any, n: int, near: Any, is_far: bool, width: Width
) -> None:
    """Prefetch what lies ahead of the n pairs from `at`."""
    if at + np.uint64(FAR + n) < np.uint64(len(indices)):
        for j in range(np.uint64(n)):
            prefetch(other, indices[at + near + j], width)
        if is_far:
            for j in range(np.uint64(n)):
                prefetch_far(other, indices[at + np.uint64(FAR) + j], width)


@helper
def _dots(
    vector: Any,
    other: Any,
    indices: Any,
    start: Any,
    stop: Any,
    out: Any,
    is_far: bool,
    width: Width,
) -> None:
    """out = other[indices[start:stop]] @ vector. It may write up to three entries more."""
    one, two, four, far = np.uint64(1), np.uint64(2), np.uint64(4), np.uint64(FAR)
    # Backward, since the rows that were read last are the ones still in the cache.
    at, last = stop - (stop - start) % four, stop - one
    if at < stop:
        rows = (
            indices[at],
            indices[min(at + one, last)],
            indices[min(at + two, last)],
            indices[last],
        )
        store_four(out, at - start, four_dots(vector, other, rows))
    while at > start:
        at -= four
        if is_far and stop - start > BEYOND_L2 and at >= start + far:
            for j in range(four):
                prefetch_far(other, indices[at - far + j], width)
        store_four(out, at - start, four_dots(vector, other, _four(indices, at)))


@helper
def _step_in_plane(
    dd: Any, dx: Any, xx: Any, along_d: float, along_x: float, relaxation: float
) -> tuple[float, float, float]:
    """For curvatures d·Ad, d·Ax and x·Ax, and the residual's products with d and x: how much of d
    and of x to add, going `relaxation` times as far as the minimum, and the change in value."""
    # Damped, because the two may be parallel, and x may be zero.
    damped_dd, damped_xx = 1.001 * dd + 1e-30, 1.001 * xx + 1e-30
    scale = relaxation / (damped_dd * damped_xx - np.float64(dx) * dx)
    step = scale * (along_d * damped_xx - np.float64(along_x) * dx)
    growth = scale * (along_x * damped_dd - np.float64(along_d) * dx)
    change = step * (0.5 * step * dd + growth * dx - along_d)
    return step, growth, change + growth * (0.5 * growth * xx - along_x)


@kernel
def round_rows(factors: np.ndarray, scale: np.float32, out: np.ndarray) -> None:
    """out = scale · factors, to the nearest integer, in one pass."""
    for row in range(len(factors)):
        for lane in range(factors.shape[1]):
            out[row, lane] = np.rint(scale * factors[row, lane])
