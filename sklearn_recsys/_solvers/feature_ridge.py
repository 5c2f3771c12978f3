"""Ridge regression on side features, with its penalty chosen on rows that are left out.

The solvers refit it on every iteration, so what depends on the features alone is kept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.state import State
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix
from .wide_ridge import N_STEPS, WideRidge

# The regression is solved by a decomposition up to this many sparse columns, or dense columns or
# rows. An embedding's columns are so correlated that conjugate gradients would take longer.
MAX_EXACT_SPARSE, MAX_EXACT_DENSE = 1024, 4096
# Beyond this many rows × directions, every row is given the mean leverage (generalized
# cross-validation). With so many rows that chooses alike, and takes no pass for each penalty.
MAX_LEAVE_ONE_OUT = 2**21
# Times the median squared singular value.
PENALTIES = np.logspace(-4, 4, 13)
# For more columns. With a range of 1, a penalty of 1 halves the effect of a word in one row.
WIDE_PENALTIES = np.array([1, 3, 10, 30, 100, 1e3, 1e4, 1e6])
# They are compared on this many random mixtures of the targets, and about so many held-out rows.
_N_MIXTURES, _HELD_ROWS = 4, 4000
# Enough for a fit that the next iteration replaces.
_ROUGH_STEPS = 3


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
    if _is_wide(features):
        return 40 * features.size + 1024 * (n_rows + n_columns)
    # Leave-one-out holds the rows in the new basis.
    row_blocks = 3 * (n_rows * n_columns <= MAX_LEAVE_ONE_OUT)
    rank = n_columns if sparse.issparse(features) else min(n_rows, n_columns)
    return 24 * features.size + 8 * rank * (row_blocks * n_rows + 5 * n_columns)


class FeatureRidge:
    """Each column is given a range of 1, so that a date or a price cannot drown the flags."""

    def __init__(self, features: Matrix, weights: np.ndarray | None = None) -> None:
        self._features, scales = features, _scales(features)
        weights = np.ones(features.shape[0]) if weights is None else weights.astype(np.float64)
        # Columns that do not vary are dropped: hashed words may have a million of them.
        self._scaling = sparse.diags_array(scales, format="csc")[:, np.flatnonzero(scales)].tocsr()
        scaled = features @ self._scaling
        self._solver = (_Wide if _is_wide(scaled) else _Exact)(scaled, weights)

    def fit(
        self, targets: np.ndarray, threads: Threads | None = None, n_steps: int = N_STEPS
    ) -> LinearMap:
        """`targets` has one column for each output. They share one penalty."""
        coef, intercept = self._solver.solve(targets, threads or Threads(1), n_steps)
        return LinearMap(self._scaling @ coef, intercept)

    def fit_predict(self, targets: np.ndarray, out: np.ndarray, threads: Threads) -> None:
        """Write the rows' fitted values to `out`, roughly if the features are wide."""
        fitted = self.fit(targets, threads, _ROUGH_STEPS)
        parts = spans(len(out), max(len(out) // 32, 2048))
        threads.map(lambda rows: np.copyto(out[rows], fitted(self._features[rows])), parts)


class _Wide:
    """Conjugate gradients, with the penalty that does best on held-out fifths of the rows."""

    def __init__(self, scaled: Matrix, weights: np.ndarray) -> None:
        self._scaled, self._weights, self._whole = scaled, weights, WideRidge(scaled, weights)
        sample = np.random.default_rng(0).permutation(len(weights))[: 5 * _HELD_ROWS]
        fifths = np.array_split(sample, min(5, len(sample)))
        self._folds = []
        for held in fifths[: max(_HELD_ROWS // len(sample), 1)]:
            rest = np.setdiff1d(sample, held)
            self._folds.append((WideRidge(scaled[rest], weights[rest]), rest, held))

    def solve(
        self, targets: np.ndarray, threads: Threads, n_steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        mixing = np.random.default_rng(0).standard_normal((targets.shape[1], _N_MIXTURES))
        mixing, penalties = np.tile(mixing, len(WIDE_PENALTIES)), WIDE_PENALTIES.repeat(_N_MIXTURES)
        errors = np.zeros(len(penalties))
        for ridge, rest, held in self._folds:
            fitted = LinearMap(*ridge.solve(targets[rest] @ mixing, penalties, threads, n_steps))
            errors += (
                self._weights[held] @ (fitted(self._scaled[held]) - targets[held] @ mixing) ** 2
            )
        best = WIDE_PENALTIES[errors.reshape(-1, _N_MIXTURES).sum(axis=1).argmin()]
        return self._whole.solve(targets, best, threads, n_steps)


class _Exact:
    """`RidgeCV`. Sparse features stay sparse: the decomposition is that of their covariance."""

    def __init__(self, scaled: Matrix, weights: np.ndarray) -> None:
        n_rows, n_columns = scaled.shape
        self._shares = weights / weights.sum()
        roots = np.sqrt(self._shares * n_rows)
        self._mean = self._shares @ scaled
        # What remains to be taken off each row. Centring first is more precise, where possible.
        if sparse.issparse(scaled):
            shift = self._mean
        else:
            scaled -= self._mean
            shift = np.zeros(n_columns)
        weighted, self._roots = sparse.diags_array(roots) @ scaled, roots[:, None]

        if n_rows < n_columns and not sparse.issparse(scaled):
            squares, left = np.linalg.eigh(weighted @ weighted.T)
            vectors = weighted.T @ left / np.sqrt(squares.clip(1e-100))
        else:
            covariance = weighted.T @ weighted - n_rows * np.outer(shift, shift)
            squares, vectors = np.linalg.eigh(covariance)
        real = squares > 1e-12 * squares.max(initial=n_rows * shift @ shift)
        self._squares, self._right = squares[real], vectors[:, real]
        self.penalties = PENALTIES * (np.median(self._squares) if real.any() else 1.0)
        self._kept = self._squares / (self._squares + self.penalties[:, None])
        self._left = None
        if n_rows * real.sum() <= MAX_LEAVE_ONE_OUT:
            self._left = weighted @ self._right - self._roots * (shift @ self._right)
            self._left /= np.sqrt(self._squares)
            self._leverages = self._shares + self._kept @ (self._left**2).T
        # Each part makes a product as large as the coefficients, so it must have more rows.
        self._parts = spans(n_rows, max(n_rows // 32, 2 * n_columns, 2048))
        self._weighted = [weighted[rows] for rows in self._parts]

    def solve(
        self, targets: np.ndarray, threads: Threads, n_steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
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
        return coef, mean - self._mean @ coef

    def _errors_left_out(
        self, centred: np.ndarray, left: np.ndarray, along: np.ndarray
    ) -> list[float]:
        """Each penalty's squared error on rows that are left out."""
        return [
            np.sum((centred - left @ (kept[:, None] * along)) ** 2, axis=1)
            @ (1 - leverages).clip(1e-12) ** -2
            for kept, leverages in zip(self._kept, self._leverages, strict=True)
        ]


def _is_wide(features: Matrix) -> bool:
    if sparse.issparse(features):
        return bool(features.shape[1] > MAX_EXACT_SPARSE)
    return bool(min(features.shape) > MAX_EXACT_DENSE)


def _scales(features: Matrix) -> np.ndarray:
    """What gives each column a range of 1, or 0 for one that does not vary."""
    low, high = (
        bound.toarray().ravel() if sparse.issparse(bound) else bound
        for bound in (features.min(axis=0), features.max(axis=0))
    )
    varies = high - low > 1e-12 * np.maximum(abs(low), abs(high))
    return np.divide(1, high - low, out=np.zeros(len(low)), where=varies)
