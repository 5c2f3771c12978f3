"""One side's Gaussian posteriors, given the other side's.

A posterior over z = (vector, bias) is stored as its moments: E[z], then the upper triangle of
E[z zᵀ] row by row. That is all that the other side needs, and it only ever needs sums of them.
"""

import numpy as np

from .compile import allocating_kernel
from .helpers import helper
from .vector import Width, load, prefetch, store, zeros

# Rows of moments are padded to a multiple of this, and summed a strip at a time in registers.
STRIP = 96
# Sums run in float32 over this many pairs, and in float64 beyond.
BATCH = 128
AHEAD = 6


@helper
def _add_rows(
    strips: np.ndarray,
    per_row: int,
    indices: np.ndarray,
    factors: np.ndarray,
    start: int,
    stop: int,
    buffer: np.ndarray,
    out: np.ndarray,
    width: Width,
) -> None:
    """out = Σ_j factors[j] · (the first len(out) moments of row indices[j])"""
    for at in range(len(out)):
        out[at] = 0.0
    for first in range(start, stop, BATCH):
        for strip in range(len(out) // STRIP):
            total = zeros(width)
            for j in range(np.uint64(first), np.uint64(min(first + BATCH, stop))):
                ahead = indices[min(j + np.uint64(AHEAD), np.uint64(stop - 1))]
                prefetch(strips, ahead * per_row + strip, width)
                total += factors[j] * load(strips, indices[j] * per_row + strip, width)
            store(buffer, 0, total)
            for lane in range(STRIP):
                out[np.uint64(strip * STRIP + lane)] += buffer[0, lane]


@helper
def _invert(matrix: np.ndarray, pivots: np.ndarray) -> float:
    """Invert a positive definite matrix in place by Gauss-Jordan, and return its log determinant.

    At these sizes LAPACK spends its time on calls. The rows may be padded with zeros.
    """
    log_det = 0.0
    for p in range(len(matrix)):
        log_det += np.log(matrix[p, p])
        inverse = 1 / matrix[p, p]
        matrix[p, p] = 1.0
        for b in range(len(pivots)):
            pivots[b] = matrix[p, b] * inverse
        for a in range(len(matrix)):
            factor = matrix[a, p]
            for b in range(len(pivots)):
                matrix[a, b] -= factor * pivots[b]
            matrix[a, p] = -factor * inverse
        for b in range(len(pivots)):
            matrix[p, b] = pivots[b]
    return log_det


@allocating_kernel
def update(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    weighted_targets: np.ndarray,
    strips: np.ndarray,
    noise_precision: float,
    prior_precision: np.ndarray,
    prior_pulls: np.ndarray,
    out: np.ndarray,
    width: Width,
) -> tuple[float, float]:
    """Write each row's moments to `out`. `strips` is the other side's moments, STRIP to a row.

    Returns Σ w E[(y − prediction)²] − Σ w y², and the sum of the precisions' log determinants.
    """
    d = len(prior_precision)
    k, per_row = d - 1, out.shape[1] // STRIP
    sums, pulled = np.empty(out.shape[1]), np.empty(-(-d // STRIP) * STRIP)
    data, linear, mean = np.empty((d, d)), np.empty(d), np.empty(d)
    pivots = np.empty(-(-d // 4) * 4)
    matrix, buffer = np.empty((d, len(pivots))), np.empty((1, STRIP), np.float32)
    error = log_det = 0.0
    for row in range(len(out)):
        start, stop = indptr[row], indptr[row + 1]
        _add_rows(strips, per_row, indices, weights, start, stop, buffer, sums, width)
        _add_rows(strips, per_row, indices, weighted_targets, start, stop, buffer, pulled, width)

        # With a = (the other vector, 1) and b the other bias: data = Σ w E[a aᵀ], and
        # linear = Σ w E[a (y − b)].
        at = d
        for a in range(k):
            for b in range(a, k):
                data[a, b] = data[b, a] = sums[at + b - a]
            at += d - a
            data[a, k] = data[k, a] = sums[a]
            linear[a] = pulled[a] - sums[at - 1]
        weight, weighted_target = 0.0, -sums[k]
        for j in range(start, stop):
            weight += weights[j]
            weighted_target += weighted_targets[j]
        data[k, k], linear[k] = weight, weighted_target
        error += sums[at] - 2 * pulled[k]

        for a in range(d):
            for b in range(len(pivots)):
                matrix[a, b] = prior_precision[a, b] + noise_precision * data[a, b] if b < d else 0
        log_det += _invert(matrix, pivots)
        for a in range(d):
            total = 0.0
            for b in range(d):
                total += matrix[a, b] * (prior_pulls[row, b] + noise_precision * linear[b])
            out[row, a] = mean[a] = total
            error -= 2 * total * linear[a]

        at = d
        for a in range(d):
            for b in range(a, d):
                out[row, at + b - a] = matrix[a, b] + mean[a] * mean[b]
            # A sum in a loop that also stores would be ordered by where the arrays happen to lie.
            for b in range(d):
                error += (matrix[a, b] + mean[a] * mean[b]) * data[a, b]
            at += d - a
    return error, log_det
