"""For each user, a ridge regression on item features with an intercept that is not penalised."""

import numpy as np
from scipy import linalg, sparse

from .._data.pairs import Pattern
from .._utils.memory import check_memory
from .._utils.threads import Threads
from .._utils.typing import Matrix
from .exact import Regressions

# Up to here, a features × features system for each user is cheap whatever the user's size.
_NARROW = 64
# A user's features are made dense when they have at most this many cells.
_SMALL = 2**20


def by_row_bytes(n_rows: int, features: Matrix) -> float:
    """An estimate of the memory of `ridge_by_row`. Wide sparse features are checked in it."""
    if features is None:
        return 0
    if sparse.issparse(features):
        return 36 * n_rows * features.shape[1] if features.shape[1] <= _NARROW else 0
    return (16 if features.shape[1] <= _NARROW else 8) * n_rows * features.shape[1]


def ridge_by_row(
    pattern: Pattern,
    weights: np.ndarray,
    targets: np.ndarray,
    features: Matrix,
    penalty: float,
    threads: Threads,
) -> tuple[Matrix, np.ndarray]:
    """Return the coefficients, which are sparse if the features are, and the intercepts."""
    is_sparse, n_features = sparse.issparse(features), features.shape[1]
    # Only the general path picks the shortest of many solutions when there is no penalty.
    if n_features > _NARROW or not penalty:
        solve = _wide_sparse if is_sparse else _wide_dense
        return solve(pattern, weights, targets, features, penalty)
    used = np.flatnonzero(pattern.column_counts())
    dense = features[used] if isinstance(features, np.ndarray) else features[used].toarray()
    # The intercept absorbs any shift, and centred columns keep the systems well conditioned.
    centre = dense.sum(axis=0) / max(len(used), 1)
    design = np.hstack([dense - centre, np.ones((len(used), 1))])
    penalties = np.diag([penalty] * n_features + [0.0])
    regressions = Regressions(pattern.within(used), weights, weights * targets, design, penalties)
    solved = regressions.solve(threads)
    coef = np.ascontiguousarray(solved[:, :-1])
    if is_sparse:
        # A feature that none of a user's items has gets 0, not rounding noise.
        coef *= pattern.matrix(np.ones(len(targets)))[:, used] @ np.abs(dense) > 0
    return sparse.csr_array(coef) if is_sparse else coef, solved[:, -1] - coef @ centre


def _wide_dense(
    pattern: Pattern, weights: np.ndarray, targets: np.ndarray, features: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    coef, intercepts = np.zeros((pattern.n_rows, features.shape[1])), np.zeros(pattern.n_rows)
    for row in np.flatnonzero(pattern.row_counts()):
        at = slice(pattern.indptr[row], pattern.indptr[row + 1])
        own = features[pattern.indices[at]]
        coef[row], intercepts[row] = _ridge(own, weights[at], targets[at], penalty)
    return coef, intercepts


def _wide_sparse(
    pattern: Pattern,
    weights: np.ndarray,
    targets: np.ndarray,
    features: sparse.csr_array,
    penalty: float,
) -> tuple[Matrix, np.ndarray]:
    """A user's coefficients are zero outside the features of that user's items."""
    items = Pattern(features.indptr, features.indices, features.shape[1])
    room = int(
        pattern.row_sums(items.row_counts()[pattern.indices]).clip(max=items.n_columns).sum()
    )
    needed = 12 * _expected_coefficients(pattern, items) + 50 * len(targets)
    check_memory(needed, "Fitting the users' coefficients", "Use fewer features.")
    # Pages that are never written cost nothing, and nothing is copied at the end.
    columns, coef = np.empty(room, np.int32), np.empty(room)
    indptr, intercepts = np.zeros(pattern.n_rows + 1, np.int64), np.zeros(pattern.n_rows)
    for row in range(pattern.n_rows):
        at = slice(pattern.indptr[row], pattern.indptr[row + 1])
        mine, entries = items.take(pattern.indices[at])
        support, local = np.unique(mine.indices, return_inverse=True)
        if mine.n_rows * len(support) <= _SMALL:
            own = np.zeros((mine.n_rows, len(support)))
            own[mine.rows(), local] = features.data[entries]
        else:
            own = Pattern(mine.indptr, local, len(support)).matrix(features.data[entries])
        indptr[row + 1] = indptr[row] + len(support)
        if mine.n_rows:
            out = slice(indptr[row], indptr[row + 1])
            columns[out] = support
            coef[out], intercepts[row] = _ridge(own, weights[at], targets[at], penalty)
    return Pattern(indptr, columns[: indptr[-1]], items.n_columns).matrix(
        coef[: indptr[-1]]
    ), intercepts


def _expected_coefficients(pattern: Pattern, items: Pattern) -> float:
    """The sum over users of their distinct features, if they drew their items by popularity."""
    shares = pattern.column_counts() / max(len(pattern.indices), 1)
    misses = 1 - items.column_sums(items.repeat_by_row(shares)).clip(max=1)
    sizes = np.append(0, np.geomspace(1, pattern.row_counts().max(initial=1), 20))
    distinct = [np.sum(1 - misses**size) for size in sizes]
    return float(np.interp(pattern.row_counts(), sizes, distinct).sum())


def _ridge(
    X: Matrix, weights: np.ndarray, y: np.ndarray, penalty: float
) -> tuple[np.ndarray, float]:
    """One regression, in the smaller of the items × items and features × features forms."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    x_mean, y_mean = shares @ X, shares @ y
    # Sparse features stay sparse: their products are centred in their place.
    is_sparse = sparse.issparse(X)
    X, offset = (X, x_mean) if is_sparse else (X - x_mean, np.zeros(X.shape[1]))
    if X.shape[0] < X.shape[1]:
        kernel, along = X @ X.T, X @ offset
        kernel = (
            (kernel if isinstance(kernel, np.ndarray) else kernel.toarray())
            - along
            - along[:, None]
            + offset @ offset
        )
        dual = roots * _solve(roots * kernel * roots[:, None], penalty, roots * (y - y_mean))
        coef = dual @ X - dual.sum() * offset
    else:
        product = X.T @ (X * weights[:, None])
        product = (product.toarray() if is_sparse else product) - weights.sum() * np.outer(
            offset, offset
        )
        coef = _solve(product, penalty, (weights * (y - y_mean)) @ X)
    return coef, y_mean - x_mean @ coef


def _solve(matrix: np.ndarray, penalty: float, vector: np.ndarray) -> np.ndarray:
    if penalty <= 1e-10 * matrix.trace():
        return linalg.pinvh(matrix + penalty * np.eye(len(matrix)), rtol=1e-12) @ vector
    matrix.flat[:: len(matrix) + 1] += penalty
    return np.linalg.solve(matrix, vector)
