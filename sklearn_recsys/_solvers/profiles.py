"""Who rated what, as side information: it says much about a user, whatever the ratings were."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._data.pairs import Pattern
from .._utils.state import State
from .._utils.typing import Matrix
from .feature_ridge import FeatureRidge, LinearMap

RANK = 20
PENALTY = 10.0


@dataclass(frozen=True)
class PriorMeans:
    """From a row's pattern, and its features if any, to the prior mean of its (vector, bias)."""

    # The right singular vectors of the 0/1 matrix whose rows are scaled by n ** -½.
    basis: np.ndarray
    # The range of the training profiles: the regression is not to be trusted beyond it.
    low: np.ndarray
    high: np.ndarray
    by_profile: LinearMap
    by_features: LinearMap | None

    def __call__(self, pattern: Pattern, features: Matrix | None = None) -> np.ndarray:
        means = self.by_profile(_profiles(pattern, self.basis).clip(self.low, self.high))
        # The features explain what the profiles leave, which is 0 on average.
        if self.by_features is None or features is None:
            return means
        return means + self.by_features(features)

    def trust(self, pattern: Pattern) -> np.ndarray:
        """Each row's length as a share of the shortest training row's, up to 1."""
        return (pattern.row_counts() / np.exp(self.low[-1])).clip(max=1)

    def moved(self, columns: np.ndarray, n_columns: int) -> "PriorMeans":
        """For a pattern in which the columns have moved to these places among more."""
        basis = np.zeros((n_columns, self.basis.shape[1]))
        basis[columns] = self.basis
        return replace(self, basis=basis)

    def state(self) -> dict[str, Any]:
        return {
            "basis": self.basis,
            "low": self.low,
            "high": self.high,
            "by_profile": self.by_profile.state(),
            "by_features": self.by_features and self.by_features.state(),
        }

    @classmethod
    def from_state(cls, state: State, n_columns: int, n_features: int, d: int) -> "PriorMeans":
        basis = state.array("basis", n_columns, None)
        width = basis.shape[1] + 1
        return cls(
            basis,
            state.array("low", width),
            state.array("high", width),
            LinearMap.from_state(state.part("by_profile"), width, d),
            LinearMap.from_state(state.part("by_features"), n_features, d) if n_features else None,
        )


class PriorRegression:
    """Fits `PriorMeans` to posterior means, again and again."""

    def __init__(self, pattern: Pattern, features: Matrix | None, seed: int) -> None:
        rank = min(RANK, pattern.n_rows, pattern.n_columns)
        _, values, right = randomized_svd(_scaled(pattern), rank, n_iter=3, random_state=seed)
        self._basis = np.ascontiguousarray(right[values > 1e-8 * values[0]].T)
        self._profiles = _profiles(pattern, self._basis)
        self._centre, std = self._profiles.mean(axis=0), self._profiles.std(axis=0)
        scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-8)
        standard = (self._profiles - self._centre) * scale
        system = standard.T @ standard + PENALTY * np.eye(len(scale))
        self._solver = scale[:, None] * np.linalg.solve(system, standard.T)
        self._range = self._profiles.min(axis=0), self._profiles.max(axis=0)
        self._features = features
        self._ridge = None if features is None else FeatureRidge(features)
        self.fitted: PriorMeans

    def __call__(self, targets: np.ndarray) -> np.ndarray:
        coef = self._solver @ targets
        by_profile = LinearMap(coef, targets.mean(axis=0) - self._centre @ coef)
        means, by_features = by_profile(self._profiles), None
        if self._ridge is not None:
            by_features = self._ridge.fit(targets - means)
            means += by_features(self._features)
        self.fitted = PriorMeans(self._basis, *self._range, by_profile, by_features)
        return means


def _scaled(pattern: Pattern) -> Matrix:
    return pattern.matrix(pattern.repeat_by_row(pattern.row_counts().clip(1) ** -0.5))


def _profiles(pattern: Pattern, basis: np.ndarray) -> np.ndarray:
    return np.column_stack([_scaled(pattern) @ basis, np.log(pattern.row_counts().clip(1))])
