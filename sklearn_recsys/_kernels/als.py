"""One half-step of alternating least squares, by preconditioned conjugate gradients."""

from typing import Any

import numpy as np

from .compile import kernel
from .vector import Width, dot, load, prefetch, reload, store, zeros

MAX_STEPS = 4
# A row takes another step while more than this share of its squared residual is left. The
# step fades in between this share and twice as much, so rounding cannot switch it on or off.
ENOUGH = 0.1
AHEAD = 16
LONG_ROW = 256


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
    row_penalties: np.ndarray,
    lanes: np.ndarray,
    w0: np.float32,
    relaxation: float,
    width: Width,
) -> tuple[float, float]:
    """Move each row x of `own` toward the minimum of

        Σ_j ½ (w_j − w0) (x·v_j)² − w_j t_j x·v_j  +  ½ x·(gram + penalty)x  +  ½ λ ‖x − prior‖²

    where v_j are `unit` times the rows of `other` that the row's pairs name. `lanes` holds four
    vectors: the diagonals `gram` and `penalty`, the mean square of v, and 1 where x may move.
    Returns the sum of the new values, and the part of it that is penalty.
    """
    gram, penalty = load(lanes, 0, width), load(lanes, 1, width)
    mean_square, free = load(lanes, 2, width), load(lanes, 3, width)
    # Long rows are fetched fewer pairs ahead, so that they do not push each other out of L1.
    ahead, last = np.uint64(min(AHEAD, 1 + 128 // len(width))), np.uint64(len(indices) - 1)
    half = np.float32(0.5)
    loss = penalties = 0.0
    # Only then is a row's value 0 at zero: the rating models have lanes that are fixed at 1.
    may_restart = w0 > 0 and not len(priors)
    for row in range(len(own)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        x = load(own, row, width)
        prior = load(priors, row, width) if len(priors) else zeros(width)
        lam = row_penalties[row]

        for _ in range(2):
            residual, excess = zeros(width), np.float32(0)
            value = 0.5 * dot(x, (gram + penalty) * x) + 0.5 * lam * dot(x - prior, x - prior)
            for j in range(start, stop):
                prefetch(other, indices[min(j + ahead, last)], width)
                i, a, weighted_target = indices[j], weights[j] - w0, weighted_targets[j]
                score = unit * dot(x, load(other, i, width))
                residual += (weighted_target - a * score) * reload(other, i, width)
                value += score * (half * a * score - weighted_target)
                excess += a
            # Start again from zero if that is better. A row of tiny weights has a tiny minimum,
            # and would otherwise be little but what is left of its random start.
            if value <= 0 or not may_restart:
                break
            x = zeros(width)
        residual = unit * residual - (gram + penalty) * x - lam * (x - prior)
        loss += value

        # The system's diagonal, were the row's v_j typical. The floor keeps rounding noise in
        # an unused direction from being blown up when there is no penalty.
        diagonal = gram + penalty + lam
        typical = diagonal + max(excess, 0.0) * mean_square
        inverse = free / (typical + (1e-6 * dot(typical, free) + 1e-20))

        direction = inverse * residual
        left = first = dot(residual, direction)
        share = 1.0
        for _ in range(MAX_STEPS if first > 1e-24 else 0):
            product = zeros(width)
            # Backward, since the rows that were read last are the ones still in the cache.
            for back in range(stop - start):
                at: Any = stop - back - np.uint64(1)
                if stop - start > LONG_ROW:
                    prefetch(other, indices[max(at, ahead) - ahead], width)
                i, a = indices[at], weights[at] - w0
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
        penalties += 0.5 * dot(x, penalty * x) + 0.5 * lam * dot(x - prior, x - prior)
    return loss, penalties
