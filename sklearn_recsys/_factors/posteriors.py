"""What BayesianMF knows of its users, or of its items."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.ids import IndexUpdate
from .._solvers.feature_ridge import FeatureRidge, LinearMap
from .._solvers.profiles import PriorMeans
from .._solvers.variational import Group, moments_length, unpack
from .._utils.state import State
from .._utils.typing import Matrix


@dataclass(frozen=True)
class Posteriors:
    """Over each row's (vector, bias), for standardised ratings."""

    moments: np.ndarray
    # A mixture of them all, which stands for an unknown one.
    typical: np.ndarray
    prior_means: PriorMeans
    prior_covariance: np.ndarray
    # With features, the prior of a row that has no ratings: its mean from them, and its covariance.
    unrated: tuple[LinearMap, np.ndarray] | None = None

    @classmethod
    def of(
        cls, group: Group, prior_means: PriorMeans, features: Matrix | None, rated: np.ndarray
    ) -> "Posteriors":
        """From a fitted group, which has only the rows of the mask `rated`, and their features."""
        # How much each row says about one that has no ratings. That one may be obscure, like most
        # rows, or merely new, and bound for as many ratings as the row of a random pair. Weights
        # of 1 suit the first case and weights of n the second.
        weights, unrated = np.sqrt(group.observations.pattern.row_counts()), None
        typical = np.einsum("n,nm->m", weights / weights.sum(), group.moments).astype(np.float32)
        if features is not None:
            # The profile regression extrapolates badly to no ratings at all, so leave it out.
            means = group.moments[:, : len(group.covariance)].astype(np.float64)
            guess = FeatureRidge(features, weights).fit(means)
            unrated = guess, replace(group, means=guess(features)).scatter() / len(means)
        moments = group.moments
        if not rated.all():
            moments = np.zeros((len(rated), moments.shape[1]), np.float32)
            moments[rated] = group.moments
        return cls(moments, typical, prior_means, group.covariance, unrated)

    def unrated_prior(self, n_rows: int, features: Matrix | None) -> tuple[np.ndarray, np.ndarray]:
        """The means and the covariance of rows before any rating."""
        if self.unrated is not None and features is not None:
            return self.unrated[0](features), self.unrated[1]
        mean, second = unpack(self.typical, len(self.prior_covariance))
        return np.tile(mean, (n_rows, 1)), second - np.outer(mean, mean)

    def at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments = np.where(rows[:, None] >= 0, self.moments[rows], self.typical)
        return unpack(moments, len(self.prior_covariance))

    def grown(self, own: IndexUpdate, other: IndexUpdate) -> "Posteriors":
        prior_means = self.prior_means.moved(other.old, len(other.ids))
        return replace(self, moments=own.grow(self.moments, self.typical), prior_means=prior_means)

    def only(self, own: np.ndarray, other: np.ndarray) -> "Posteriors":
        prior_means = replace(self.prior_means, basis=self.prior_means.basis[other])
        return replace(self, moments=self.moments[own], prior_means=prior_means)

    def state(self) -> dict[str, Any]:
        # Without the padding, whose width is the kernel's own affair.
        d, unrated = len(self.prior_covariance), self.unrated
        used = d + d * (d + 1) // 2
        return {
            "moments": self.moments[:, :used],
            "typical": self.typical[:used],
            "prior_means": self.prior_means.state(),
            "prior_covariance": self.prior_covariance,
            "unrated": unrated and {"means": unrated[0].state(), "covariance": unrated[1]},
        }

    @classmethod
    def from_state(
        cls, state: State, n_rows: int, n_others: int, n_features: int, d: int
    ) -> "Posteriors":
        used = d + d * (d + 1) // 2
        padding, unrated = (0, moments_length(d) - used), None
        if n_features:
            means = LinearMap.from_state(state.part("unrated").part("means"), n_features, d)
            unrated = means, state.part("unrated").array("covariance", d, d)
        return cls(
            np.pad(state.array("moments", n_rows, used, dtypes=[np.float32]), [(0, 0), padding]),
            np.pad(state.array("typical", used, dtypes=[np.float32]), padding),
            PriorMeans.from_state(state.part("prior_means"), n_others, n_features, d),
            state.array("prior_covariance", d, d, dtypes=[np.float64]),
            unrated,
        )
