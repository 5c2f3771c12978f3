"""Exact ridge regressions, one for each row of a sparse matrix."""

import numpy as np

from .compile import allocating_kernel
from .lapack import add_product, solve

BATCH = 64


@allocating_kernel
def solve_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    weighted_targets: np.ndarray,
    design: np.ndarray,
    shared: np.ndarray,
    row_penalties: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Solve (shared + λ I + Σ_j w_j v_j v_jᵀ) x = Σ_j w_j t_j v_j + out[i] into out[i].

    A row has the vectors i = bounds[row] to bounds[row + 1]. Only its first gets the targets.
    Returns whether every system was positive definite.
    """
    d = design.shape[1]
    matrix = np.empty((d, d))
    plain, weighted = np.empty((BATCH, d)), np.empty((BATCH, d))
    solved = True
    for row in range(len(bounds) - 1):
        x = out[bounds[row]]
        for a in range(d):
            for b in range(d):
                matrix[a, b] = shared[a, b]
            matrix[a, a] += row_penalties[row]
        for start in range(indptr[row], indptr[row + 1], BATCH):
            size = min(BATCH, indptr[row + 1] - start)
            for j in range(size):
                v, weight, weighted_target = (
                    design[indices[start + j]],
                    weights[start + j],
                    weighted_targets[start + j],
                )
                for a in range(d):
                    plain[j, a] = v[a]
                    weighted[j, a] = weight * v[a]
                    x[a] += weighted_target * v[a]
            add_product(plain, weighted, size, matrix)
        solved &= solve(matrix, out[bounds[row] : bounds[row + 1]])
    return solved
