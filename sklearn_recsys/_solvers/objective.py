"""The one objective that the factor models and the content model are all cases of:

    J = ½ Σ_O w (s − t)²  +  ½ w0 Σ_not O s²  +  the two sides' penalties,   s = U_u·V_i

A bias is a lane of U whose partner in V is fixed at 1. Features are lanes of V that are fixed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.pairs import Pattern
from .._utils.arrays import extremes
from .._utils.threads import Threads

# This leaves factors of zero under any weights, and a larger one would overflow float32.
MAX_PENALTY = 1e35


@dataclass(frozen=True)
class Observations:
    """The observed pairs, by row, with float32 weights w and weighted targets w·t."""

    pattern: Pattern
    weights: np.ndarray
    # The same object as `weights` when every target is 1.
    weighted_targets: np.ndarray

    def transpose(self, threads: Threads) -> "Observations":
        low, high = extremes(self.weights, threads)
        if low == high:
            pattern, weights = self.pattern.by_columns(threads), self.weights
        else:
            pattern, weights = self.pattern.transpose(self.weights, threads)
        if self.weighted_targets is self.weights:
            return Observations(pattern, weights, weights)
        return Observations(
            pattern, weights, self.pattern.transpose(self.weighted_targets, threads)[1]
        )

    def each(self, function: Callable[["Observations"], Any]) -> list[Any]:
        """function(block) for each block: on a cluster, these are in blocks as `Pairs` are."""
        return [function(self)]

    def loss_at_zero(self, part: slice = slice(None)) -> float:
        """½ Σ w t²"""
        weights, weighted_targets = self.weights[part], self.weighted_targets[part]
        if self.weighted_targets is self.weights:
            return 0.5 * float(weights.sum(dtype=np.float64))
        targets = weighted_targets / np.maximum(weights, np.finfo(np.float32).tiny)
        return 0.5 * float((weighted_targets * targets).sum(dtype=np.float64))


@dataclass
class Side:
    """The users or the items.

    Row r pays ½ x·(lane_penalties x) + ½ row_penalties[r] ‖x − prior‖².
    """

    # In the padded layout of the vector kernels. Solvers update it in place.
    factors: np.ndarray
    row_penalties: np.ndarray
    lane_penalties: np.ndarray
    # 1 for a lane that is learned, 0 for one that is fixed or padding.
    free: np.ndarray
    priors: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        factors: np.ndarray,
        learned: dict[int, float],
        row_penalties: np.ndarray | float = 0.0,
    ) -> "Side":
        """`learned` maps each lane that may move to its penalty."""
        penalties, free = np.zeros((2, factors.shape[1]), np.float32)
        penalties[list(learned)] = np.minimum(list(learned.values()), MAX_PENALTY)
        free[list(learned)] = 1
        by_row = np.full(len(factors), np.minimum(row_penalties, MAX_PENALTY), np.float32)
        return cls(factors, by_row, penalties, free)

    def penalty_range(self) -> tuple[float, float]:
        """The least and the most that a row pays for one of its first k lanes."""
        by_lane = float(self.lane_penalties[0])
        return by_lane + float(self.row_penalties.min()), by_lane + float(self.row_penalties.max())


@dataclass(frozen=True)
class Objective:
    observations: Observations
    users: Side
    items: Side
    # The first k lanes are interchangeable: rotating them on both sides leaves J as it is.
    k: int
    w0: float = 0.0
    # Added to J, for what no factors can change.
    constant: float = 0.0
    # The targets have been divided by this.
    unit: float = 1.0

    def __post_init__(self) -> None:
        """Fix the factors at zero under a penalty that can leave nothing else.

        In float32 such a penalty would swamp the rest of the loss, and the biases' steps.
        """
        sides = self.users, self.items
        least = min(side.penalty_range()[0] for side in sides)
        if self.k and least > 1e6 and least > 10 * self.observations.loss_at_zero():
            for side in sides:
                side.factors[:, : self.k] = side.free[: self.k] = side.lane_penalties[: self.k] = 0
