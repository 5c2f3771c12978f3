"""One half-step of alternating least squares, by preconditioned conjugate gradients."""

from typing import Any

import numpy as np

from .compile import helper, kernel
from .vector import Width, dot, load, prefetch, prefetch_far, reload, store, store_dots, zeros

MAX_STEPS = 4
# A row takes another step while more than this share of its squared residual is left. The
# step fades in between this share and twice as much, so rounding cannot switch it on or off.
ENOUGH = 0.1
# How many pairs ahead the other side's rows are fetched into L2, and from there into L1.
FAR, NEAR = 64, 8
# The pairs of a row whose vectors have left a cache by the time they are read again.
BEYOND_L1, BEYOND_L2 = 256, 2048


@kernel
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
    near, far = np.uint64(min(NEAR, 1 + 64 // len(width))), np.uint64(FAR)
    n_pairs = np.uint64(len(indices))
    longest = 0
    for row in range(len(own)):
        longest = max(longest, indptr[row + 1] - indptr[row])
    # x·v_j and direction·v_j, for one row's pairs.
    scores, slopes = np.empty(longest, np.float32), np.empty(longest + 3, np.float32)
    half = np.float32(0.5)
    loss = penalties = 0.0
    # Only then is a row's value 0 at zero: the rating models have lanes that are fixed at 1.
    may_restart = w0 > 0 and not len(priors)
    for row in range(len(own)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        x = load(own, row, width)
        prior = load(priors, row, width) if len(priors) else zeros(width)
        pull = load(pulls, row, width) if len(pulls) else zeros(width)
        lam = row_penalties[row]

        for _ in range(2):
            residual = zeros(width)
            for j in range(start, stop):
                if j + far < n_pairs:
                    prefetch_far(other, indices[j + far], width)
                    prefetch(other, indices[j + near], width)
                i, a = indices[j], weights[j] - w0
                score = unit * dot(x, load(other, i, width))
                residual += (weighted_targets[j] - a * score) * reload(other, i, width)
                scores[j - start] = score
            # Sums of scalars have loops of their own, which LLVM then turns into vector code.
            value = 0.5 * dot(x, (gram + penalty) * x) + 0.5 * lam * dot(x - prior, x - prior)
            excess = squared_weights = np.float32(0)
            for j in range(start, stop):
                a, score = weights[j] - w0, scores[j - start]
                value += score * (half * a * score - weighted_targets[j])
                excess += a
                squared_weights += weights[j] * weights[j]
            # Start again from zero if that is better. A row of tiny weights has a tiny minimum,
            # and would otherwise be little but what is left of its random start.
            if value + 0.5 * dot(x, pull) <= 0 or not may_restart:
                break
            x = pull = zeros(width)
        residual = unit * residual - (gram + penalty) * x - lam * (x - prior) - pull
        loss += value + dot(x, pull)

        # The system's diagonal, were the row's v_j typical. The floor keeps rounding noise in
        # an unused direction from being blown up when there is no penalty.
        diagonal = gram + penalty + lam
        typical = diagonal + max(excess, 0.0) * mean_square
        inverse = free / (typical + (1e-6 * dot(typical, free) + 1e-20))

        direction = inverse * residual
        left = first = dot(residual, direction)
        n_steps = MAX_STEPS if first > 1e-24 else 0
        total_weight = excess + w0 * (stop - start)
        if n_steps and squared_weights < one_step_weight * total_weight:
            # The best point in the plane of the direction and x. That needs only the curvatures
            # there, and no product with the system. x is where the diagonal is most wrong.
            _dots(unit * direction, other, indices, start, stop, slopes, width)
            dd = dx = xx = np.float32(0)
            for j in range(start, stop):
                a, slope, score = weights[j] - w0, slopes[j - start], scores[j - start]
                dd += a * slope * slope
                dx += a * slope * score
                xx += a * score * score
            step, growth, change = _step_in_plane(
                dd + dot(direction, diagonal * direction),
                dx + dot(direction, diagonal * x),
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
def _dots(
    vector: Any, other: Any, indices: Any, start: Any, stop: Any, out: np.ndarray, width: Width
) -> None:
    """out = other[indices[start:stop]] @ vector. It may write up to three entries more."""
    one, two, four, far = np.uint64(1), np.uint64(2), np.uint64(4), np.uint64(FAR)
    last = stop - one
    for at in range(start, stop, four):
        if stop - start > BEYOND_L2 and at + far + four < stop:
            for j in range(at + far, at + far + four):
                prefetch_far(other, indices[j], width)
        second, third, fourth = min(at + one, last), min(at + two, last), min(at + two + one, last)
        rows = indices[at], indices[second], indices[third], indices[fourth]
        store_dots(out, at - start, vector, other, rows)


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
