"""Ridge regression on item features, with its penalty chosen by leave-one-out.

It is `RidgeCV` with the decomposition kept, because the solvers refit it on every iteration.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from .._utils.state import State

# Wider features are first reduced to this many leading directions.
MAX_RANK = 384
# Times the median squared singular value.
PENALTIES = np.logspace(-4, 4, 13)


@dataclass(frozen=True)
class LinearMap:
    coef: np.ndarray
    intercept: np.ndarray

    def __call__(self, features: Any) -> np.ndarray:
        return features @ self.coef + self.intercept

    def state(self) -> dict[str, Any]:
        return {"coef": self.coef, "intercept": self.intercept}

    @classmethod
    def from_state(cls, state: State, n_in: int, n_out: int) -> "LinearMap":
        return cls(state.array("coef", n_in, n_out), state.array("intercept", n_out))


def ridge_bytes(features: Any) -> float:
    """An estimate of the memory of a `FeatureRidge` on these features, which may be None."""
    if features is None:
        return 0
    n_rows, n_columns = features.shape
    # Copies of the features, and the dense blocks of the two decompositions.
    return 16 * features.size + 8 * min(n_columns, MAX_RANK) * (5 * n_rows + 3 * n_columns)


class FeatureRidge:
    def __init__(self, features: Any, weights: np.ndarray | None = None) -> None:
        self._scales, self._reduce = _scales(features), None
        features = features @ sparse.diags_array(self._scales)
        if features.shape[1] > MAX_RANK:
            rank = min(MAX_RANK, features.shape[0])
            self._reduce = randomized_svd(features, rank, n_iter=2, random_state=0)[2].T
            features = features @ self._reduce
        features = features.toarray() if sparse.issparse(features) else features
        self._shares = np.ones(len(features)) if weights is None else weights.astype(np.float64)
        self._shares /= self._shares.sum()
        self._roots = np.sqrt(self._shares * len(features))[:, None]
        self._mean = self._shares @ features
        left, values, right = np.linalg.svd(
            self._roots * (features - self._mean), full_matrices=False
        )
        real = values > 1e-10 * np.abs(features).max()
        self._left, self._values, self._right = left[:, real], values[real], right[real].T
        squares = self._values**2
        self.penalties = PENALTIES * (np.median(squares) if len(squares) else 1.0)
        self._kept = squares / (squares + self.penalties[:, None])
        self._leverages = self._shares + self._kept @ (self._left**2).T

    def fit(self, targets: np.ndarray) -> LinearMap:
        """`targets` has one column for each output. They share one penalty."""
        mean = self._shares @ targets
        centred = self._roots * (targets - mean)
        along = self._left.T @ centred
        errors = [
            np.sum((centred - self._left @ (kept[:, None] * along)) ** 2, axis=1)
            @ (1 - leverages).clip(1e-12) ** -2
            for kept, leverages in zip(self._kept, self._leverages, strict=True)
        ]
        coef = self._right @ ((self._kept[np.argmin(errors)] / self._values)[:, None] * along)
        intercept = mean - self._mean @ coef
        coef = coef if self._reduce is None else self._reduce @ coef
        return LinearMap(self._scales[:, None] * coef, intercept)


def _scales(features: Any) -> np.ndarray:
    """What gives each column a range of 1, so that a date or a price cannot drown the flags."""
    low, high = (
        bound.toarray().ravel() if sparse.issparse(bound) else bound
        for bound in (features.min(axis=0), features.max(axis=0))
    )
    varies = high - low > 1e-12 * np.maximum(abs(low), abs(high))
    return np.divide(1, high - low, out=np.zeros(len(low)), where=varies)
