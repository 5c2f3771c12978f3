"""User and item biases on their own: ½ Σ w (b_u + b_i − t)² + ½ penalty (Σ b_u² + Σ b_i²)."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from .._data.pairs import Pattern


def fit_biases(
    pattern: Pattern, weights: np.ndarray, weighted_targets: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solve for the items' biases with the users' eliminated, then for the users'."""
    matrix = pattern.matrix(np.ascontiguousarray(weights))
    user_mass, item_mass = (
        pattern.row_sums(weights) + penalty,
        pattern.column_sums(weights) + penalty,
    )
    user_totals, shape = pattern.row_sums(weighted_targets), (pattern.n_columns,) * 2
    system = LinearOperator(
        shape, lambda b: item_mass * b - matrix.T @ (matrix @ b / user_mass), dtype=float
    )
    inverse = LinearOperator(shape, lambda r: r / item_mass, dtype=float)
    right_side = pattern.column_sums(weighted_targets) - matrix.T @ (user_totals / user_mass)
    items, _ = cg(system, right_side, rtol=1e-7, maxiter=200, M=inverse)
    return (user_totals - matrix @ items) / user_mass, items
