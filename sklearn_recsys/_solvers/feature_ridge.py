"""Ridge regression on side features, with its penalty chosen by leave-one-out.

It is `RidgeCV` with the decomposition kept, because the solvers refit it on every iteration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .._utils.state import State
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix

# Wider features are first reduced to this many leading directions.
MAX_RANK = 384
# Beyond this many rows × directions, every row is given the mean leverage (generalized
# cross-validation). With so many rows that chooses alike, and takes no pass for each penalty.
MAX_LEAVE_ONE_OUT = 2**21
# Times the median squared singular value.
PENALTIES = np.logspace(-4, 4, 13)


@dataclass(frozen=True)
class LinearMap:
    coef: np.ndarray
    intercept: np.ndarray

    def __call__(self, features: Matrix) -> np.ndarray:
        outputs = features @ self.coef
        outputs += self.intercept
        return outputs

    def state(self) -> dict[str, Any]:
        return {"coef": self.coef, "intercept": self.intercept}

    @classmethod
    def from_state(cls, state: State, n_in: int, n_out: int) -> "LinearMap":
        return cls(state.array("coef", n_in, n_out), state.array("intercept", n_out))


def ridge_bytes(features: Matrix) -> float:
    """An estimate of the memory of a `FeatureRidge` on these features, which may be None."""
    if features is None:
        return 0
    n_rows, n_columns = features.shape
    rank = min(n_columns, MAX_RANK)
    # Leave-one-out holds the rows in the new basis, and a wide covariance passes through it.
    row_blocks = 3 if n_rows * rank <= MAX_LEAVE_ONE_OUT else 0 if _is_small(features) else 1
    return 24 * features.size + 8 * rank * (row_blocks * n_rows + 5 * n_columns)


class FeatureRidge:
    """Sparse features stay sparse: the decomposition is that of their covariance."""

    def __init__(self, features: Matrix, weights: np.ndarray | None = None) -> None:
        self._features, (n_rows, n_columns) = features, features.shape
        weights = np.ones(n_rows) if weights is None else weights.astype(np.float64)
        self._shares, self._scales = weights / weights.sum(), _scales(features)
        roots = np.sqrt(self._shares * n_rows)
        scaled = features @ sparse.diags_array(self._scales)
        self._mean = self._shares @ scaled
        # What remains to be taken off each row. Centring first is more precise, where possible.
        if sparse.issparse(scaled):
            self._shift = self._mean
        else:
            scaled -= self._mean
            self._shift = np.zeros(n_columns)
        weighted, self._roots = sparse.diags_array(roots) @ scaled, roots[:, None]

        times_covariance = _covariance(weighted, self._shift)
        if n_columns > MAX_RANK:
            basis = _leading_basis(times_covariance, n_columns, min(MAX_RANK, n_rows))
        else:
            basis = np.eye(n_columns)
        squares, vectors = np.linalg.eigh(basis.T @ times_covariance(basis))
        real = squares > 1e-12 * max(squares[-1], n_rows * self._shift @ self._shift)
        self._squares, self._right = squares[real], basis @ vectors[:, real]
        self.penalties = PENALTIES * (np.median(self._squares) if real.any() else 1.0)
        self._kept = self._squares / (self._squares + self.penalties[:, None])
        self._left = None
        if n_rows * real.sum() <= MAX_LEAVE_ONE_OUT:
            self._left = weighted @ self._right - self._roots * (self._shift @ self._right)
            self._left /= np.sqrt(self._squares)
            self._leverages = self._shares + self._kept @ (self._left**2).T
        # Each part makes a product as large as the coefficients, so it must have more rows.
        self._parts = spans(n_rows, max(n_rows // 32, 2 * n_columns, 2048))
        self._weighted = [weighted[rows] for rows in self._parts]

    def fit(self, targets: np.ndarray, threads: Threads | None = None) -> LinearMap:
        """`targets` has one column for each output. They share one penalty."""
        threads = threads or Threads(1)
        mean = sum(threads.map(lambda rows: self._shares[rows] @ targets[rows], self._parts))

        def centre(rows: slice) -> np.ndarray:
            centred = targets[rows] - mean
            centred *= self._roots[rows]
            return centred

        def add_up(part: int) -> tuple[np.ndarray, float]:
            centred = centre(self._parts[part])
            return self._weighted[part].T @ centred, np.vdot(centred, centred)

        sums = threads.map(add_up, range(len(self._parts)))
        products, squares = map(sum, zip(*sums, strict=True))
        values = np.sqrt(self._squares)[:, None]
        along = self._right.T @ products / values
        if self._left is None:
            explained = (self._kept * (2 - self._kept)) @ np.sum(along**2, axis=1)
            leverages = (1 + self._kept.sum(axis=1)) / len(targets)
            errors = (squares - explained) / (1 - leverages) ** 2
        else:
            errors = self._errors_left_out(centre(slice(None)), self._left, along)
        coef = self._right @ (self._kept[np.argmin(errors)][:, None] * along / values)
        return LinearMap(self._scales[:, None] * coef, mean - self._mean @ coef)

    def fit_predict(self, targets: np.ndarray, out: np.ndarray, threads: Threads) -> None:
        """Write the fitted values of the rows to `out`."""
        fitted = self.fit(targets, threads)
        threads.map(lambda rows: np.copyto(out[rows], fitted(self._features[rows])), self._parts)

    def _errors_left_out(
        self, centred: np.ndarray, left: np.ndarray, along: np.ndarray
    ) -> list[float]:
        """Each penalty's squared error on rows that are left out."""
        return [
            np.sum((centred - left @ (kept[:, None] * along)) ** 2, axis=1)
            @ (1 - leverages).clip(1e-12) ** -2
            for kept, leverages in zip(self._kept, self._leverages, strict=True)
        ]


def _is_small(rows: Matrix) -> bool:
    """Whether rowsᵀ rows is: with few columns, or few entries a row as in one-hot features."""
    short = (
        not isinstance(rows, np.ndarray) and np.sum(np.diff(rows.indptr) ** 2.0) <= 16 * rows.nnz
    )
    return bool(short or rows.shape[1] <= MAX_RANK)


def _covariance(rows: Matrix, shift: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The product with rowsᵀ rows − n · shift shiftᵀ."""
    n_rows, square = rows.shape[0], rows.T @ rows if _is_small(rows) else None

    def times(block: np.ndarray) -> np.ndarray:
        product = rows.T @ (rows @ block) if square is None else square @ block
        product -= np.outer(shift, n_rows * shift @ block)
        return product

    return times


def _leading_basis(times: Callable[[np.ndarray], np.ndarray], size: int, rank: int) -> np.ndarray:
    """Orthonormal columns near the leading eigenvectors of a matrix, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((size, rank))
    for _ in range(3):
        basis = linalg.qr(times(basis), overwrite_a=True, mode="economic", check_finite=False)[0]
    return np.ascontiguousarray(basis)


def _scales(features: Matrix) -> np.ndarray:
    """What gives each column a range of 1, so that a date or a price cannot drown the flags."""
    low, high = (
        bound.toarray().ravel() if sparse.issparse(bound) else bound
        for bound in (features.min(axis=0), features.max(axis=0))
    )
    varies = high - low > 1e-12 * np.maximum(abs(low), abs(high))
    return np.divide(1, high - low, out=np.zeros(len(low)), where=varies)
