"""The minimum of ½ ‖T − UVᵀ‖² + ½ λ (‖U‖² + ‖V‖²): a truncated SVD, its values lowered by λ."""

import numpy as np
from scipy.sparse.linalg import svds
from sklearn.utils.extmath import svd_flip

from .objective import Objective


def solve_by_svd(objective: Objective, rng: np.random.Generator) -> float:
    """Set the factors of an objective whose weights are all 1, and return its value."""
    observations, k = objective.observations, objective.k
    matrix = observations.pattern.matrix(observations.weighted_targets.astype(np.float64))
    if min(matrix.shape) <= 2 * k + 1 or not matrix.data.any():
        # No larger than the factors themselves, and too narrow for ARPACK.
        left, values, right = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        left, values, right = svds(matrix, k, v0=rng.standard_normal(min(matrix.shape)))
    top = np.argsort(-values, kind="stable")[:k]
    left, right = svd_flip(left[:, top], right[top])
    kept = (values[top] - objective.users.row_penalties[0]).clip(0)
    for side, vectors in [(objective.users, left), (objective.items, right.T)]:
        side.factors[:] = 0
        side.factors[:, : len(top)] = vectors * np.sqrt(kept)
    return max(observations.loss_at_zero() - 0.5 * float(kept @ kept), 0.0)
